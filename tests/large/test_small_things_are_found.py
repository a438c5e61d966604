import copy
import errno
import tempfile

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.exceptions import ConvergenceWarning

import theory
from poolcnn import PoolCNN, PoolCNNClassifier, TrainingError, draw_explanation, explain, locate
from poolcnn.classifier.fitting import store, windows
from poolcnn.classifier.fitting.hints import unusual_texture
from poolcnn.classifier.inputs import reading
from poolcnn.classifier.reports.summary import describe_choice
from poolcnn.classifier.views.scanning import Grid, scan

from .plates import holds, plates


def test_the_default_looks_for_the_mark_in_images_of_any_size(scanner):
    locators = [each for each in scanner.members_ if each.locates and not each.alarm]
    assert {(each.background, each.scaled.factor) for each in locators} == {(1, 1)}
    images, centres = plates(["dot"] * 6 + [None] * 6, [(72, 96), (50, 900), (300, 70)], seed=1)
    found = locate(scanner, images)
    assert [each.label for each in found] == ["bad"] * 6 + ["good"] * 6
    assert all(holds(each.window, centre) for each, centre in zip(found, centres[:6], strict=False))
    assert_allclose([each.probabilities for each in found], scanner.predict_proba(images))


def test_every_image_is_held_out_once_and_the_candidates_are_kept(scanner):
    assert sorted(scanner.held_out_.rows) == list(range(48))
    assert_array_equal(scanner.held_out_.probabilities.argmax(axis=1), scanner.held_out_.labels)
    rounds = [row["round"] for row in scanner.candidates_]
    assert rounds == ["screening"] * 3 + ["full"] * 4 + ["guard"] * 2
    assert sum(row["chosen"] for row in scanner.candidates_) == 1 + len(scanner.members_)


def test_the_saved_networks_are_those_that_made_the_held_out_predictions():
    images, _ = plates(["dot", None] * 12)
    fitted = PoolCNNClassifier(scale=1, steps=40, n_networks=4, random_state=0)
    fitted.fit(images, ["bad", "good"] * 12)
    digests = fitted.load_images(images).pixels
    order = np.argsort(type(fitted.fingerprints_).of(digests).digests)[fitted.held_out_.rows]
    prepared = fitted.prepare(images)[order]
    by_network = [fitted.link_.decisions(np.asarray(net(prepared))) for net in fitted.networks_]
    held = np.diff(np.log(fitted.held_out_.probabilities))[:, 0]
    closest = np.abs(by_network - held[None])
    assert closest.min(axis=0).max() < 0.05  # training holds the images as 16-bit floats
    assert set(closest.argmin(axis=0)) == {0, 1, 2, 3}


def test_a_model_adds_up_its_members_and_has_no_single_link(mixed):
    images, parts = plates(["dot", None])[0], []
    mixed = copy.copy(mixed)
    mixed.members_ = tuple(each for each in mixed.members_ if not each.alarm)
    for member in mixed.members_:
        alone = copy.copy(mixed)
        alone.members_ = (member,)
        parts.append(alone.decision_function(images))
    assert np.abs(parts).min() > 0
    assert_allclose(mixed.decision_function(images), np.sum(parts, axis=0))
    with pytest.raises(AttributeError, match="members_"):
        _ = mixed.link_


def test_a_file_is_decoded_once_for_all_members(mixed, tmp_path, monkeypatch):
    Image.fromarray(plates(["dot"])[0][0]).save(path := tmp_path / "a.png")
    decoded, honest = [], reading.read_pixels
    monkeypatch.setattr(reading, "read_pixels", lambda *args: decoded.append(args) or honest(*args))
    locate(mixed, [path])
    assert len(decoded) == 1


def test_a_mark_on_a_striped_ground_is_hinted_at():
    (image,), ((row, column),) = plates(["dot"], seed=3)
    striped = np.pad(image + 60 * np.sin(np.arange(96))[None], 15, mode="edge")[..., None]
    scores = unusual_texture(striped, Grid(38, 8))[..., 0]
    found = 8 * np.array(np.unravel_index(scores.argmax(), scores.shape)) + 4
    assert np.abs(found - [row, column]).max() <= 8
    assert not unusual_texture(np.ones((70, 70, 3)), Grid(38, 8)).any()


def test_a_mark_that_the_commoner_class_has_is_looked_for():
    marks = ["dot", "dot", "dot", None] * 10
    fitted = PoolCNNClassifier(scale=1, steps=240, n_networks=4, random_state=0)
    fitted.fit(plates(marks)[0], [mark or "missing" for mark in marks])
    assert (fitted.normal_, fitted.members_[0].background) == (0, 1)


def one_specimen(labels, **params):
    images, _ = plates(["dot", None] * 8)
    classifier = PoolCNNClassifier(steps=100, random_state=0, **params)
    return classifier.fit(images, labels * 8, groups=[1] * 16)


@pytest.mark.filterwarnings("ignore::poolcnn.UnlikeWarning")  # sixteen images show little variety
@pytest.mark.parametrize(("labels", "normal"), [([1, 0], 0), (["NG", "OK"], None)])
def test_with_nothing_to_hold_out_many_windows_look_for_what_is_not_normal(labels, normal):
    fitted = one_specimen(labels, normal=normal)
    assert fitted.held_out_ is None
    assert all(each.locates for each in fitted.members_)
    assert fitted.score(plates(["dot", None] * 8, seed=1)[0], labels * 8) == 1


def test_with_nothing_to_hold_out_the_normal_class_is_asked_for():
    with pytest.raises(ValueError, match=r"normal \(--normal\), as one of a, b"):
        one_specimen(["a", "b"])


def test_a_fit_that_only_guesses_warns_and_keeps_to_many_windows():
    images, _ = plates([None] * 32)
    with pytest.warns(ConvergenceWarning, match="no better than guessing.*--normal"):
        fitted = PoolCNNClassifier(steps=40, random_state=0).fit(images, ["a", "b"] * 16)
    assert all(each.locates for each in fitted.members_)


def test_windows_that_never_differ_are_a_training_error():
    with pytest.raises(TrainingError, match="same output"):
        PoolCNNClassifier(scale=1, steps=4, normal=0).fit(np.zeros((2, 72, 72)), [0, 1])


def test_of_many_images_only_some_are_stored_and_the_rare_ones_are_among_them(monkeypatch):
    monkeypatch.setattr(windows, "MOST_STORED", 16)
    marks = ["dot"] * 6 + [None] * 40
    fitted = PoolCNNClassifier(scale=1, steps=40, n_networks=4, random_state=0)
    fitted.fit(plates(marks)[0], [mark or "good" for mark in marks])
    assert np.bincount(fitted.held_out_.labels).tolist() == [6, 10]


def test_mirrors_are_dropped_where_they_change_the_class():
    marks = ["slash", "backslash"] * 24
    classifier = PoolCNNClassifier(scale=1, steps=400, n_networks=1, random_state=0)
    classifier.fit(plates(marks)[0], marks)
    fresh, _ = plates(marks[:20], seed=1)
    assert "mirrors" not in classifier.members_[0].augmentations
    assert classifier.score(fresh, marks[:20]) >= 0.9
    # On images of one size, the network alone computes what the classifier does.
    decisions = classifier.link_.decisions(
        np.asarray(classifier.network_(classifier.prepare(fresh)))
    )
    assert_allclose(decisions, classifier.decision_function(fresh), atol=1e-4)
    rewritten = classifier.map_networks(theory.replace_max_pooling)
    assert_allclose(rewritten.decision_function(fresh[:2]), decisions[:2], atol=1e-4)


@pytest.mark.filterwarnings("ignore::poolcnn.UnlikeWarning")
@pytest.mark.parametrize(("contrast", "new_exposure"), [(0.05, 1.3), (0.0005, 1.2)])
def test_faint_marks_are_found_under_other_lighting(contrast, new_exposure):
    labels = np.arange(80) % 2

    def photos(seed, exposure):
        # Each good image has a marked twin with its light and spread, so those say nothing.
        rng = np.random.default_rng(seed)
        grain = rng.normal(size=(80, 48, 72))
        grain[1::2, 20:25, 30:35] -= 3
        grain = np.stack([np.roll(each, rng.integers(-15, 15, 2), (0, 1)) for each in grain])
        light, spread = rng.uniform([0.95, 0.7], [1.05, 1.3], (40, 2)).repeat(2, axis=0).T
        images = exposure * light[:, None, None] * (1 + contrast * spread[:, None, None] * grain)
        return (25000 * images).astype(np.uint16)

    classifier = PoolCNNClassifier(scale=1, steps=200, random_state=0)
    classifier.fit(photos(0, 1), labels)
    assert classifier.score(photos(1, new_exposure), labels) >= 0.9


def test_a_class_that_is_only_brighter_is_found_in_spite_of_the_exposures():
    def exposed(seed):
        rng, labels = np.random.default_rng(seed), np.arange(96) % 2
        return 0.4 * (1 + 0.15 * labels[:, None, None]) * rng.normal(1, 0.1, (96, 40, 72)), labels

    classifier = PoolCNNClassifier(steps=80, random_state=0)
    assert classifier.fit(*exposed(0)).score(*exposed(1)) >= 0.95


def test_fine_detail_is_the_standardised_image_less_its_blurred_copy(detailer):
    (image,), _ = plates(["slash"])
    even = (image - image.mean()) / np.sqrt(image.var() + 1e-4 * 255**2)
    expected = even - gaussian_filter(even, 3, mode="nearest", radius=6)
    assert_allclose(detailer.prepare([image])[0, 15:-15, 15:-15, 0], expected, atol=1e-4)


def test_fine_detail_locates_a_line_under_shading_that_training_never_saw(detailer):
    images, centres = plates(["slash"] * 4 + [None] * 4, seed=1)
    found = locate(detailer, np.uint8(images - np.linspace(0, 12, 96)[None, None].round()))
    assert [each.label for each in found] == ["slash"] * 4 + ["clean"] * 4
    assert all(holds(each.window, centre) for each, centre in zip(found, centres[:4], strict=False))
    assert "fine detail" in describe_choice(detailer.model_)


def test_explain_shows_the_class_that_is_looked_for_and_no_empty_panel(scanner):
    (image,), (centre,) = plates(["dot"], seed=2)
    explanation = explain(scanner, image)
    assert (explanation.label, explanation.scored_label) == ("bad", "bad")
    assert len(explanation.maps) == sum(len(m.networks) for m in scanner.members_ if m.locates)
    assert holds(explanation.maps[0].winner, centre)
    titles = [axes.get_title() for axes in draw_explanation(explanation).axes]
    assert titles == ["Best window for bad", "Scores for bad", ""]  # the last is the colour bar


def test_the_maps_of_a_single_member_give_its_decision(detailer):
    (image,), _ = plates(["slash"], seed=2)
    best = np.mean([each.scores.max() for each in explain(detailer, image).maps])
    assert best == pytest.approx(detailer.decision_function([image])[0], abs=1e-4)


def test_images_unlike_those_of_training_are_flagged(scanner):
    usual, _ = plates(["dot", None] * 10, seed=3)
    (enlarged,), _ = plates([None], [(216, 288)])
    black, noise = np.zeros_like(usual[0]), np.random.default_rng(0).integers(256, size=(72, 96))
    assert not scanner.unlike(usual).any()
    assert scanner.unlike([black, noise.astype(np.uint8), enlarged]).all()


@pytest.mark.parametrize("tile", [(1, 1), (3, 2), (9, 9)])
def test_tiles_give_the_scores_of_the_whole_image(tile):
    net = PoolCNN("max-pool", (3, 4), (3, 3), pools=(2,), outputs=3).random_network(0, 2)
    image = np.random.default_rng(0).random((17, 21, 2), np.float32)
    whole = np.asarray(net.score_map(image[None]))[0, :5, :7]
    assert_allclose(scan([jax.device_put(net)], image, Grid(8, 2), tile)[0], whole, atol=1e-6)


def test_a_store_returns_its_arrays_from_memory_and_from_disk(monkeypatch):
    monkeypatch.setattr(store, "MEMORY_BYTES", 100)
    arrays = [np.arange(size * 6).reshape(size, 3, 2) for size in (2, 30, 5)]
    with store.ArrayStore() as held:
        for number, array in enumerate(arrays):
            held[number] = array
            assert_array_equal(held[0], arrays[0])
        assert all(np.array_equal(held[number], arrays[number]) for number in (2, 1))


def test_a_full_disk_is_named(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "write", full)
    with pytest.raises(OSError, match=r"No space.*TMPDIR") as raised, store.ArrayStore() as held:
        held[0] = np.ones(3)
    assert raised.value.filename == tempfile.gettempdir()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"scale": 0}, "scale must be above 0"),
        ({"scale": 0.5, "level": 3}, "level does not go with"),
        ({"pretrained": True, "image_size": 64}, "image_size does not go with"),
        ({"image_size": 32, "n_networks": 5000}, "too large"),
    ],
)
def test_arguments_that_cannot_work_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        PoolCNNClassifier(**params).fit(plates(["dot", None] * 3)[0], [0, 1] * 3)

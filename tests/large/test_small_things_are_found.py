from types import SimpleNamespace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import theory
from poolcnn import PoolCNN, PoolCNNClassifier, Recipe, draw_explanation, explain
from poolcnn.classifier.data.splits import fold_splits
from poolcnn.classifier.fitting import store as shelf
from poolcnn.classifier.fitting.large.from_scratch import _with_best_moves
from poolcnn.classifier.fitting.large.learners import InFrame
from poolcnn.classifier.fitting.large.pixels import OnDetail
from poolcnn.classifier.fitting.large.search import Attempt
from poolcnn.classifier.model.answers import locate
from poolcnn.classifier.reports.summary import describe_choice
from poolcnn.classifier.views.scanning import Grid, scan

from .plates import holds, plates


def test_the_default_looks_for_the_mark_in_images_of_any_size(scanner):
    assert (scanner.background_, scanner.scaling_.factor) == (1, 1)
    images, centres = plates(["dot"] * 6 + [None] * 6, [(72, 96), (50, 900), (300, 70)], seed=1)
    found = locate(scanner, images)
    assert [each.label for each in found] == ["bad"] * 6 + ["good"] * 6
    assert all(holds(each.window, centre) for each, centre in zip(found, centres[:6], strict=False))
    assert_allclose([each.probabilities for each in found], scanner.predict_proba(images))


def test_every_image_is_held_out_once_and_the_candidates_are_kept(scanner):
    assert sorted(scanner.held_out_.rows) == list(range(48))
    assert_array_equal(scanner.held_out_.probabilities.argmax(axis=1), scanner.held_out_.labels)
    assert {row["windows"] for row in scanner.candidates_} == {"one", "mean", "max"}
    assert sum(row["chosen"] for row in scanner.candidates_) == 1


def test_mirrors_are_dropped_where_they_change_the_class():
    marks = ["slash", "backslash"] * 24
    classifier = PoolCNNClassifier(scale=1, steps=160, n_networks=1, random_state=0)
    classifier.fit(plates(marks)[0], marks)
    fresh, _ = plates(marks[:20], seed=1)
    assert "mirrors" not in classifier.moves_
    assert classifier.score(fresh, marks[:20]) >= 0.9
    # On images of one size, the network alone computes what the classifier does.
    decisions = classifier.link_.decisions(
        np.asarray(classifier.network_(classifier.prepare(fresh)))
    )
    assert_allclose(decisions, classifier.decision_function(fresh), atol=1e-4)
    rewritten = classifier.map_networks(theory.replace_max_pooling)
    assert_allclose(rewritten.decision_function(fresh[:2]), decisions[:2], atol=1e-4)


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

    classifier = PoolCNNClassifier(scale=1, steps=200, n_networks=1, random_state=0)
    classifier.fit(photos(0, 1), labels)
    assert classifier.scaling_.standardize == (contrast < 0.001)
    assert classifier.score(photos(1, new_exposure), labels) >= 0.9


def test_exposures_are_dropped_where_they_change_the_class():
    def exposed(seed):
        rng, labels = np.random.default_rng(seed), np.arange(96) % 2
        return 0.4 * (1 + 0.15 * labels[:, None, None]) * rng.normal(1, 0.1, (96, 40, 72)), labels

    classifier = PoolCNNClassifier(scale=1, steps=160, n_networks=1, random_state=0)
    assert classifier.fit(*exposed(0)).score(*exposed(1)) >= 0.95
    assert "exposures" not in classifier.moves_


@pytest.mark.parametrize("channels", [1, 3])
def test_a_finished_network_computes_the_fine_detail_that_it_was_trained_on(channels):
    net = PoolCNN("max-pool", (3, 4), (3, 3), pools=(2,)).random_network(0, channels)
    image = np.random.default_rng(0).random((30, 36, channels), np.float32)
    trained = scan(net, OnDetail.seen(image), Grid(8, 2))
    assert trained.shape == (6, 9, 1)
    assert trained.std() > 0.01
    assert_allclose(scan(OnDetail.finished(net), image, Grid(20, 2)), trained, atol=1e-5)


def test_fine_detail_locates_a_line_under_shading_that_training_never_saw(detailer):
    images, centres = plates(["slash"] * 4 + [None] * 4, seed=1)
    found = locate(detailer, np.uint8(images - np.linspace(0, 12, 96)[None, None].round()))
    assert [each.label for each in found] == ["slash"] * 4 + ["good"] * 4
    assert all(holds(each.window, centre) for each, centre in zip(found, centres[:4], strict=False))
    assert "fine detail" in describe_choice(detailer.model_)


def test_fine_detail_is_tried_unless_it_is_beyond_the_limits(scanner):
    images = np.random.default_rng(0).random((12, 16, 16, 6))
    many = PoolCNNClassifier(scale=1, steps=2, random_state=0).fit(images, [0, 1] * 6)
    assert any("detail" in row for row in scanner.candidates_)
    assert not any("detail" in row for row in many.candidates_)


@pytest.mark.parametrize(
    ("errors", "losses", "expected"),
    [
        ((0, 0, 0), (0.3, 0.2, 0.1), 0),  # a lower loss alone gives up no move
        ((0.2, 0, 0), (0.3, 0.2, 0.1), 1),  # no more moves go than have to
        ((0.2, 0.1, 0), (0.3, 0.2, 0.1), 2),
        ((0.2, 0, 0), (0.3, 0.3, 0.3), 0),
    ],
)
def test_moves_go_only_for_fewer_errors_and_a_lower_loss(errors, losses, expected):
    ones, learner = np.ones(10), InFrame(task=None, recipe=Recipe(), architecture=None)
    attempts = [
        Attempt(learner, None, loss * ones, ones / 10, ones, error)
        for error, loss in zip(errors, losses, strict=True)
    ]
    search = SimpleNamespace(attempt=lambda *_, until: attempts, splits=[], done=0)
    assert _with_best_moves(search, attempts[0]) is attempts[expected]


def test_explain_shows_the_class_that_is_looked_for_and_no_empty_panel(scanner):
    (image,), (centre,) = plates(["dot"], seed=2)
    explanation = explain(scanner, image)
    best = np.mean([each.scores.max() for each in explanation.maps])
    assert (explanation.label, explanation.scored_label) == ("bad", "bad")
    assert best == pytest.approx(-scanner.decision_function([image])[0], abs=1e-4)
    assert holds(explanation.maps[0].winner, centre)
    titles = [axes.get_title() for axes in draw_explanation(explanation).axes]
    assert titles == ["Best window for bad", "Scores for bad", ""]  # the last is the colour bar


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
    assert_allclose(scan(jax.device_put(net), image, Grid(8, 2), tile), whole, atol=1e-6)


def test_a_shelf_returns_its_arrays_from_memory_and_from_disk(monkeypatch):
    monkeypatch.setattr(shelf, "MEMORY_BYTES", 100)
    arrays = [np.arange(size * 6).reshape(size, 3, 2) for size in (2, 30, 5)]
    with shelf.Shelf() as held:
        for number, array in enumerate(arrays):
            held[number] = array
            assert_array_equal(held[0], arrays[0])
        assert all(np.array_equal(held[number], arrays[number]) for number in (2, 1))


def test_folds_keep_specimens_together_and_every_class_in_training():
    labels, ids = np.array([0] * 12 + [1] * 6 + [2] * 2), np.arange(20) // 2
    splits = fold_splits(labels, ids, 3, seed=0)
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(18))
    for learning, held in splits:
        assert set(labels[learning]) == {0, 1, 2}
        assert not set(ids[learning]) & set(ids[held])
    assert not fold_splits(np.array([0, 1]), np.array([0, 1]), 3, seed=0)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"scale": 0}, "scale must be above 0"),
        ({"scale": 0.5, "level": 3}, "level does not go with"),
        ({"pretrained": True, "image_size": 64}, "image_size does not go with"),
        ({"scale": 1, "n_networks": 500}, "too large"),
    ],
)
def test_arguments_that_cannot_work_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        PoolCNNClassifier(**params).fit(plates(["dot", None] * 3)[0], [0, 1] * 3)

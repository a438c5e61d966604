"""Copies of an image are found, however they were saved, and look-alikes are kept apart."""

import io

import numpy as np
import pytest
from PIL import Image, ImageEnhance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from poolcnn import PoolCNNClassifier, evaluate
from poolcnn.classifier.data import copies
from poolcnn.classifier.data.fingerprints import Fingerprints
from poolcnn.classifier.data.labelled import Data, Labelled
from poolcnn.classifier.data.splits import specimen_ids, unseen_specimens
from poolcnn.classifier.inputs.loading import load_images
from poolcnn.classifier.reports.trial import fit_and_evaluate

from .samples import noise


def photo(seed):
    return Image.fromarray(noise(9, 12, 3, seed=seed) // 2 + 40).resize((96, 72))


def compressed(image, quality=60):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


CHANGES = {
    "compressed": compressed,
    "resized": lambda image: image.resize((56, 42)),
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.3),
    "grey": lambda image: image.convert("L"),
} | {turn.name: lambda image, turn=turn: image.transpose(turn) for turn in Image.Transpose}


def specimens(images):
    return specimen_ids(Fingerprints.of(load_images(images).pixels)).tolist()


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_copy_is_the_same_specimen(change):
    originals = [photo(seed) for seed in range(20)]
    changed = [compressed(CHANGES[change](image), 85) for image in originals]
    assert specimens(originals + changed) == [*range(20)] * 2


def test_more_copies_than_neighbours_are_still_one_specimen():
    images = [compressed(photo(seed), quality) for seed in range(6) for quality in range(70, 95)]
    assert specimens(images) == np.arange(6).repeat(25).tolist()


def test_parts_that_differ_only_in_their_grain_are_kept_apart():
    drawing = np.asarray(photo(0).convert("L").resize((64, 64)))
    parts = drawing + noise(200, 64, 64) // 64
    assert specimens(np.concatenate([parts, parts[:5, ::-1]])) == [*range(200), *range(5)]


def test_blank_images_are_copies_only_if_they_are_equal():
    assert specimens(np.array([0, 9, 9, 200], "u1").repeat(256).reshape(4, 16, 16)) == [0, 1, 1, 2]


def drifting(count):
    """Frames of a film, each of which is like the next and unlike the distant ones."""
    scenes = np.random.default_rng(0).random((count // 40 + 2, 32, 32, 1), np.float32)
    scene, share = np.divmod(np.arange(count), 40)
    share = np.float32(share / 40)[:, None, None, None]
    return Fingerprints.of((1 - share) * scenes[scene] + share * scenes[scene + 1])


def test_a_chain_of_look_alikes_is_not_one_specimen():
    assert np.bincount(specimen_ids(drifting(200))).max() < 40


def test_test_images_are_not_left_out_for_a_chain_to_a_training_image():
    film = drifting(200)
    unseen, _ = unseen_specimens(film[np.arange(50)], film[np.arange(50, 200)])
    assert 130 < len(unseen) < 150


def test_the_pairs_that_are_compared_grow_linearly():
    rng = np.random.default_rng(0)
    alike = np.packbits(rng.random((4000, 512)) < 0.1, axis=1).view("u8")
    assert len(copies._candidates(alike)) <= 8 * copies.SORTINGS * len(alike)


@pytest.fixture(scope="module")
def fitted():
    classifier = PoolCNNClassifier(image_size=16, channels=8, steps=150, random_state=0)
    return classifier.fit([photo(seed) for seed in range(20)], np.arange(20) % 2)


def test_evaluate_leaves_out_training_images_their_copies_and_their_groups(fitted):
    images = [photo(0), compressed(photo(1)), photo(20), photo(21), photo(22), photo(22)]
    with pytest.warns(UserWarning, match="Left out 3 of 6 test images"):
        result = evaluate(fitted, images, [0, 1, 1, 0, 1, 1], ["a", "b", "b", "c", "d", "e"])
    assert (result.count, result.specimen_count, result.left_out) == (3, 2, 3)


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_evaluate_gives_no_figure_for_the_training_images(fitted, in_pipeline):
    fitted = make_pipeline(FunctionTransformer(list), fitted) if in_pipeline else fitted
    with pytest.raises(ValueError, match="trained on all 20 of these images"):
        evaluate(fitted, [photo(seed) for seed in range(20)], np.arange(20) % 2)


def test_copies_with_arbitrary_labels_report_the_error_of_guessing(fitted):
    images = [np.asarray(compressed(photo(i), q)) for i in range(100) for q in (60, 70, 80, 90)]
    data = Data(Labelled(np.stack(images), np.arange(400) // 4 % 2))
    evaluation = fit_and_evaluate(fitted, data, refit=False).evaluation
    assert (evaluation.count, evaluation.specimen_count) == (400, 100)
    assert evaluation.interval[0] < 0.5 < evaluation.interval[1]

"""Each task can be solved only from something that a usual recipe throws away."""

import numpy as np
import pytest

from poolcnn import PoolCNNClassifier, Recipe
from poolcnn.classifier.fitting.calibration import calibration


def brightness(image, label, rng):
    image += 0.1 * label + rng.uniform(0, 0.03)


def colour(image, label, rng):
    image[..., label] += 0.2


def mirror_image(image, label, rng):
    i, j = rng.integers(2, 9, 2)
    image[i : i + 5, j + 3 * label] = image[i, j : j + 4] = 1


def position(image, label, rng):
    image[5:8, 6 + label : 9 + label] = 1


def direction(image, label, rng):
    i, j = rng.integers(2, 9, 2)
    image[:, :: rng.choice([1, -1])][i : i + 1 + 4 * label, j : j + 5 - 4 * label] = 1


def draw(mark, counts, seed=0):
    """Sorted by label."""
    rng, labels = np.random.default_rng(seed), np.repeat([0, 1], counts)
    images = rng.uniform(0.2, 0.4, (len(labels), 16, 16, 3))
    for image, label in zip(images, labels, strict=True):
        mark(image, label, rng)
    return images, labels


@pytest.mark.parametrize(
    ("mark", "counts"),
    [
        (brightness, (50, 50)),
        (brightness, (5, 5)),
        (colour, (95, 5)),
        (mirror_image, (50, 50)),
        (mirror_image, (25, 25)),
        (position, (50, 50)),
        (position, (95, 5)),
    ],
)
def test_both_classes_are_found(mark, counts):
    fitted = PoolCNNClassifier(random_state=0).fit(*draw(mark, counts))
    assert fitted.score(*draw(mark, (100, 100), seed=1)) >= 0.97


def faint_direction(image, label, rng):
    """Under any light, and too faint for a short training to make no errors."""
    i, j = rng.integers(2, 9, 2)
    image[i : i + 1 + 4 * label, j : j + 5 - 4 * label] += 0.08
    image *= rng.uniform(0.5, 2)


@pytest.mark.parametrize(
    ("mark", "mirrors", "standardizes"),
    [(faint_direction, True, True), (mirror_image, False, True), (brightness, False, False)],
)
def test_only_what_hides_the_answer_is_given_up(mark, mirrors, standardizes):
    (member,) = PoolCNNClassifier(random_state=0).fit(*draw(mark, (50, 50))).members_
    assert ("mirrors" in member.augmentations, member.view.standardize) == (mirrors, standardizes)


def test_images_that_are_all_alike_once_standardised_are_read_as_they_are():
    images = np.repeat(np.arange(0, 256, 16, dtype="u1"), 256).reshape(16, 16, 16)
    fitted = PoolCNNClassifier(steps=100, random_state=0).fit(images, np.arange(16) > 7)
    assert fitted.predict(images[[0, -1]]).tolist() == [False, True]


def test_calibration_finds_the_true_weights_and_offsets():
    rng = np.random.default_rng(0)
    first, second, useless = rng.normal(0, 2, (3, 5000))
    labels = (rng.random(5000) < 1 / (1 + np.exp(-first - second - 1))).astype(int)
    links = calibration([4 * first, second, useless], labels, np.ones(5000))
    assert [link.scale for link in links] == pytest.approx([0.25, 1, 0], abs=0.07)
    assert sum(link.offsets[0] for link in links) == pytest.approx(1, abs=0.1)


def test_with_little_evidence_candidates_count_alike():
    decisions, labels = [np.array([-1.0, 1]), np.array([1.0, -1])], np.array([0, 1])
    right, wrong = calibration(decisions, labels, np.full(2, 0.1))
    assert 1 < right.scale / wrong.scale < 1.2


def test_an_average_of_networks_is_as_sure_as_it_is_right():
    def faint(count, seed):
        rng, labels = np.random.default_rng(seed), np.arange(count) % 4
        images = rng.normal(0.5, 0.1, (count, 8, 8))
        images[np.arange(count), 2 * labels] += 0.04
        return images, labels

    recipe = Recipe(loss="logistic", steps=200)  # each network learns its own share of the noise
    average = PoolCNNClassifier(recipe=recipe, n_networks=6, random_state=0).fit(*faint(600, 0))
    fresh, truth = faint(4000, 1)
    sureness = average.predict_proba(fresh).max(axis=1).mean()
    assert sureness == pytest.approx(average.score(fresh, truth), abs=0.025)

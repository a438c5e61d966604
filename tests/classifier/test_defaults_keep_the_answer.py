"""Each task can be solved only from something that a usual recipe throws away."""

import numpy as np
import pytest

from poolcnn import PoolCNNClassifier, Recipe
from poolcnn.classifier.fitting import default_fit
from poolcnn.classifier.fitting.calibration import calibration
from poolcnn.classifier.fitting.invariances import brightness_is_noise
from poolcnn.classifier.inputs.loading import load_images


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


@pytest.mark.parametrize(("mark", "expected"), [(mirror_image, False), (direction, True)])
def test_images_are_mirrored_only_where_that_keeps_their_class(mark, expected, monkeypatch):
    verdicts, judge = [], default_fit.mirroring_is_harmless

    def watched(*arguments):
        verdicts.append(judge(*arguments))
        return verdicts[-1]

    monkeypatch.setattr(default_fit, "mirroring_is_harmless", watched)
    PoolCNNClassifier(random_state=0).fit(*draw(mark, (50, 50)))
    assert verdicts[-1] is expected


@pytest.mark.parametrize(("mark", "expected"), [(direction, True), (brightness, False)])
def test_images_are_standardised_only_where_brightness_says_nothing(mark, expected):
    images, labels = draw(mark, (100, 100))
    assert brightness_is_noise(load_images(images), labels) is expected


def test_calibration_finds_the_true_scale_and_shifts_only_weighted_classes():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 5000)
    labels = (rng.random(5000) < 1 / (1 + np.exp(-logits))).astype(int)
    even = calibration(4 * logits, labels, np.ones(5000))
    assert (even.scale, *even.offsets) == pytest.approx((0.25, 0), rel=0.1)
    weighted = calibration(4 * logits, labels, np.exp(labels))
    assert (weighted.scale, *weighted.offsets) == pytest.approx((0.25, 1), rel=0.1)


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

"""Asks the data what may be ignored, so that no default throws the answer away."""

from math import prod

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score

from ..inputs.preprocessing import Loaded
from .pilot import Pilot
from .task import Task

FEWEST_TO_STANDARDIZE = 20  # images in each class
TELLING_AUC = 0.625
FEWEST_TO_TEST = 5  # held-out images in each class
# A loss of accuracy that rules out mirroring, significant or not.
HARM_OVERALL, HARM_IN_A_CLASS = 0.08, 0.35
# The linear rule learns from at most this many images, and this many pixel values.
LINEAR_IMAGES, LINEAR_VALUES = 500, 2**24


def brightness_is_noise(images: Loaded, labels: np.ndarray) -> bool:
    """Whether no class stands out by its images' brightness or contrast, or by their spread."""
    counts = np.bincount(labels)
    if min(images.preprocessing.image_shape) == 1 or counts.min() < FEWEST_TO_STANDARDIZE:
        return False
    measures = np.stack(images.brightness())
    spreads = np.abs(measures - np.median(measures, axis=1, keepdims=True))
    return all(
        1 - TELLING_AUC < roc_auc_score(labels == label, measure) < TELLING_AUC
        for label in range(len(counts))
        for measure in (*measures, *spreads)
    )


def mirroring_is_harmless(pilot: Pilot) -> bool:
    """Whether a network that never saw a mirror image does as well on them, in every class."""
    if _is_too_small(pilot.held):
        return False
    harm, labels = pilot.hits() - pilot.hits(_mirrored), pilot.held.labels
    by_class = [(harm[labels == label], HARM_IN_A_CLASS) for label in np.unique(labels)]
    groups = [(harm, HARM_OVERALL), *by_class]
    return not any(_is_significant(group) or group.mean() > limit for group, limit in groups)


def shifts_hide_the_answer(pilot: Pilot) -> bool:
    """Whether a linear rule on the pixels, which knows exact positions, beats the network."""
    chosen, held = _representatives(pilot.learning), pilot.held
    rule = RidgeClassifier().fit(_rows(chosen.sample.images()), chosen.labels)
    linear_hits = held.sample.map(lambda images: rule.predict(_rows(images))) == held.labels
    gains = (linear_hits - pilot.hits()) * held.weights
    return bool(gains.sum() > 0) if _is_too_small(held) else _is_significant(gains)


def _representatives(task: Task) -> Task:
    """A bounded number of the images, each about as often as its weight asks."""
    count = min(len(task), LINEAR_IMAGES, max(LINEAR_VALUES // prod(task.sample.image_shape), 2))
    order = np.argsort(task.labels, kind="stable")
    totals = np.cumsum(task.weights[order])
    return task[order[np.searchsorted(totals, totals[-1] * (np.arange(count) + 0.5) / count)]]


def _mirrored(images: np.ndarray) -> np.ndarray:
    return images[:, :, ::-1]


def _rows(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1).astype(np.float64)


def _is_too_small(held: Task) -> bool:
    return bool(np.bincount(held.labels, minlength=len(held.frequencies)).min() < FEWEST_TO_TEST)


def _is_significant(gains: np.ndarray) -> bool:
    """McNemar's test, at two standard errors, on each image's gain or loss."""
    return bool(gains.sum() > 2 * np.linalg.norm(gains))

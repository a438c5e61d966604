"""Asks the data what may be ignored, so that no default throws the answer away."""

import numpy as np
from scipy.stats import rankdata
from sklearn.linear_model import RidgeClassifier

from ..training.run import Run
from .link import Link, predicted
from .task import Task

FEWEST_TO_STANDARDIZE = 20  # images in each class
HARMLESS_AUC, HARMFUL_AUC = 0.1, 0.15  # distances from ½; between them, significance decides
FEWEST_TO_TEST = 5  # held-out images in each class
# A loss of accuracy that rules out mirroring, significant or not.
HARM_OVERALL, HARM_IN_A_CLASS = 0.08, 0.35
MOST_FOR_LINEAR_RULE = 500


def brightness_is_noise(pixels: np.ndarray, labels: np.ndarray) -> bool:
    """Whether no class stands out by its images' brightness or contrast, or by their spread."""
    if min(pixels.shape[1:3]) == 1 or np.bincount(labels).min() < FEWEST_TO_STANDARDIZE:
        return False
    measures = np.stack([pixels.mean(axis=(1, 2, 3)), pixels.std(axis=(1, 2, 3))])
    spreads = np.abs(measures - np.median(measures, axis=1, keepdims=True))
    ranks = rankdata(np.concatenate([measures, spreads]), axis=1)
    for label, inside in enumerate(np.bincount(labels)):
        outside = len(labels) - inside
        auc = (ranks[:, labels == label].mean(axis=1) - (inside + 1) / 2) / outside
        standard_error = np.sqrt((len(labels) + 1) / (12 * inside * outside))
        if np.abs(auc - 0.5).max() > np.clip(3 * standard_error, HARMLESS_AUC, HARMFUL_AUC):
            return False
    return True


def mirroring_is_harmless(pilot: Run, held: Task) -> bool:
    """Whether a network that never saw a mirror image does as well on them, in every class."""
    if _is_too_small(held):
        return False
    mirrored = held._replace(images=held.images[:, :, ::-1])
    harm = _hits(pilot, held) - _hits(pilot, mirrored)
    by_class = [(harm[held.labels == label], HARM_IN_A_CLASS) for label in range(held.class_count)]
    groups = [(harm, HARM_OVERALL), *by_class]
    return not any(_is_significant(group) or group.mean() > limit for group, limit in groups)


def shifts_hide_the_answer(pilot: Run, learning: Task, held: Task) -> bool:
    """Whether a linear rule on the pixels, which knows exact positions, beats the network."""
    every = -(-len(learning.labels) // MOST_FOR_LINEAR_RULE)
    chosen = np.argsort(learning.labels, kind="stable")[::every]
    rows = learning.images[chosen].reshape(len(chosen), -1).astype(np.float64)
    rule = RidgeClassifier().fit(rows, learning.labels[chosen])
    linear_hits = rule.predict(held.images.reshape(len(held.labels), -1)) == held.labels
    gains = linear_hits - _hits(pilot, held)
    return bool(gains.sum() > 0) if _is_too_small(held) else _is_significant(gains)


def _is_too_small(held: Task) -> bool:
    return bool(np.bincount(held.labels, minlength=held.class_count).min() < FEWEST_TO_TEST)


def _hits(pilot: Run, task: Task) -> np.ndarray:
    outputs = np.asarray(pilot.network(task.images))
    decisions = Link.for_loss(pilot.recipe.loss, task.output_count).decisions(outputs)
    return (predicted(decisions) == task.labels).astype(int)


def _is_significant(gains: np.ndarray) -> bool:
    """McNemar's test, at two standard errors, on paired gains of -1, 0 and 1."""
    return bool(gains.sum() > 2 * np.sqrt(np.abs(gains).sum()))

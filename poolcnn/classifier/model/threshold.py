"""The trade between defects caught and false alarms, and the threshold that settles it.

One class is *normal*. An image raises an alarm if the probability of all other classes together
reaches the threshold.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.frequencies import specimen_count
from ..data.labelled import some

SHOWN_CATCHES, SHOWN_FALSE_ALARMS = (0.5, 0.8, 0.9, 0.95, 1.0), (0, 0.01, 0.05, 0.1)
UNUSUAL = "unusual"  # the other label of a model that has seen only the normal class
GUESSING = "On held-out images this model is no better than guessing"


@dataclass(frozen=True)
class Threshold:
    """The index of the normal class, and the probability of the others that raises an alarm."""

    normal: int
    probability: float

    def __post_init__(self) -> None:
        if not 0 < self.probability < 1:
            raise ValueError(
                f"a threshold is a probability between 0 and 1, got {self.probability}"
            )

    def labels(self, probabilities: np.ndarray) -> np.ndarray:
        """The index of the normal class, or after an alarm that of the likeliest other one."""
        others = np.where(np.arange(probabilities.shape[1]) == self.normal, -1, probabilities)
        alarms = suspicion(probabilities, self.normal) >= self.probability
        return np.where(alarms, others.argmax(axis=1), self.normal)


class Tradeoff(NamedTuple):
    """What a threshold does to held-out images."""

    threshold: float
    caught: int
    defects: int
    false_alarms: int
    normals: int


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Predictions for labelled images, each by networks that had not seen its specimen.

    Attributes:
        rows: The index of each image among those of the training or of the evaluation.
        probabilities: (images, classes).
        labels: The index of each image's class.
        specimens: The number of each image's specimen.
    """

    rows: np.ndarray
    probabilities: np.ndarray
    labels: np.ndarray
    specimens: np.ndarray

    def beats_guessing(self, frequencies: np.ndarray | None) -> bool:
        """Whether the mean recall is above that of guessing, by a one-sided test at 5%."""
        evened = self.probabilities / (1 if frequencies is None else frequencies)
        hits, chance = evened.argmax(axis=1) == self.labels, 1 / evened.shape[1]
        members = [self.labels == label for label in np.unique(self.labels)]
        excess = sum(hits[own].mean() - chance for own in members)
        variance = sum(
            chance * (1 - chance) / specimen_count(self.specimens[own]) for own in members
        )
        return bool(excess > 1.645 * math.sqrt(variance))

    @property
    def has_two_classes(self) -> bool:
        """Whether its images can show how well classes are told apart."""
        return bool(np.ptp(self.labels))

    def tradeoff(self, normal: int, threshold: float) -> Tradeoff:
        """Count the alarms at this threshold."""
        defects, normals = self._suspicions(normal)
        caught, false_alarms = (int((each >= threshold).sum()) for each in (defects, normals))
        return Tradeoff(threshold, caught, len(defects), false_alarms, len(normals))

    def tradeoffs(self, normal: int, present: float) -> list[Tradeoff]:
        """The present threshold, and others that catch half of the defects to all, if any."""
        if (self.labels != normal).any():
            thresholds = [self.threshold_to_catch(normal, each) for each in SHOWN_CATCHES]
        else:
            thresholds = [self.threshold_to_stop(normal, each) for each in SHOWN_FALSE_ALARMS]
        rows = [self.tradeoff(normal, threshold) for threshold in (*thresholds, present)]
        return sorted({row[1:]: row for row in rows}.values(), reverse=True)

    def threshold_to_catch(self, normal: int, share: float) -> float:
        """A threshold that catches this share of the defects, with the fewest false alarms."""
        if not 0 < share <= 1:
            raise ValueError(f"the share to catch is above 0 and at most 1, got {share}; try 0.95")
        defects, normals = self._suspicions(normal)
        if not len(defects):
            raise ValueError(
                "There is no held-out defect to choose a threshold on; give the share of false "
                "alarms, or new images with defects (--on)."
            )
        last = np.sort(defects)[-math.ceil(round(share * len(defects), 6))]
        return _between(normals[normals < last].max(initial=0), last)

    def threshold_to_stop(self, normal: int, share: float) -> float:
        """A threshold that stops at most this share of the normal images, and most defects."""
        if not 0 <= share < 1:
            raise ValueError(
                f"the share of false alarms is from 0 to below 1, got {share}; try 0.05"
            )
        defects, normals = self._suspicions(normal)
        if not len(normals):
            raise ValueError(
                "There is no held-out normal image to count false alarms on; give the share to "
                "catch, or new normal images (--on)."
            )
        passed = np.sort(normals)[-1 - math.floor(round(share * len(normals), 6))]
        both = np.concatenate([defects, normals])
        return _between(passed, both[both > passed].min(initial=1))

    def _suspicions(self, normal: int) -> tuple[np.ndarray, np.ndarray]:
        values = suspicion(self.probabilities, normal)
        return values[self.labels != normal], values[self.labels == normal]


def chosen_threshold(
    held: HeldOut | None,
    normal: int,
    probability: float | None,
    catch: float | None,
    false_alarms: float | None,
) -> Threshold:
    """The threshold that the arguments of `with_threshold` ask for."""
    if sum(each is not None for each in (probability, catch, false_alarms)) > 1:
        raise ValueError("Give only one of a threshold, a share to catch and one of false alarms.")
    if catch is None and false_alarms is None:
        return Threshold(normal, 0.5 if probability is None else float(probability))
    if not held:
        raise ValueError(
            "The model has no held-out images to choose a threshold on; give new images (--on), "
            "or the threshold itself."
        )
    if catch is None:
        return Threshold(normal, held.threshold_to_stop(normal, false_alarms or 0))
    return Threshold(normal, held.threshold_to_catch(normal, catch))


def _between(low: float, high: float) -> float:
    """Any threshold above `low` and up to `high` does the same here. The middle is safest later."""
    for digits in range(3, 8):
        if low < (middle := float(f"{(low + high) / 2:.{digits}g}")) <= high and middle < 1:
            return middle
    return float(np.clip(high, np.finfo(np.float32).tiny, 0.9999999))


def suspicion(probabilities: np.ndarray, normal: int) -> np.ndarray:
    """For each image, the probability that it is not normal."""
    return np.delete(probabilities, normal, axis=1).sum(axis=1)


def index_of_normal(classes: np.ndarray, label: Any) -> int:
    """The index of a label among the classes. A command line spells numbers as text."""
    for index, name in enumerate(classes.tolist()):
        if name == label or str(name) == str(label):
            return index
    raise ValueError(f"The normal class {label!r} is none of {some(classes.tolist())}.")

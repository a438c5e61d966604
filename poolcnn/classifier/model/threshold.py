"""The trade between defects caught and false alarms, and the threshold that settles it.

One class is *normal*. An image raises an alarm if the probability of all other classes together
reaches the threshold.
"""

import math
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context
from typing import Any, NamedTuple

import numpy as np

from ..data.frequencies import specimen_count
from ..data.labelled import some

SHOWN_CATCHES = (0.5, 0.8, 0.9, 0.95, 1.0)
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
    """Predictions for training images, each by a network that had not seen its specimen.

    Attributes:
        rows: The index of each image among the model's fingerprints.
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

    def can_trade(self, normal: int) -> bool:
        """Whether there are both normal images and others."""
        return 0 < int((self.labels == normal).sum()) < len(self.labels)

    def tradeoff(self, normal: int, threshold: float) -> Tradeoff:
        """Count the alarms at this threshold."""
        defects, normals = self._suspicions(normal)
        caught, false_alarms = (int((each >= threshold).sum()) for each in (defects, normals))
        return Tradeoff(threshold, caught, len(defects), false_alarms, len(normals))

    def tradeoffs(self, normal: int, present: float) -> list[Tradeoff]:
        """The present threshold, and others that catch from half of the defects to all."""
        thresholds = [*(self.threshold_to_catch(normal, each) for each in SHOWN_CATCHES), present]
        rows = [self.tradeoff(normal, threshold) for threshold in thresholds]
        return sorted({row[1:]: row for row in rows}.values(), reverse=True)

    def threshold_to_catch(self, normal: int, share: float) -> float:
        """A threshold of three digits that catches this share, with the fewest false alarms."""
        if not 0 < share <= 1:
            raise ValueError(f"the share to catch is above 0 and at most 1, got {share}; try 0.95")
        defects, normals = self._suspicions(normal)
        last = np.sort(defects)[-math.ceil(round(share * len(defects), 6))]
        # Any value down to the next normal image does the same here. The middle is safest later.
        middle = (last + normals[normals < last].max(initial=0)) / 2
        rounded = Context(prec=3, rounding=ROUND_DOWN).create_decimal(float(middle))
        return float(np.clip(float(rounded), np.finfo(np.float32).tiny, 0.999))

    def _suspicions(self, normal: int) -> tuple[np.ndarray, np.ndarray]:
        values = suspicion(self.probabilities, normal)
        return values[self.labels != normal], values[self.labels == normal]


def suspicion(probabilities: np.ndarray, normal: int) -> np.ndarray:
    """For each image, the probability that it is not normal."""
    return np.delete(probabilities, normal, axis=1).sum(axis=1)


def index_of_normal(classes: np.ndarray, label: Any) -> int:
    """The index of a label among the classes. A command line spells numbers as text."""
    for index, name in enumerate(classes.tolist()):
        if name == label or str(name) == str(label):
            return index
    raise ValueError(f"The normal class {label!r} is none of {some(classes.tolist())}.")

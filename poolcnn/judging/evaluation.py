"""How well a fitted classifier does on labelled images."""

import math
import unicodedata
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..classifier.estimator import PoolCNNClassifier

_Z_95 = 1.959964
_CALIBRATION_BINS = 10


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result of `evaluate`.

    Attributes:
        classes: The model's classes, then any labels that it does not know.
        confusion: Counts of images, by true class (rows) and predicted class (columns). Unknown
            labels have a row and no column.
        interval: A 95% Wilson interval for the error.
        brier_score: The mean squared error of the probabilities: that of one class if there are
            two, and otherwise summed over the classes.
        calibration_error: The mean gap between the predicted class's probability and how often it
            was right, over ten equal bins of that probability.
    """

    classes: tuple
    confusion: np.ndarray
    interval: tuple[float, float]
    brier_score: float
    calibration_error: float

    @property
    def count(self) -> int:
        """The number of images."""
        return int(self.confusion.sum())

    @property
    def error(self) -> float:
        """The share of images that got a wrong label."""
        return float(self.count - self.confusion.trace()) / self.count

    @property
    def majority_error(self) -> float:
        """The error of always answering the most common class among these images."""
        return float(self.count - self.confusion.sum(axis=1).max()) / self.count

    @property
    def recall(self) -> dict[Any, float]:
        """For each class that has images, the share of them that got its label."""
        totals, known = self.confusion.sum(axis=1), self.confusion.shape[1]
        return {
            name: float(self.confusion[row, row] / totals[row]) if row < known else 0.0
            for row, name in enumerate(self.classes)
            if totals[row]
        }


def evaluate(
    classifier: PoolCNNClassifier, X: Any, y: ArrayLike, groups: ArrayLike | None = None
) -> Evaluation:
    """Score a fitted classifier on images that it was not trained on.

    Args:
        classifier: The fitted classifier.
        X: Images, in any form that `predict` takes.
        y: Their labels. A number and the text that spells it, such as 7 and "07", are one class.
            Labels that the model does not know count as errors.
        groups: The specimen that each image shows. The interval then counts a specimen's images
            as one observation.
    """
    probabilities = classifier.predict_proba(X).astype(np.float64)
    count, known = probabilities.shape
    for name, values in (("y", y), ("groups", groups)):
        if values is not None and np.shape(values) != (count,):
            raise ValueError(f"{name} has shape {np.shape(values)}, but there are {count} images.")
    classes, truth = match_labels(classifier.classes_, y)
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    right = predicted == truth

    confusion = np.zeros((len(classes), known), int)
    np.add.at(confusion, (truth, predicted), 1)
    residuals = np.pad(probabilities, ((0, 0), (0, len(classes) - known)))
    residuals[np.arange(count), truth] -= 1
    brier_score = (residuals**2).sum() / count / (2 if known == 2 else 1)
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    calibration_error = np.abs(np.bincount(bins, confidence - right)).sum() / count
    sizes = np.ones(count) if groups is None else np.unique(groups, return_counts=True)[1]
    interval = _wilson(1 - right.mean(), count**2 / (sizes**2).sum())  # Kish's effective size
    return Evaluation(classes, confusion, interval, float(brier_score), float(calibration_error))


def match_labels(classes: np.ndarray, labels: ArrayLike) -> tuple[tuple, np.ndarray]:
    """Return `classes` followed by any other labels, and each label's place among them."""
    names = classes.tolist()
    distinct, inverse = np.unique(labels, return_inverse=True)
    places = []
    for label in distinct.tolist():
        matches = [i for i, name in enumerate(classes.tolist()) if _same_label(name, label)]
        if len(matches) > 1:
            raise ValueError(
                f"The label {label!r} could be any of the classes {[names[i] for i in matches]}; "
                "give the labels as text."
            )
        if not matches:
            names.append(label)
        places.append(matches[0] if matches else len(names) - 1)
    if min(places) >= len(classes):
        raise ValueError(
            f"None of the labels ({_listed(distinct)}) is a class of the model "
            f"({_listed(classes)}); name them as in training."
        )
    return tuple(names), np.array(places)[inverse]


def _same_label(a: Any, b: Any) -> bool:
    if isinstance(a, str) and isinstance(b, str):
        # macOS stores the accents in folder names as separate characters.
        return unicodedata.normalize("NFC", a) == unicodedata.normalize("NFC", b)
    try:
        return a == b or str(a) == str(b) or Decimal(str(a)) == Decimal(str(b))
    except InvalidOperation:
        return False


def _listed(labels: np.ndarray) -> str:
    return ", ".join(map(repr, labels[:5].tolist())) + (", …" if len(labels) > 5 else "")


def _wilson(rate: float, count: float) -> tuple[float, float]:
    weight = _Z_95**2 / count
    centre = (rate + weight / 2) / (1 + weight)
    radius = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return max(float(centre - radius), 0.0), min(float(centre + radius), 1.0)

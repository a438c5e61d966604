"""The figures that say how well probabilities fit the true labels."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics

from ..data.frequencies import reweighted, specimen_count
from ..data.labelled import Labelled
from ..model.model import Model
from ..model.threshold import HeldOut, Threshold
from .matching import labels_for, match_labels

Interval = tuple[float, float]

_Z_95 = 1.959964
_CALIBRATION_BINS = 10


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result of `evaluate`. Its intervals count a specimen's images as one observation.

    Attributes:
        classes: The model's classes, then any labels that it does not know.
        confusion: Counts of images, by true class (rows) and predicted class (columns). Unknown
            labels have a row and no column.
        interval: A 95% Wilson interval for the error.
        recall_intervals: The same for each entry of `recall`.
        auc: With two classes, the chance that an image of the second outscores one of the first.
            None otherwise, or if the images lack one of the two.
        brier_score: The mean squared error of the probabilities: that of one class if there are
            two, and otherwise summed over the classes.
        calibration_error: The mean gap between the predicted class's probability and how often it
            was right, over ten equal bins of that probability.
        class_frequencies: The shares of the model's classes that those two means assume. None
            stands for their shares among these images.
        specimen_count: The number of specimens that the images show.
        predictions: The probabilities, labels and specimens behind these figures.
        left_out: The number of images that were not scored, since training saw their specimen.
        unlike_count: The number of scored images that are unlike any in training. Each counts with
            the label that it got. None if it is not known.
    """

    classes: tuple
    confusion: np.ndarray
    interval: Interval
    recall_intervals: dict[Any, Interval]
    auc: float | None
    brier_score: float
    calibration_error: float
    class_frequencies: np.ndarray | None
    specimen_count: int
    predictions: HeldOut
    left_out: int = 0
    unlike_count: int | None = None

    @property
    def count(self) -> int:
        """The number of images that were scored."""
        return int(self.confusion.sum())

    @property
    def error(self) -> float:
        """The share of images that got a wrong label."""
        return float(self.count - self.confusion.trace()) / self.count

    @property
    def balanced_error(self) -> float:
        """The error if every class that has images counts alike: 1 minus the mean recall."""
        return 1 - float(np.mean(list(self.recall.values())))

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


class Scored(NamedTuple):
    """Some images of one part of the data, by their indices in it, and their probabilities."""

    part: Labelled
    indices: np.ndarray
    probabilities: np.ndarray


def score(
    classes: np.ndarray,
    probabilities: np.ndarray,
    y: ArrayLike,
    specimens: np.ndarray,
    frequencies: np.ndarray | None = None,
    left_out: int = 0,
    threshold: Threshold | None = None,
) -> Evaluation:
    """Compare probabilities (N, classes), which assume these class frequencies, with labels."""
    names, truth = match_labels(classes, y)
    known, likeliest = len(classes), probabilities.argmax(axis=1)
    predicted = threshold.labels(probabilities) if threshold else likeliest
    right, weights = predicted == truth, _weights(truth, frequencies)
    padded = np.pad(probabilities, ((0, 0), (0, len(names) - known)))
    one_hot = truth[:, None] == np.arange(len(names))[None]
    squared_error = len(names) * metrics.mean_squared_error(one_hot, padded, sample_weight=weights)
    confusion = np.zeros((len(names), known), int)
    np.add.at(confusion, (truth, predicted), 1)
    return Evaluation(
        classes=names,
        confusion=confusion,
        interval=wilson(float((~right).mean()), specimens),
        recall_intervals={
            names[label]: wilson(float(right[truth == label].mean()), specimens[truth == label])
            for label in np.unique(truth)
        },
        auc=_auc(truth[truth < 2], probabilities[truth < 2, 1]) if known == 2 else None,
        brier_score=float(squared_error / (2 if known == 2 else 1)),
        calibration_error=_calibration_error(
            probabilities.max(axis=1), likeliest == truth, weights
        ),
        class_frequencies=frequencies,
        specimen_count=len(np.unique(specimens)),
        predictions=HeldOut(np.arange(len(truth)), probabilities, truth, specimens),
        left_out=left_out,
    )


def score_model(
    model: Model, probabilities: np.ndarray, y: ArrayLike, specimens: np.ndarray, left_out: int = 0
) -> Evaluation:
    """`score`, with a model's classes, frequencies and threshold."""
    frequencies, threshold = model.class_frequencies, model.threshold
    y = labels_for(model, y)
    return score(model.classes, probabilities, y, specimens, frequencies, left_out, threshold)


def _weights(truth: np.ndarray, frequencies: np.ndarray | None) -> np.ndarray:
    """Give the model's classes these frequencies. Unknown labels keep the share that they have."""
    weights = np.ones(len(truth))
    if frequencies is not None:
        known = truth < len(frequencies)
        shares = reweighted(truth[known], frequencies, weights[known])
        weights[known] = shares / shares.mean()
    return weights


def _auc(truth: np.ndarray, scores: np.ndarray) -> float | None:
    return float(metrics.roc_auc_score(truth, scores)) if np.ptp(truth) else None


def _calibration_error(confidence: np.ndarray, right: np.ndarray, weights: np.ndarray) -> float:
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, weights * (confidence - right))).sum() / weights.sum())


def wilson(rate: float, specimens: np.ndarray) -> Interval:
    """The 95% interval for a share of the images that show these specimens."""
    # SciPy's version takes only whole counts, and the effective count of specimens is none.
    weight = _Z_95**2 / specimen_count(specimens)
    centre = (rate + weight / 2) / (1 + weight)
    radius = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return max(centre - radius, 0.0), min(centre + radius, 1.0)

"""The report's figures agree with scikit-learn, SciPy and arithmetic."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from poolcnn import evaluate
from poolcnn.classifier.reports.scores import score


class Fixed:
    """A classifier whose images are their own probabilities."""

    def __init__(self, *classes):
        self.classes_ = np.array(classes)

    def predict_proba(self, X):
        return np.asarray(X)


@pytest.mark.parametrize("count", [2, 4])
def test_the_figures_match_the_references(count):
    rng = np.random.default_rng(0)
    probabilities, y = rng.dirichlet(np.ones(count), 90), rng.integers(count, size=90)
    predicted = probabilities.argmax(axis=1)
    result = evaluate(Fixed(*range(count)), probabilities, y)
    assert result.error == (predicted != y).mean()
    assert result.confusion.tolist() == metrics.confusion_matrix(y, predicted).tolist()
    assert list(result.recall.values()) == metrics.recall_score(y, predicted, average=None).tolist()
    assert result.brier_score == pytest.approx(metrics.brier_score_loss(y, probabilities))
    assert result.majority_error == pytest.approx(1 - np.bincount(y).max() / 90)
    wilson = binomtest(int((predicted != y).sum()), 90).proportion_ci(method="wilson")
    assert result.interval == pytest.approx(tuple(wilson))
    wilson = binomtest(int((predicted[y == 1] == 1).sum()), int((y == 1).sum()))
    assert result.recall_intervals[1] == pytest.approx(tuple(wilson.proportion_ci(method="wilson")))
    assert result.balanced_error == pytest.approx(1 - metrics.balanced_accuracy_score(y, predicted))
    assert result.auc == (metrics.roc_auc_score(y, probabilities[:, 1]) if count == 2 else None)


def test_calibration_is_measured_at_the_frequencies_that_the_probabilities_assume():
    # Right four times in five in either class, of which the first is ten times as common.
    said = np.repeat([0, 1, 1, 0], [40, 10, 4, 1])
    y, probabilities = np.repeat([0, 1], [50, 5]), np.array([[0.85, 0.15], [0.25, 0.75]])[said]
    as_if_even = score(np.arange(2), probabilities, y, np.arange(55), np.array([0.5, 0.5]))
    assert as_if_even.calibration_error == pytest.approx(0.05)
    assert score(np.arange(2), probabilities, y, np.arange(55)).calibration_error > 0.2


def test_calibration_gaps_of_opposite_sign_do_not_cancel():
    probabilities = [[0.05, 0.95]] * 2 + [[0.65, 0.35]] * 2
    result = evaluate(Fixed(0, 1), probabilities, [1, 0, 0, 0])
    assert result.calibration_error == pytest.approx((0.45 + 0.35) / 2)


def test_photos_of_one_specimen_count_once_in_the_interval():
    probabilities, y = np.eye(2)[[0, 1, 1, 0]], np.array([0, 1, 1, 1])
    again = np.repeat(np.arange(4), 10)
    grouped = evaluate(Fixed(0, 1), probabilities[again], y[again], groups=again)
    assert grouped.interval == pytest.approx(evaluate(Fixed(0, 1), probabilities, y).interval)
    assert (grouped.count, grouped.specimen_count) == (40, 4)


@pytest.mark.parametrize(
    ("classes", "y"),
    [
        ((2, 10), ["2", "10"]),
        (("10", "2"), [10, 2]),
        (("007", "1"), [7, 1]),
        ((1.0, 2.0), ["1", "2"]),
        ((False, True), ["False", "True"]),
        (("007", "7"), ["007", "7"]),
        (("caf\u00e9", "tea"), ["cafe\u0301", "tea"]),
    ],
)
def test_labels_match_across_numbers_and_text(classes, y):
    assert evaluate(Fixed(*classes), np.eye(2), y).confusion.tolist() == [[1, 0], [0, 1]]


def test_missing_and_unknown_classes_are_scored_rightly():
    result = evaluate(Fixed("a", "b", "c"), np.eye(3)[[2, 2, 1, 0]], ["c", "c", "c", "z"])
    assert (result.error, result.recall) == (0.5, {"c": 2 / 3, "z": 0})
    assert result.brier_score == 1


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([7, 7], "could be any of"),
        (["x", "y"], "None of the labels"),
        (["7", np.nan], "no label .* at index 1"),
        (["7"], "there are 2 images"),
    ],
)
def test_labels_that_cannot_be_matched_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        evaluate(Fixed("007", "7"), np.eye(2), y)

"""Fitting a classifier and measuring its error in one call, as `poolcnn fit` does."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from sklearn.base import clone

from ..classifier.estimator import PoolCNNClassifier
from ..classifier.model import read
from ..data.blanks import check_labelled
from ..data.fingerprints import Fingerprints
from ..data.labelled import Data, Labelled, some
from ..data.splits import HELD_OUT, holdout_split, specimen_ids, unseen_specimens
from ..inputs.preprocessing import Loaded
from .evaluation import seen_in_training
from .matching import match_labels
from .scores import Evaluation, score

# Is told what is being done, and the share of it that is finished.
Progress = Callable[[str, float], object]


class Trial(NamedTuple):
    """The result of `fit_and_evaluate`.

    Attributes:
        classifier: A fitted copy of the classifier.
        evaluation: Its figures on unseen images; None if no specimen could be held out.
        part: Whether those were the test part of the data, or were held out from its training part.
    """

    classifier: PoolCNNClassifier
    evaluation: Evaluation | None
    part: Literal["test", "held-out"]


def fit_and_evaluate(
    classifier: PoolCNNClassifier,
    data: Data,
    *,
    refit: bool = True,
    seed: int = 0,
    note: Callable[[str], object] = lambda _: None,
    progress: Progress = lambda *_: None,
) -> Trial:
    """Fit a classifier, and measure its error on specimens that it was not trained on.

    The test part of the data is scored if it has such specimens. Otherwise a fifth of each class
    is held out from a first fit.

    Args:
        classifier: The settings. It is not changed.
        data: What `read_data` returns.
        refit: Whether a fit that held images out is followed by one on all of them.
        seed: Decides which images are held out.
        note: Is given a sentence about each thing that a user should know.
        progress: Is told what is being done, and the share of it that is finished.
    """
    _check_labels(data)
    train, test, images = data.train, data.test, classifier.load_images(data.train.images)
    fingerprints = Fingerprints.joined(map(Fingerprints.of, images.pieces()))
    specimens = specimen_ids(fingerprints, train.groups)
    unseen = test_specimens = np.zeros(0, int)
    if test:  # reading it now finds a broken file before the training, not after
        chunks = read(images.preprocessing, test.images)
        test_fingerprints = Fingerprints.joined(map(Fingerprints.of, chunks))
        unseen, test_specimens = unseen_specimens(
            fingerprints, test_fingerprints, train.groups, test.groups
        )
    for sentence in (_summary(train, images), *_doubts(train, fingerprints)):
        note(sentence)
    if test and len(unseen) < len(test):
        note(seen_in_training(len(test) - len(unseen), len(test)))

    fitter = _Fitter(classifier, images, train.labels, specimens, progress)
    everything = np.arange(len(train))
    if test and len(unseen):
        fitted, left_out = fitter.fit(everything), len(test) - len(unseen)
        scored = test[unseen] if left_out else test
        answers = fitted.predict_proba(scored.images)
        return Trial(
            fitted, _score(fitted, answers, scored.labels, test_specimens, left_out), "test"
        )

    learning, held = holdout_split(train.labels, specimens, HELD_OUT, seed)
    if not len(held):
        note("No error can be reported: each class needs a second specimen to hold one out.")
        return Trial(fitter.fit(everything), None, "held-out")
    fitted = fitter.fit(learning)
    answers = fitted.predict_proba(images[held])
    evaluation = _score(fitted, answers, train.labels[held], specimens[held])
    return Trial(fitter.fit(everything) if refit else fitted, evaluation, "held-out")


@dataclass(frozen=True)
class _Fitter:
    """Fits copies of a classifier on subsets of images that were read once."""

    classifier: PoolCNNClassifier
    images: Loaded
    labels: np.ndarray
    specimens: np.ndarray
    progress: Progress

    def fit(self, chosen: np.ndarray) -> PoolCNNClassifier:
        progress = partial(self.progress, f"Training on {len(chosen):,} images")
        progress(0)
        return clone(self.classifier).fit(
            self.images[chosen], self.labels[chosen], self.specimens[chosen], progress
        )


def _score(
    fitted: PoolCNNClassifier,
    probabilities: np.ndarray,
    labels: np.ndarray,
    specimens: np.ndarray,
    left_out: int = 0,
) -> Evaluation:
    frequencies = fitted.class_frequencies_
    return score(fitted.classes_, probabilities, labels, specimens, frequencies, left_out)


def _check_labels(data: Data) -> None:
    check_labelled(data.train.labels, len(data.train))
    classes = np.unique(data.train.labels)
    if len(classes) < 2:
        raise ValueError(
            f"All {len(data.train):,} training images have the label {classes.tolist()[0]!r}, and "
            "a classifier needs at least two classes."
        )
    if data.test:
        check_labelled(data.test.labels, len(data.test))
        match_labels(classes, data.test.labels)


def _summary(train: Labelled, images: Loaded) -> str:
    (height, width), channels = images.preprocessing.image_shape, images.preprocessing.channels
    kind = {1: "grey", 3: "colour"}.get(channels, f"{channels} channels")
    return (
        f"{len(train):,} images of {len(np.unique(train.labels)):,} classes; working size "
        f"{height}x{width} (height x width), {kind}."
    )


def _doubts(train: Labelled, fingerprints: Fingerprints) -> list[str]:
    """Notes on what are usually slips in the labels."""
    notes = []
    classes, counts = np.unique(train.labels, return_counts=True)
    if lonely := classes[counts == 1].tolist():
        notes.append(f"These classes have only one image: {some(lonely)}")
    _, first, places = np.unique(fingerprints.digests, return_index=True, return_inverse=True)
    if clashes := np.flatnonzero(train.labels != train.labels[first[places]]).tolist():
        names = [i if np.ndim(train.images[i]) else train.images[i] for i in clashes]
        notes.append(f"These images equal one with another label: {some(names)}")
    return notes

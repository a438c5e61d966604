"""Fitting a classifier and measuring its error in one call, as `poolcnn fit` does."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.base import clone

from ..data.blanks import check_labelled, entries
from ..data.fingerprints import Fingerprints
from ..data.groups import group_digests
from ..data.labelled import Data, Labelled, some
from ..data.splits import holdout_split, specimen_ids, unseen_specimens
from ..estimator import PoolCNNClassifier
from ..fitting.normal import with_unusual
from ..inputs.preprocessing import Loaded
from ..model.answers import answers
from ..model.model import Model
from ..model.threshold import index_of_normal
from .evaluation import seen_in_training
from .matching import match_labels
from .scores import Evaluation, Scored, score_model
from .summary import describe_channels, describe_members, describe_unchecked, held_out_evaluation

# Is told what is being done, and the share of it that is finished.
Progress = Callable[[str, float], object]


class Trial(NamedTuple):
    """The result of `fit_and_evaluate`.

    Attributes:
        classifier: A fitted copy of the classifier.
        evaluation: Its figures on unseen images; None if no specimen could be held out.
        part: Whether those were the test part of the data, were held out from its training part,
            or are other labelled images.
        scored: The predictions behind those figures.
        held_out: Those that the fit itself made for training images that it held out.
    """

    classifier: PoolCNNClassifier
    evaluation: Evaluation | None
    part: Literal["test", "held-out", "labelled"]
    scored: Scored | None
    held_out: Scored | None


def fit_and_evaluate(
    classifier: PoolCNNClassifier,
    data: Data,
    *,
    refit: bool = True,
    seed: int = 0,
    threshold: Mapping[str, Any] | None = None,
    note: Callable[[str], object] = lambda _: None,
    progress: Progress = lambda *_: None,
) -> Trial:
    """Fit a classifier, and measure its error on specimens that it was not trained on.

    The test part of the data is scored if it has such specimens. Otherwise the figures are
    those of the fit's own folds. The paper's protocol has none, so a fifth of the images is held
    out from a first fit.

    Args:
        classifier: The settings. It is not changed.
        data: What `read_data` returns.
        refit: Whether such a first fit is followed by one on all of them.
        seed: Decides which images are held out from it.
        threshold: If given, the arguments of `with_threshold` for each fitted copy.
        note: Is given a sentence about each thing that a user should know.
        progress: Is told what is being done, and the share of it that is finished.
    """
    if threshold and threshold.get("normal") is not None:
        classifier = clone(classifier).set_params(normal=threshold["normal"])
    _check_labels(data, classifier.normal)
    train, test, images = data.train, data.test, classifier.load_images(data.train.images)
    fingerprints = Fingerprints.joined(map(Fingerprints.of, images.pieces()))
    unseen = test_specimens = np.zeros(0, int)
    if test:  # reading it now finds a broken file before the training, not after
        chunks = images.preprocessing.chunks(test.images)
        test_fingerprints = Fingerprints.joined(Fingerprints.of(chunk.pixels) for chunk in chunks)
        digests = group_digests(entries("groups", train.groups, len(train)))
        unseen, test_specimens = unseen_specimens(
            fingerprints, test_fingerprints, digests, test.groups
        )
    for sentence in (*_summary(classifier, data, images), *_doubts(train, fingerprints)):
        note(sentence)
    if test and len(unseen) < len(test):
        note(seen_in_training(len(test) - len(unseen), len(test)))

    def fit(chosen: np.ndarray) -> PoolCNNClassifier:
        stage = partial(progress, f"Training on {len(chosen):,} images")
        stage(0)
        groups = None if train.groups is None else train.groups[chosen]
        fitted = clone(classifier).fit(images[chosen], train.labels[chosen], groups, stage)
        return _with_threshold(fitted, threshold, note)

    everything, held = np.arange(len(train)), np.zeros(0, int)
    if classifier.selection and not len(unseen):
        specimens = specimen_ids(fingerprints, train.groups)
        learning, held = holdout_split(train.labels, specimens, seed)
    fitted = fit(learning if len(held) else everything)
    scored = held_out = _held_out(fitted.model_, train, fingerprints)
    if test and len(unseen):
        part, left_out = test[unseen] if len(unseen) < len(test) else test, len(test) - len(unseen)
        found = [each.answer for each in answers(fitted.model_, part.images, windows=False)]
        scored = Scored(test, unseen, np.array([each.probabilities for each in found]))
        evaluation: Evaluation | None = replace(
            score_model(fitted.model_, scored.probabilities, part.labels, test_specimens, left_out),
            unlike_count=sum(each.unlike for each in found),
        )
    elif len(held):
        scored = Scored(train, held, fitted.predict_proba(images[held]))
        evaluation = score_model(
            fitted.model_, scored.probabilities, train.labels[held], specimens[held]
        )
        fitted = fit(everything) if refit else fitted
    elif not (evaluation := held_out_evaluation(fitted.model_)):
        note("No error can be reported: each class needs a second specimen to hold one out.")
    for sentence in describe_unchecked(fitted.model_):
        note(sentence)
    note("The fit chose this model:")
    for line in describe_members(fitted.model_):
        note(f"  {line}")
    return Trial(fitted, evaluation, "test" if len(unseen) else "held-out", scored, held_out)


def _with_threshold(
    fitted: PoolCNNClassifier, arguments: Mapping[str, Any] | None, note: Callable[[str], object]
) -> PoolCNNClassifier:
    """A threshold that cannot be set is no reason to lose the training."""
    try:
        return fitted.with_threshold(**arguments) if arguments else fitted
    except ValueError as error:
        note(f"Warning: No threshold is set. {error}")
        return fitted


def _held_out(model: Model, train: Labelled, fingerprints: Fingerprints) -> Scored | None:
    """A fit sorts its images and merges copies, so they are found again by digest and label."""
    if not (held := model.held_out):
        return None
    keys = zip(fingerprints.digests.tolist(), train.labels.tolist(), strict=True)
    indices = {key: index for index, key in enumerate(keys)}
    digests, labels = model.fingerprints.digests[held.rows], model.classes[held.labels]
    found = [indices[key] for key in zip(digests.tolist(), labels.tolist(), strict=True)]
    return Scored(train, np.array(found), held.probabilities)


def _check_labels(data: Data, normal: Any) -> None:
    check_labelled(data.train.labels, len(data.train))
    if len(classes := np.unique(data.train.labels)) < 2:
        with_unusual(classes, normal)
    elif normal is not None:
        index_of_normal(classes, normal)
    if data.test:
        check_labelled(data.test.labels, len(data.test))
        if len(classes) > 1:
            match_labels(classes, data.test.labels)


def _summary(classifier: PoolCNNClassifier, data: Data, images: Loaded) -> list[str]:
    train, count = data.train, len(np.unique(data.train.labels))
    if classifier.reads_windows(images) or count == 1:
        size = "typical size {:.0f}x{:.0f}".format(*np.median(images.shapes, axis=0))
    else:
        size = "working size {}x{}".format(*images.preprocessing.image_shape)
    notes = [
        f"{len(train):,} images of {count:,} class{'es' * (count > 1)}; {size} "
        f"(height x width), {describe_channels(images.preprocessing.channels)}."
    ]
    for name, part in (("Training", train), ("Test", data.test)):
        if part:
            counts = zip(*np.unique(part.labels, return_counts=True), strict=True)
            notes.append(f"{name} images: {', '.join(f'{label} ({n:,})' for label, n in counts)}")
    if images.are_large and not classifier.pretrained:
        notes.append(
            "For images this large, --pretrained usually makes far fewer errors; it downloads "
            "88 MB once."
        )
    return notes


def _doubts(train: Labelled, fingerprints: Fingerprints) -> list[str]:
    """Notes on what are usually slips in the labels."""
    notes = []
    classes, counts = np.unique(train.labels, return_counts=True)
    if lonely := classes[counts == 1].tolist():
        notes.append(f"These classes have only one image: {some(lonely)}")
    _, first, inverse = np.unique(fingerprints.digests, return_index=True, return_inverse=True)
    if clashes := np.flatnonzero(train.labels != train.labels[first[inverse]]).tolist():
        names = [i if np.ndim(train.images[i]) else train.images[i] for i in clashes]
        notes.append(f"These images equal one with another label: {some(names)}")
    return notes

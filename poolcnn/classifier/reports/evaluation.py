"""How well a fitted classifier does on labelled images that it has not seen."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from ..data.blanks import check_labelled
from ..data.fingerprints import Fingerprints
from ..data.splits import specimen_ids, unseen_specimens
from ..model.answers import unlike
from ..model.link import probabilities
from ..model.model import Model, model_of
from .scores import Evaluation, score, score_model

__all__ = ["Evaluation", "evaluate"]


def evaluate(classifier: Any, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Evaluation:
    """Score a fitted classifier on those images that it was not trained on.

    Training images, their near-copies and all images of their groups are left out, with a warning.
    Images that are unlike any in training count with their labels, and in `unlike_count`.

    Args:
        classifier: A fitted `PoolCNNClassifier`, or a search or pipeline that ends in one. Any
            other classifier is scored on all images, since it has no fingerprints to know them by.
        X: Images, in any form that `predict` takes.
        y: Their labels. A number and the text that spells it, such as 7 and "07", are one class.
            Labels that the model does not know count as errors, unless it has learned from the
            normal class alone; then they are all "unusual".
        groups: The specimen that each image shows. The intervals count a specimen's images, and
            near-copies, as one observation. A name that `fit` was given stands for that specimen.

    Raises:
        ValueError: If no image is left to score.
    """
    classifier = getattr(classifier, "best_estimator_", classifier)
    if isinstance(classifier, Pipeline):
        transformed = classifier[:-1].transform(X) if len(classifier) > 1 else X
        return evaluate(classifier[-1], transformed, y, groups)
    if not (isinstance(classifier, Model) or hasattr(classifier, "fingerprints_")):
        answers = np.asarray(classifier.predict_proba(X), np.float64)
        check_labelled(y, len(answers))
        specimens = specimen_ids(Fingerprints.distinct(len(answers)), groups)
        return score(classifier.classes_, answers, y, specimens)

    model = model_of(classifier)
    decisions, flags, fingerprints = _read(model, X)
    check_labelled(y, len(decisions))
    unseen, specimens = unseen_specimens(
        model.fingerprints, fingerprints, model.group_digests, groups
    )
    if not len(unseen):
        if len(unseen_specimens(model.fingerprints, fingerprints, None, groups)[0]):
            raise ValueError(
                f"All {len(decisions):,} of these images show specimens that the model was trained "
                "on, going by the names of their groups; evaluate it on other specimens. If those "
                "names have been reused for new specimens, give these new names."
            )
        raise ValueError(
            f"The model was trained on all {len(decisions):,} of these images, or on copies of "
            "them, so they say nothing about its error; evaluate it on new images."
        )
    if not model.fingerprints:
        warnings.warn(
            "This model was saved without fingerprints, so its training images are not left out.",
            stacklevel=2,
        )
    elif model.group_digests is None and groups is not None:
        warnings.warn(
            "This model was saved without its groups, so other photos of its training specimens "
            "are not left out; keep them out yourself, or fit it again.",
            stacklevel=2,
        )
    if left_out := len(decisions) - len(unseen):
        warnings.warn(seen_in_training(left_out, len(decisions)), stacklevel=2)
    answers, labels = probabilities(decisions[unseen]), np.ravel(y)[unseen]
    found = score_model(model, answers, labels, specimens, left_out)
    predictions = replace(found.predictions, rows=unseen)
    return replace(found, predictions=predictions, unlike_count=int(flags[unseen].sum()))


def seen_in_training(count: int, total: int) -> str:
    """The sentence that tells a user how many test images were left out, and why."""
    return (
        f"Left out {count:,} of {total:,} test images: they are training images or copies of "
        "them, or share a group with one."
    )


def _read(model: Model, X: Any) -> tuple[np.ndarray, np.ndarray, Fingerprints]:
    """Each image's decisions, whether it is unlike any in training, and its fingerprint."""
    parts = [
        (model.decide(chunk), unlike(model, chunk), Fingerprints.of(chunk.pixels))
        for chunk in model.read(X)
    ]
    decisions, flags, fingerprints = zip(*parts, strict=True)
    return np.concatenate(decisions), np.concatenate(flags), Fingerprints.joined(fingerprints)

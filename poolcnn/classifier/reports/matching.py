"""Matching the labels of test images to a model's classes."""

import unicodedata
from collections import defaultdict
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.labelled import some
from ..model.model import Model
from ..model.threshold import UNUSUAL


def match_labels(classes: np.ndarray, labels: ArrayLike) -> tuple[tuple, np.ndarray]:
    """Return `classes` followed by any other labels, and each label's place among them."""
    names, places = _matched(classes, labels)
    if places.min() >= len(classes):
        raise ValueError(
            f"None of the labels ({_listed(np.unique(np.ravel(labels)))}) is a class of the model "
            f"({_listed(classes)}); name them as in training."
        )
    return names, places


def labels_for(model: Model, labels: ArrayLike) -> np.ndarray:
    """The labels in the model's terms: to one that knows no defect, every kind is `UNUSUAL`."""
    if not model.knows_no_defect:
        return np.ravel(labels)
    is_normal = _matched(model.classes, labels)[1] == model.normal
    return np.where(is_normal, str(model.classes[model.normal]), UNUSUAL)


def _matched(classes: np.ndarray, labels: ArrayLike) -> tuple[tuple, np.ndarray]:
    names, known = classes.tolist(), defaultdict(set)
    for place, name in enumerate(names):
        for key in _keys(name):
            known[key].add(place)
    distinct, inverse = np.unique(np.ravel(labels), return_inverse=True)
    places = []
    for label in distinct.tolist():
        matches = set().union(*(known[key] for key in _keys(label)))
        if isinstance(label, str):  # as text, "7" is not "007"
            matches = {
                i for i in matches if not isinstance(names[i], str) or i in known[_text(label)]
            }
        if len(matches) > 1:
            raise ValueError(
                f"The label {label!r} could be any of the classes "
                f"{[names[i] for i in sorted(matches)]}; give the labels as text."
            )
        if not matches:
            names.append(label)
        places.append(matches.pop() if matches else len(names) - 1)
    return tuple(names), np.array(places)[inverse]


def _keys(label: Any) -> set[Any]:
    """The label itself, its text, and the number that it spells."""
    try:
        number = Decimal(str(label))
    except InvalidOperation:
        return {label, _text(label)}
    return {label, _text(label), number if number.is_finite() else label}


def _text(label: Any) -> str:
    # macOS stores the accents in folder names as separate characters.
    return unicodedata.normalize("NFC", str(label))


def _listed(labels: np.ndarray) -> str:
    return some([repr(label) for label in labels.tolist()])

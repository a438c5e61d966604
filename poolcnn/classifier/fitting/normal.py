"""Which class is the normal one, whose images raise no alarm."""

from typing import Any

import numpy as np

from ..data.labelled import NORMAL_NAMES
from ..model.threshold import UNUSUAL, index_of_normal

CLEAR_MAJORITY = 0.6


def normal_class(classes: np.ndarray, counts: np.ndarray, given: Any) -> int | None:
    """The index of the class that was given, or is named as normal, or has a clear majority."""
    if (named := named_normal(classes, given)) is not None:
        return named
    return int(counts.argmax()) if counts.max() >= CLEAR_MAJORITY * counts.sum() else None


def named_normal(classes: np.ndarray, given: Any) -> int | None:
    """The index of the class that was given, or is named as normal."""
    if given is not None:
        return index_of_normal(classes, given)
    named = [i for i, name in enumerate(classes.tolist()) if str(name).lower() in NORMAL_NAMES]
    return named[0] if len(named) == 1 else None


def with_unusual(only: np.ndarray, normal: Any) -> np.ndarray:
    """The classes of a model that learns from this one class alone, which has to be `normal`."""
    (label,) = only.tolist()
    if normal is None:
        raise ValueError(
            f"All images have the label {label!r}, so there is only one class. To learn what is "
            f"normal from it alone, say so with normal={label!r} (--normal {label})."
        )
    index_of_normal(only, normal)
    if label == UNUSUAL:
        raise ValueError(f"{UNUSUAL!r} is the label for all that is not normal; rename the class.")
    if isinstance(label, str):
        return np.array(sorted([label, UNUSUAL]))
    return np.array([label, UNUSUAL], object)

"""Labels and groups that were left blank, in whichever way their type says so."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .labelled import some

# What NumPy and pandas make of a missing value when they turn an array into text.
_SPELLED_OUT = ("", "nan", "<NA>", "NaT")


def entries(name: str, values: ArrayLike | None, count: int) -> list[Any]:
    """One value for each of `count` images, with None for those that are missing."""
    if values is None:
        return [None] * count
    # As objects, since NumPy would turn a NaN among strings into the text "nan".
    array: np.ndarray = np.ma.asarray(values, object)
    if array.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"{name} has shape {array.shape}, but there are {count} images; give one for each."
        )
    return [None if _is_missing(value) else value for value in array.ravel().tolist()]


def check_labelled(y: ArrayLike, count: int) -> None:
    """Raise a ValueError unless each of `count` images has a label."""
    if missing := [index for index, label in enumerate(entries("y", y, count)) if label is None]:
        raise ValueError(
            f"y has no label (NaN, None or empty) for {len(missing):,} of the images, at index "
            f"{some(missing)}; label them or leave them out."
        )


def _is_missing(value: Any) -> bool:
    if isinstance(value, str | bytes):
        text = value.decode("latin-1") if isinstance(value, bytes) else value
        return text.strip() in _SPELLED_OUT
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA is neither equal nor unequal to itself
        return True

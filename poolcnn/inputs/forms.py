"""Checking the form of `X`: an array of images, rows of pixels, or a list of files and arrays."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from sklearn.utils import check_array

from ..checks import Shape

Picture = str | os.PathLike | Image.Image
Source = Picture | np.ndarray


@dataclass(frozen=True)
class Inputs:
    """The images of `X` in order, none of them read yet.

    Attributes:
        sources: Files, Pillow images, and finite numeric arrays of shape (N, H, W, C).
        array_shape: The shape of `X`, if it was one array or could be stacked to one.
    """

    sources: list[Source]
    array_shape: tuple[int, ...] | None = None

    @classmethod
    def parse(cls, X: Any) -> "Inputs":
        """Validate what a user passed as `X`."""
        if isinstance(X, Picture):
            raise ValueError("X is a single image or path, not a list of them; pass [X].")
        if not _is_list_of_images(X):
            return cls._from_array(X)
        items = [item if isinstance(item, Picture) else np.asarray(item) for item in X]
        arrays = [item for item in items if isinstance(item, np.ndarray)]
        if len(arrays) == len(items) and len({(a.shape, a.dtype) for a in arrays}) == 1:
            return cls._from_array(np.stack(arrays))
        return cls([_checked_item(item, index) for index, item in enumerate(items)])

    @classmethod
    def _from_array(cls, X: Any) -> "Inputs":
        array = check_array(X, allow_nd=True, input_name="X")
        return cls([_as_batch(array)], array.shape)

    @property
    def arrays(self) -> list[np.ndarray]:
        """The sources that are arrays."""
        return [source for source in self.sources if isinstance(source, np.ndarray)]

    @property
    def has_pictures(self) -> bool:
        """Whether any source is a file or a Pillow image."""
        return len(self.arrays) < len(self.sources)

    @property
    def row_length(self) -> int | None:
        """The number of columns of a 2-D `X`."""
        return self.array_shape[1] if self.array_shape and len(self.array_shape) == 2 else None

    def in_groups(self, size: int) -> Iterator[list[Source]]:
        """Yield the sources of `size` images at a time."""
        if self.array_shape:
            (array,) = self.arrays
            return ([array[i : i + size]] for i in range(0, len(array), size))
        return (self.sources[i : i + size] for i in range(0, len(self.sources), size))


def row_shape(length: int) -> Shape:
    """The image that a row of this length stands for: a square, or else one row of pixels."""
    side = math.isqrt(length)
    return (side, side) if side**2 == length else (1, length)


def _is_list_of_images(X: Any) -> bool:
    # One-dimensional arrays and series of objects are how scikit-learn's splitters pass lists on.
    if not (isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1):
        return False
    first = next(iter(X), 0)
    return isinstance(first, Picture) or np.ndim(first) >= 2


def _checked_item(item: Source, index: int) -> Source:
    if not isinstance(item, np.ndarray):
        return item
    if item.ndim not in (2, 3):
        raise ValueError(
            f"X[{index}] has shape {item.shape}, but an image is a path or an array of shape "
            "(H, W) or (H, W, C)."
        )
    return _as_batch(check_array(item[None], allow_nd=True, input_name=f"X[{index}]"))


def _as_batch(array: np.ndarray) -> np.ndarray:
    if array.ndim > 4 or array.size == 0:
        raise ValueError(
            f"X has shape {array.shape}, but images are (N, H, W) or (N, H, W, C) with no empty "
            "axis."
        )
    if array.ndim == 2:
        return array.reshape(len(array), *row_shape(array.shape[1]), 1)
    if array.ndim == 3:
        return array[..., None]
    _, first, middle, last = array.shape
    if last > 4 and (first <= 4 or first < middle == last):
        raise ValueError(
            f"Images of shape {array.shape[1:]} look channels-first, but the channels must come "
            "last; pass np.moveaxis(X, -3, -1)."
        )
    return array

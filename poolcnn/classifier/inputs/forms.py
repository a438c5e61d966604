"""Checking the form of `X`: an array of images, rows of pixels, or a list of files and arrays."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from ...checks import Shape
from .images import Picture, file_behind, name_of, read_header

Source = Picture | np.ndarray

IN_X = "An image in X"

_SMALL_IMAGE = 2**14  # values; a list of larger arrays is not copied into one


@dataclass(frozen=True)
class Inputs:
    """The images of `X` in order, none of them read yet.

    Attributes:
        sources: Files, Pillow images, and finite numeric arrays of shape (N, H, W, C).
        array_shape: The shape of `X`, if it was one array or could be stacked to one.
        columns: The names of its columns, if it was a DataFrame of pixels.
    """

    sources: list[Source]
    array_shape: tuple[int, ...] | None = None
    columns: tuple[str, ...] | None = None

    @classmethod
    def parse(cls, X: Any, columns: tuple[str, ...] | None = None) -> "Inputs":
        """Validate what a user passed as `X`. A DataFrame is put in the order of `columns`."""
        if isinstance(X, Picture):
            raise ValueError("X is a single image or path, not a list of them; pass [X].")
        X = _only_column(X)
        if hasattr(X, "columns"):
            names = tuple(map(str, X.columns))
            return replace(cls._from_array(X, _column_order(names, columns)), columns=names)
        if not _is_list_of_images(X):
            return cls._from_array(X)
        items = [item if isinstance(item, Picture) else np.asarray(item) for item in X]
        arrays = [item for item in items if isinstance(item, np.ndarray)]
        is_uniform = len(arrays) == len(items) and len({(a.shape, a.dtype) for a in arrays}) == 1
        if is_uniform and arrays[0].size <= _SMALL_IMAGE:
            return cls._from_array(np.stack(arrays))
        return cls([_checked_item(item, index) for index, item in enumerate(items)])

    @classmethod
    def _from_array(cls, X: Any, order: list[int] | None = None) -> "Inputs":
        array = _numeric(X, "X")
        return cls([_as_batch(array if order is None else array[:, order])], array.shape)

    def __len__(self) -> int:
        return sum(len(source) if isinstance(source, np.ndarray) else 1 for source in self.sources)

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


def single_images(sources: Iterable[Source]) -> list[Source]:
    """One source for each image. An array's images stay views of it."""
    return [
        each
        for source in sources
        for each in (source[:, None] if isinstance(source, np.ndarray) else [source])
    ]


def shape_of(source: Source) -> Shape:
    """The height and width of a source's images, as a viewer shows them."""
    return source.shape[1:3] if isinstance(source, np.ndarray) else read_header(source).shape


def row_shape(length: int) -> Shape:
    """The image that a row of this length stands for: a square, or else one row of pixels."""
    side = math.isqrt(length)
    return (side, side) if side**2 == length else (1, length)


def is_strip(row_length: int) -> bool:
    """Whether a row of this length is no square image."""
    return row_shape(row_length)[0] == 1


def source_name(source: Source) -> str:
    """What to call an image of this source in a message."""
    return IN_X if isinstance(source, np.ndarray) else name_of(source)


def _numeric(X: Any, name: str) -> np.ndarray:
    from sklearn.utils import check_array  # slow to import, and files do not need it

    return check_array(X, allow_nd=True, input_name=name)


def _only_column(X: Any) -> Any:
    """The column of a table that has only one, of paths or images; any other `X` as it is."""
    if getattr(X, "shape", ())[1:] == (1,):
        cells = np.asarray(X)
        if cells.ndim == 2 and _is_list_of_images(cells[:, 0]):
            return cells[:, 0]
    return X


def _column_order(names: tuple[str, ...], fitted: tuple[str, ...] | None) -> list[int] | None:
    """Where each column of the training images is among `names`. None to go by position."""
    if fitted is None or names == fitted or len(names) != len(fitted):
        return None
    places = {name: place for place, name in enumerate(names)}
    if len(places) == len(names) and places.keys() == set(fitted):
        return [places[name] for name in fitted]
    if tuple(map(str, range(len(names)))) in (names, fitted):  # merely numbered, so not named
        return None
    given, known = next(pair for pair in zip(names, fitted, strict=True) if pair[0] != pair[1])
    raise ValueError(
        f"X has the column {given!r} where the training images had {known!r}; give it the columns "
        "that those had."
    )


def _is_list_of_images(X: Any) -> bool:
    # One-dimensional arrays and series of objects are how scikit-learn's splitters pass lists on.
    if not (isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1):
        return False
    first = next(iter(X), 0)
    return isinstance(first, Picture) or np.ndim(first) >= 2


def _checked_item(item: Source, index: int) -> Source:
    if isinstance(item, Image.Image):
        return file_behind(item)
    if not isinstance(item, np.ndarray):
        return item
    if item.ndim not in (2, 3):
        raise ValueError(
            f"X[{index}] has shape {item.shape}, but an image is a path or an array of shape "
            "(H, W) or (H, W, C)."
        )
    return _as_batch(_numeric(item[None], f"X[{index}]"))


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

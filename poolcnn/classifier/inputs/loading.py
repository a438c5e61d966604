"""Reading the training images into one array, and settling how all images are prepared."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from ...checks import Shape
from . import resizing
from .decoded import Header, has_own_scale, white_of
from .forms import Inputs, Source, is_strip, single_images, source_name
from .images import read_header
from .preprocessing import Loaded, Preprocessing
from .reading import Problems, as_array, conformed, divided, map_readable, pieces, raise_if_any
from .values import Extent, ValueScale

_DARK = 0.25  # training images that all stay below this are stretched


def load_images(
    X: Any,
    image_size: int | Shape | None = None,
    *,
    keep_size: bool = False,
    check: Callable[[tuple[int, ...]], object] | None = None,
) -> Loaded:
    """Read the training images, and hold them once.

    Args:
        X: An array of images, one flattened image a row, or a list of paths and arrays.
        image_size: The working size: its longer side, or (H, W). By default the longest side
            among the images, but at least 16 and at most 64.
        keep_size: Whether arrays of one size keep it by default, however large or small.
        check: Is given the shape (N, H, W, C) before any image is decoded, and may raise.
    """
    if isinstance(X, Loaded):
        return X
    size, inputs = resizing.checked_size(image_size), Inputs.parse(X)
    problems: Problems = {}
    counts = [len(each) if isinstance(each, np.ndarray) else 1 for each in inputs.sources]
    starts = accumulate(counts, initial=0)
    each_header = map_readable(_header, list(zip(starts, inputs.sources, strict=False)), problems)
    headers = set(each_header)
    if not headers:
        raise_if_any(problems)
    frame = _frame(inputs, {header.shape for header in headers}, size, keep_size)
    channels = max(header.channels for header in headers)
    shape = (len(inputs), *frame, channels)
    if check:
        check(shape)

    dtype, first = _stored_type(headers, frame), inputs.sources[0]
    is_ready = isinstance(first, np.ndarray) and (first.shape, first.dtype) == (shape, dtype)
    store = _Store(first if isinstance(first, np.ndarray) and is_ready else np.empty(shape, dtype))
    placed = list(pieces(inputs.sources, frame))
    map_readable(store.measure if is_ready else store.put, placed, problems)
    raise_if_any(problems)

    values = ValueScale.fit(list(store.extents.values()))
    if store.ordinary_file:
        values.check_ordinary_file(store.ordinary_file)
    units = store.units
    for index, extent in store.extents.items():
        units[index : index + len(extent.lows)] /= values.divisor(extent.dtype)
    peak = float((store.peaks * units).max())
    peak = peak if 0 < peak < _DARK else 1.0
    preprocessing = Preprocessing(frame, channels, values, peak, inputs.row_length, inputs.columns)
    shapes = np.repeat([header.shape for header in each_header], counts, axis=0)
    return Loaded(preprocessing, store.array, units / peak, single_images(inputs.sources), shapes)


class _Store:
    """The array that the images are read into, and what is learned about them on the way.

    Attributes:
        units: For each image, the value in its source that a stored 1 stands for. Ordinary files,
            which have their own white, count from 0 to 1.
        peaks: Each image's greatest stored magnitude.
        extents: The values of all other sources, by the index of their first image.
        ordinary_file: The name of one ordinary file, if there is any.
    """

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.units, self.peaks = array, np.ones(len(array)), np.zeros(len(array))
        self.extents: dict[int, Extent] = {}
        self.ordinary_file = ""

    def measure(self, index: int, source: Source) -> None:
        """Take note of images that are in the array already."""
        extent = self.extents[index] = Extent.of(np.asarray(source))
        self.peaks[index : index + len(extent.lows)] = extent.peaks

    def put(self, index: int, source: Source) -> None:
        """Read a source into its place."""
        _, height, width, channels = self.array.shape
        frame, name = (height, width), source_name(source)
        images = as_array(source, frame)
        place = slice(index, index + len(images))
        if isinstance(source, np.ndarray) or not has_own_scale(images.dtype):
            self.extents[index] = Extent.of(images)
        else:
            self.ordinary_file = name
            self.units[place] = 1 / white_of(images.dtype)
        if images.shape[1:3] != frame or not has_own_scale(images.dtype):
            # Each image gets the whole range of the array, so that a dark one keeps its detail.
            peaks = np.abs(images.max(axis=(1, 2, 3)).astype(float))
            peaks = np.maximum(peaks, -images.min(axis=(1, 2, 3)).astype(float))
            units = np.where(peaks > 0, peaks, 1) / white_of(self.array.dtype)
            self.units[place] *= units
            images = divided(images, units[:, None, None, None])
        images = conformed(images, frame, channels, name)
        needs_rounding = images.dtype.kind == "f" and self.array.dtype.kind != "f"
        self.array[place] = np.rint(images) if needs_rounding else images
        self.peaks[place] = np.abs(self.array[place]).max(axis=(1, 2, 3))


def _header(_: int, source: Source) -> Header:
    if isinstance(source, np.ndarray):
        return Header(source.shape[1:3], source.shape[3], source.dtype)
    return read_header(source)


def _frame(inputs: Inputs, shapes: set[Shape], size: int | Shape | None, keep_size: bool) -> Shape:
    if inputs.row_length and is_strip(inputs.row_length):
        if size not in (None, (1, inputs.row_length)):
            raise ValueError(
                f"Rows of {inputs.row_length} values are no square grey images, so image_size "
                "cannot apply; reshape X to (N, H, W) or (N, H, W, C)."
            )
        return 1, inputs.row_length
    if keep_size and size is None and len(shapes) == 1 and not inputs.has_pictures:
        return next(iter(shapes))
    return size if isinstance(size, tuple) else resizing.working_shape(shapes, size)


def _stored_type(headers: set[Header], frame: Shape) -> np.dtype:
    """The images' own type. Resized ones get 16 bits, since they fall between the 256 levels."""
    if not all(has_own_scale(header.dtype) for header in headers):
        return np.dtype(np.float32)
    fit_in_bytes = all(header.shape == frame and header.dtype.itemsize == 1 for header in headers)
    return np.dtype(np.uint8 if fit_in_bytes else np.uint16)

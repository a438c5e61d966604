"""The working size, how an image is fitted into it without distortion, and how it is blurred."""

import functools
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from ...checks import Shape

SHORTEST_DEFAULT, LONGEST_DEFAULT = 16, 64
MAX_SIDE = 1024

# A filter along one axis is a matrix (new, old) of mostly zeros. It is held as small dense blocks,
# each with the rows that it writes and those that it reads.
Bands = list[tuple[slice, slice, np.ndarray]]

_BAND_ROWS = 16  # BLAS is slow on fewer, and more would mostly multiply by zero
# So many values stay in the cache: those converted at once, and those between the two filters.
_BLOCK_VALUES, _STRIP_VALUES = 2**16, 2**20


def checked_size(image_size: Any) -> int | Shape | None:
    """Return a valid `image_size` as plain integers."""
    if image_size is None:
        return None
    is_pair = isinstance(image_size, tuple | list) and len(image_size) == 2
    sides = image_size if is_pair else [image_size]
    if not all(isinstance(side, Integral) and 1 <= int(side) <= MAX_SIDE for side in sides):
        raise ValueError(
            f"image_size={image_size!r} is not a size; give the longer side, such as 64, or "
            f"(height, width), with sides from 1 to {MAX_SIDE}."
        )
    return (int(sides[0]), int(sides[1])) if is_pair else int(image_size)


def working_shape(shapes: Iterable[Shape], longer_side: int | None) -> Shape:
    """The smallest frame that holds every shape once it is scaled to the same longer side."""
    shapes = set(shapes)
    if longer_side is None:
        longer_side = min(max(*map(max, shapes), SHORTEST_DEFAULT), LONGEST_DEFAULT)
    heights, widths = zip(
        *(fitted_shape(shape, (longer_side, longer_side)) for shape in shapes), strict=True
    )
    return max(heights), max(widths)


def fitted_shape(shape: Shape, frame: Shape) -> Shape:
    """The largest size within `frame` that has the aspect ratio of `shape`, to a pixel."""
    (h, w), (frame_h, frame_w) = shape, frame
    # Rounded in whole numbers, so that the exported graph gets the same size.
    height = max((2 * h * frame_w + w) // (2 * w), 1)
    width = max((2 * w * frame_h + h) // (2 * h), 1)
    return frame_h if width <= frame_w else height, frame_w if height <= frame_h else width


def margins(shape: Shape, frame: Shape) -> Shape:
    """The rows above and the columns to the left of `shape`, centred in `frame`."""
    return (frame[0] - shape[0]) // 2, (frame[1] - shape[1]) // 2


def resize(images: np.ndarray, shape: Shape) -> np.ndarray:
    """Resize (N, H, W, C) bilinearly, averaging over all pixels where it reduces; as float32."""
    _, height, width, channels = images.shape
    if (height, width) == shape:
        return images.astype(np.float32, copy=False)
    return _filtered(images, _triangles(height, shape[0], 1), _triangles(width, shape[1], channels))


def blurred(images: np.ndarray, weights: tuple[float, ...]) -> np.ndarray:
    """Correlate (N, H, W, C) with centred weights along both axes, repeating the border."""
    _, height, width, channels = images.shape
    return _filtered(images, _sliding(weights, height, 1), _sliding(weights, width, channels))


def letterbox(images: np.ndarray, frame: Shape) -> np.ndarray:
    """Scale (N, H, W, C) to fit `frame`, centre it, and fill the rest with its mean colour."""
    height, width = shape = fitted_shape(images.shape[1:3], frame)
    images = resize(images, shape)
    if shape == frame:
        return images
    top, left = margins(shape, frame)
    framed = np.empty((len(images), *frame, images.shape[3]), np.float32)
    framed[:] = images.mean(axis=(1, 2), keepdims=True, dtype=np.float64)
    framed[:, top : top + height, left : left + width] = images
    return framed


def _filtered(images: np.ndarray, down: Bands, across: Bands) -> np.ndarray:
    """Only a block at a time becomes floats, since a whole photo takes long and fills memory."""
    count, height, _, channels = images.shape
    flat = images.reshape(count, height, -1)
    result = np.empty((count, down[-1][0].stop, across[-1][0].stop), np.float32)
    step = max(_STRIP_VALUES // (_BAND_ROWS * flat[:, 0].size), 1)
    for bands in (down[first : first + step] for first in range(0, len(down), step)):
        top, bottom = bands[0][0].start, bands[-1][0].stop
        strip = np.empty((count, bottom - top, flat.shape[2]), np.float32)
        for new, old, band in bands:
            rows, sums = flat[:, old], strip[:, new.start - top : new.stop - top]
            width = max(_BLOCK_VALUES // band.shape[1], 256)
            for part in (np.s_[..., i : i + width] for i in range(0, flat.shape[2], width)):
                np.matmul(band, rows[part].astype(np.float32, copy=False), out=sums[part])
        for new, old, band in across:
            np.matmul(strip[..., old], band.T, out=result[:, top:bottom, new])
    return result.reshape(*result.shape[:2], -1, channels)


@functools.lru_cache(maxsize=64)
def _triangles(old: int, new: int, channels: int) -> Bands:
    radius = max(old / new, 1)
    centres = (np.arange(new)[:, None] + 0.5) * (old / new) - 0.5
    sources = np.ceil(centres - radius).astype(int) + np.arange(int(2 * radius) + 1)
    weights = np.maximum(1 - np.abs(sources - centres) / radius, 0)
    return _bands(sources.clip(0, old - 1), weights * (sources >= 0) * (sources < old), channels)


@functools.lru_cache(maxsize=64)
def _sliding(weights: tuple[float, ...], length: int, channels: int) -> Bands:
    sources = np.arange(length)[:, None] + np.arange(len(weights)) - len(weights) // 2
    return _bands(sources.clip(0, length - 1), np.tile(weights, (length, 1)), channels)


def _bands(sources: np.ndarray, weights: np.ndarray, channels: int) -> Bands:
    """The filter that takes weighted means of `sources`, (new, taps), in each of some channels."""
    count, firsts = len(sources), np.arange(0, len(sources), _BAND_ROWS)
    lows, highs = sources[firsts, 0], np.maximum.reduceat(sources[:, -1], firsts) + 1
    width, rows = (highs - lows).max(), np.arange(count)[:, None]
    places = rows * width + sources - lows[rows // _BAND_ROWS]
    shares = weights / weights.sum(axis=1, keepdims=True)
    dense = np.bincount(places.ravel(), shares.ravel(), count * width).reshape(count, width)
    # Channels lie side by side in a row, so each weight is repeated along a small diagonal.
    matrix = np.zeros((count * channels, width * channels), np.float32, order="F")
    for channel in range(channels):
        matrix[channel::channels, channel::channels] = dense
    edges = channels * np.stack([firsts, np.append(firsts[1:], count), lows, highs], axis=1)
    return [
        (slice(top, bottom), slice(low, high), matrix[top:bottom, : high - low].copy(order="F"))
        for top, bottom, low, high in edges.tolist()
    ]

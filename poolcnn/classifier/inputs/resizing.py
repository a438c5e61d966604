"""The working size, and how an image is fitted into it without cropping or distortion."""

import functools
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from ...checks import Shape

SHORTEST_DEFAULT, LONGEST_DEFAULT = 16, 64
MAX_SIDE = 1024

_BAND_ROWS = 64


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
    """Resize float32 (N, H, W, C) bilinearly, averaging over all pixels where it reduces."""
    count, height, width, channels = images.shape
    if (height, width) == shape:
        return images
    flat = images.reshape(count, height, -1)
    rows = np.concatenate([band @ flat[:, span] for span, band in _bands(height, shape[0])], axis=1)
    planes = rows.reshape(count, shape[0], width, channels).transpose(0, 1, 3, 2)
    flat = planes.reshape(count, -1, width)
    resized = np.dstack([flat[..., span] @ band.T for span, band in _bands(width, shape[1])])
    return resized.reshape(count, shape[0], channels, shape[1]).transpose(0, 1, 3, 2)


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


@functools.lru_cache(maxsize=64)
def _bands(old: int, new: int) -> list[tuple[slice, np.ndarray]]:
    """The filter's matrix (new, old), which is mostly zeros, as blocks and their columns."""
    step, bands = old / new, []
    for start in range(0, new, _BAND_ROWS):
        rows = np.arange(start, min(start + _BAND_ROWS, new))
        distance = (rows[:, None] + 0.5) * step - (np.arange(old) + 0.5)
        weights = np.maximum(1 - np.abs(distance) / max(step, 1), 0)
        weights /= weights.sum(axis=1, keepdims=True)
        used = np.flatnonzero(weights.any(axis=0))
        span = slice(used[0], used[-1] + 1)
        bands.append((span, weights[:, span].astype(np.float32)))
    return bands

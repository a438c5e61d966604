"""From images (N, H, W, C) to a map (C, H, W, N) that holds a window of each."""

from typing import Any

import jax
import numpy as np
from jax import Array, lax

from ..checks import Shape
from .operation import Operation, ShapeAndType
from .platforms import Target

# The first image and how many, of a run of images that is worked on at once.
Tile = tuple[Array, int]


def cut(images: Array, shape: Shape, corners: tuple[Array, Array] | None = None) -> Array:
    """Windows of this shape. `corners` has each one's top row and left column; None is (0, 0)."""
    return _cut(images, *(corners or ()), shape=shape, count=None)[0]


def cut_tile(images: Array, shape: Shape, tile: Tile) -> Array:
    """The upper left windows of a tile of images, without a copy of the tile."""
    return _cut(images, tile[0], shape=shape, count=tile[1])[0]


def swap(x: Array) -> Array:
    """From a map to images, or from images to a map."""
    return lax.transpose(x, (3, 1, 2, 0))


# The operands after the images are none, a tile's first image, or the corners.


def _result(images: Any, *_: Any, shape: Shape, count: int | None) -> list[ShapeAndType]:
    return [((images.shape[3], *shape, count or images.shape[0]), images.dtype)]


def _portable(images: Array, *starts: Array, shape: Shape, count: int | None) -> list[Array]:
    def window(image: Array, top: Array, left: Array) -> Array:
        start, size = (top, left, np.int32(0)), (*shape, image.shape[2])
        return lax.dynamic_slice(image, start, size, allow_negative_indices=False)

    if count:
        images = lax.dynamic_slice_in_dim(images, starts[0], count)
    elif starts:
        images = jax.vmap(window)(images, *starts)
    return [swap(images[:, : shape[0], : shape[1]])]


def _native(images: Array, *starts: Array, shape: Shape, count: int | None) -> list[Array]:
    from .native import transposition

    ((result, _),) = _result(images, shape=shape, count=count)
    if not transposition.is_needed(result):
        return _portable(images, *starts, shape=shape, count=count)
    _, height, width, channels = images.shape
    offsets = None
    if count:
        offsets = lax.broadcast(starts[0] * (height * width * channels), (count,))
    elif starts:
        offsets = (starts[0] * width + starts[1]) * channels
    return [transposition.cut(images, offsets, result)]


_cut = Operation("cut", _result, _portable, {Target.NATIVE: _native})

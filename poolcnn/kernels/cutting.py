"""From images (N, H, W, C) to a map (C, H, W, N) that holds a window of each."""

from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from ..checks import Shape
from .operation import Operation, ShapeAndType
from .platforms import Target


def cut(images: Array, shape: Shape, corners: tuple[Array, Array] | None = None) -> Array:
    """Windows of this shape. `corners` has each one's top row and left column; None is (0, 0)."""
    return _cut(images, *(corners or ()), shape=shape)[0]


def swap(x: Array) -> Array:
    """From a map to images, or from images to a map."""
    return lax.transpose(x, (3, 1, 2, 0))


def _result(images: Any, *_: Any, shape: Shape) -> list[ShapeAndType]:
    return [((images.shape[3], *shape, images.shape[0]), images.dtype)]


def _portable(images: Array, *corners: Array, shape: Shape) -> list[Array]:
    def window(image: Array, top: Array, left: Array) -> Array:
        start, size = (top, left, np.int32(0)), (*shape, image.shape[2])
        return lax.dynamic_slice(image, start, size, allow_negative_indices=False)

    return [
        swap(jax.vmap(window)(images, *corners) if corners else images[:, : shape[0], : shape[1]])
    ]


def _native(images: Array, *corners: Array, shape: Shape) -> list[Array]:
    from .native import transposition

    ((result, _),) = _result(images, shape=shape)
    if not transposition.is_needed(result):
        return _portable(images, *corners, shape=shape)
    offsets = (corners[0] * images.shape[2] + corners[1]) * images.shape[3] if corners else None
    return [transposition.cut(images, offsets, result)]


_cut = Operation("cut", _result, _portable, {Target.NATIVE: _native})


@_cut.has_derivative
def _(primals: Any, tangents: Any, *, mapped: int, shape: Shape) -> Any:
    # Training never differentiates the images, so JAX's own slices and their transposes will do.
    portable = partial(_portable, shape=shape)
    for _ in range(mapped):
        portable = jax.vmap(portable)
    return _cut(*primals, mapped=mapped, shape=shape), portable(tangents[0], *primals[1:])

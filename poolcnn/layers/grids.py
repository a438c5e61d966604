"""Sizes of maps, and which of their positions are needed."""

from typing import NamedTuple

import numpy as np
from jax import Array, lax

from ..checks import Shape


def pooled_shape(shape: Shape, size: int) -> Shape:
    """The size of a map after pooling or subsampling."""
    return -(-shape[0] // size), -(-shape[1] // size)


def shape_of(x: Array | np.ndarray) -> Shape:
    """The height and width of images or of a map."""
    return x.shape[1], x.shape[2]


class Grid(NamedTuple):
    """Some positions of a map: `shape` rows and columns from the first on, `spacing` apart."""

    shape: Shape
    spacing: int = 1

    def extent(self, window: int, limit: Shape) -> Shape:
        """How much of a map of size `limit` is covered by a window at each position."""
        rows, columns = ((count - 1) * self.spacing + window for count in self.shape)
        return min(rows, limit[0]), min(columns, limit[1])

    def take(self, x: Array) -> Array:
        """These positions of images or of a map."""
        rows, columns = self.extent(1, shape_of(x))
        if (rows, columns) == self.shape == shape_of(x):
            return x
        limits, steps = (x.shape[0], rows, columns, x.shape[3]), (1, self.spacing, self.spacing, 1)
        return lax.slice(x, (0, 0, 0, 0), limits, steps)

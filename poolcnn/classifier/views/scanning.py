"""The score of every window, for images of mixed sizes.

A compiled program takes one size of image. So each image is cut into tiles of one size, which
overlap so that every window lies wholly inside one of them, and their scores are put together.
"""

from collections.abc import Iterable, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from ...checks import Shape
from ...networks.network import Network

USUAL_TILE = (16, 16)  # rows and columns of windows
LONGEST_TILE = 64


class Grid(NamedTuple):
    """Square windows of `side` pixels, `stride` apart."""

    side: int
    stride: int

    @property
    def margin(self) -> int:
        """The pixels that neighbouring windows share on each side of their own square."""
        return (self.side - self.stride) // 2

    def counts(self, shape: Sequence[int]) -> Shape:
        """The rows and columns of the windows that lie wholly inside an image."""
        return (shape[0] - self.side) // self.stride + 1, (shape[1] - self.side) // self.stride + 1

    def pixels(self, count: int) -> int:
        """The length that a row of this many windows covers."""
        return (count - 1) * self.stride + self.side

    def tile_for(self, shapes: Iterable[Sequence[int]]) -> Shape:
        """The rows and columns of windows in the tile that wastes least on these images."""
        choices = np.arange(1, LONGEST_TILE + 1)
        counts = np.array([self.counts(shape) for shape in shapes])[:, :, None]
        # One window more stands for what a tile costs by itself.
        cost = (-(-counts // choices)).sum(axis=0) * [
            self.pixels(each + 1) for each in choices.tolist()
        ]
        rows, columns = choices[cost.argmin(axis=1)].tolist()
        return rows, columns


PATCHES = Grid(1, 1)  # in a backbone's features, every position is a window


def scan(net: Network, image: np.ndarray, grid: Grid, tile: Shape = USUAL_TILE) -> np.ndarray:
    """The scores of the windows of an image (H, W, C): (rows, columns, outputs).

    Tiles go through the network singly. That was twice as fast as batches, which leave the cache.
    """
    scores = np.empty((*grid.counts(image.shape), prod(net.output_weights.shape[1:])), np.float32)
    height, width = map(grid.pixels, tile)
    for top, left in product(*(range(0, scores.shape[axis], tile[axis]) for axis in (0, 1))):
        piece = image[top * grid.stride :, left * grid.stride :][:height, :width]
        filled = np.zeros((1, height, width, image.shape[2]), np.float32)
        filled[0, : piece.shape[0], : piece.shape[1]] = piece
        own = scores[top:, left:][: tile[0], : tile[1]]
        own[:] = np.atleast_3d(np.asarray(net.score_map(filled))[0])[: own.shape[0], : own.shape[1]]
    return scores

"""The score of every window, for images of mixed sizes.

A compiled program takes one size of image. So each image is cut into tiles of one size, which
overlap so that every window lies wholly inside one of them, and their scores are put together.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from math import isqrt, prod
from typing import Any, NamedTuple

import jax
import numpy as np

from ...checks import Shape
from ...networks.network import Network
from ...threads import in_threads, thread_count

USUAL_TILE = (16, 16)  # rows and columns of windows
LONGEST_TILE = 64
MOST_THREADS = 8  # each holds an image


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


def scan(
    networks: Sequence[Network], image: np.ndarray, grid: Grid, tile: Shape = USUAL_TILE
) -> list[np.ndarray]:
    """Each network's scores for the windows of an image (H, W, C): (rows, columns, outputs).

    Tiles go through a network singly. That was twice as fast as batches, which leave the cache.
    """
    counts, outputs = grid.counts(image.shape), prod(networks[0].output_weights.shape[1:])
    scores = np.empty((len(networks), *counts, outputs), np.float32)
    height, width = map(grid.pixels, tile)
    for top, left in product(*(range(0, counts[axis], tile[axis]) for axis in (0, 1))):
        piece = image[top * grid.stride :, left * grid.stride :][:height, :width]
        filled = np.zeros((1, height, width, image.shape[2]), image.dtype)
        filled[0, : piece.shape[0], : piece.shape[1]] = piece
        for net, own in zip(networks, scores[:, top:, left:][:, : tile[0], : tile[1]], strict=True):
            own[:] = np.atleast_3d(np.asarray(net.score_map(filled))[0])[: len(own), : own.shape[1]]
    return list(scores)


def scan_images(
    networks: Sequence[Network], images: Sequence[np.ndarray], grid: Grid
) -> list[list[np.ndarray]]:
    """`scan` for each image. Images of the size of training get the tile that suits that size."""
    networks = jax.device_put(networks)

    def scan_one(image: np.ndarray) -> list[np.ndarray]:
        is_usual = grid.counts(image.shape) == networks[0].bounds
        return scan(networks, image, grid, grid.tile_for([image.shape]) if is_usual else USUAL_TILE)

    return map_images(scan_one, images)


def tiled_shape(grid: Grid, area: int) -> Shape:
    """What a square of this area amounts to in tiles, which overlap."""
    windows = USUAL_TILE[0]
    side = -(-isqrt(area) // (windows * grid.stride)) * grid.pixels(windows)
    return side, side


def map_images(function: Callable[[Any], Any], images: Sequence[Any]) -> list[Any]:
    """Work on several large images at once, each on one core."""
    if len(images) == 1:
        return [function(images[0])]
    from threadpoolctl import threadpool_limits  # small images should not pay for its import

    # BLAS's own threads spin after each resizing, which took a fifth of the time.
    with threadpool_limits(1, "blas"):
        return in_threads(function, images, thread_count(MOST_THREADS))

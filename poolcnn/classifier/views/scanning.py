"""The score of every window, for images of mixed sizes.

A compiled program takes one size of image. So each image is cut into tiles of one size, which
overlap so that every window lies wholly inside one of them, and their scores are put together.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product
from math import isqrt
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ...checks import Shape
from ...kernels.cutting import swap
from ...kernels.platforms import quick_jit
from ...layers.output import scores
from ...networks.forward import run_layers
from ...networks.network import Network, on_device, with_channels
from ...threads import in_threads, thread_count

# A tile's sides count windows. Images of mixed sizes choose among a few, so they share programs.
ANY_SIDE, COMMON_SIDES = range(1, 65), (12, 20, 32, 48)
AT_ONCE = 4  # networks in one program; each more takes time to compile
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

    def tile_for(self, shapes: Iterable[Sequence[int]], sides: Sequence[int] = ANY_SIDE) -> Shape:
        """The rows and columns of windows in the tile that wastes least on these images."""
        choices = np.array(sides)
        counts = np.array([self.counts(shape) for shape in shapes])[:, :, None]
        # One window more stands for what a tile costs by itself.
        cost = (-(-counts // choices)).sum(axis=0) * (choices * self.stride + self.side)
        rows, columns = choices[cost.argmin(axis=1)].tolist()
        return rows, columns


PATCHES = Grid(1, 1)  # in a backbone's features, every position is a window


def scan(
    networks: Sequence[Network], image: np.ndarray, grid: Grid, tile: Shape | None = None
) -> list[np.ndarray]:
    """Each network's scores for the windows of an image (H, W, C): (rows, columns, outputs).

    Tiles go through a network singly. That was twice as fast as batches, which leave the cache.
    """
    counts, tile = grid.counts(image.shape), tile or grid.tile_for([image.shape], COMMON_SIDES)
    height, width = map(grid.pixels, tile)
    corners = list(product(*(range(0, counts[axis], tile[axis]) for axis in (0, 1))))

    def started(top: int, left: int) -> list[Array]:
        piece = image[top * grid.stride :, left * grid.stride :][:height, :width]
        filled = np.zeros((1, height, width, image.shape[2]), image.dtype)
        filled[0, : piece.shape[0], : piece.shape[1]] = piece
        return window_scores(networks, filled, tile)

    # All tiles are under way before the first is read, so the device never waits for us.
    tiles = [started(*corner) for corner in corners]
    maps = np.empty((len(networks), *np.add(corners[-1], tile), tiles[0][0].shape[4]), np.float32)
    for (top, left), groups in zip(corners, tiles, strict=True):
        maps[:, top : top + tile[0], left : left + tile[1]] = np.concatenate(groups)[:, 0]
    return list(maps[:, : counts[0], : counts[1]])


def scan_images(
    networks: Sequence[Network], images: Sequence[np.ndarray], grid: Grid
) -> list[list[np.ndarray]]:
    """`scan` for each image. Images of the size of training get the tile that suits that size."""
    networks = [on_device(net) for net in networks]

    def scan_one(image: np.ndarray) -> list[np.ndarray]:
        is_usual = grid.counts(image.shape) == networks[0].bounds
        return scan(networks, image, grid, grid.tile_for([image.shape]) if is_usual else None)

    return map_images(scan_one, images)


def window_scores(networks: Sequence[Network], images: np.ndarray, counts: Shape) -> list[Array]:
    """Start to score the leading windows of images.

    Returns:
        For a few networks at a time, (networks, N, rows, columns, outputs).
    """
    groups = (networks[first : first + AT_ONCE] for first in range(0, len(networks), AT_ONCE))
    return [_group_scores(list(group), images, counts) for group in groups]


@partial(quick_jit, static_argnums=2)
def _group_scores(networks: list[Network], images: Array, counts: Shape) -> Array:
    return jnp.stack([tile_scores(net, images, counts) for net in networks])


@partial(jax.jit, static_argnums=2)  # networks of one architecture are traced once
def tile_scores(net: Network, images: Array, counts: Shape) -> Array:
    """One network's scores for the leading windows of images, (N, rows, columns, outputs)."""
    last_map = run_layers(net.layers, with_channels(net, images), counts)
    return swap(scores(last_map, net.output_weights))


def tiled_shape(grid: Grid, area: int) -> Shape:
    """What a square of this area amounts to in tiles of a middling size, which overlap."""
    windows = 16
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

"""Applies a network to many images in bounded memory.

Inside a compiled program, images go through the network a *tile* at a time, so that the maps stay
in the cache. Outside, they are handed to programs in *chunks* of a fixed size, so that a new
number of images needs no new program.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..checks import Shape
from ..kernels.cutting import Tile
from ..kernels.operation import Operation, ShapeAndType
from ..kernels.platforms import Target, on_cpu
from ..layers.base import Layer
from ..layers.grids import shape_of
from ..layers.output import scores
from ..threads import in_threads, thread_count
from .forward import largest_map, receptive_field, run_layers
from .staging import ALIGNMENT, aligned_array, is_aligned

# How many numbers the largest map may hold: of a tile on a CPU, of a chunk there, and at all.
TILE_VALUES, CHUNK_VALUES, MOST_VALUES = 2**16, 2**21, 2**25
# Tiny images would otherwise make tiles and chunks so long that a few images wait for the rest.
LARGEST_CPU_TILE, MOST_IMAGES = 64, 1024
# Narrow or small maps fill a CPU's vectors only with this many images side by side.
SIDE_BY_SIDE, NARROW, SMALL_MAP = 16, 8, 2**15
# A strip has about this many numbers in its largest map. Neighbouring strips share the rows of one
# receptive field, so each is at least this many fields high.
STRIP_VALUES, STRIP_FIELDS = 2**21, 8


def in_tiles(
    head: Callable[..., Array],
    layers: Sequence[Layer],
    weights: Array,
    images: Array,
    bounds: Shape,
    result: ShapeAndType,
    count: Array | None = None,
) -> Array:
    """`head(scores within the bounds)`, which gives one `result` for each image.

    It has no derivative. The tiles are chosen when the program is lowered, because a batch that is
    spread over devices, or whose size is symbolic, has to stay whole. Tiles that hold none of the
    first `count` images are skipped.
    """
    leaves, structure = jax.tree.flatten((layers, weights, count))
    return _tiled(images, *leaves, head=head, structure=structure, bounds=bounds, result=result)[0]


def is_on_devices(images: Any) -> bool:
    """Whether images lie on an accelerator or on several devices, and so should stay there."""
    return isinstance(images, jax.Array) and (not on_cpu() or len(images.devices()) > 1)


def in_chunks(program: Callable[..., Array], net: Any, images: np.ndarray, size: int) -> Array:
    """The results of `program(net, chunk, count)` for any number of images."""
    if size == len(images):
        return program(net, images, size).block_until_ready()  # before the caller changes them
    # Chunks that begin at an aligned image need no copy.
    heads = range(min(size, ALIGNMENT) if len(images) > 2 * size else 0)
    first = next((index for index in heads if is_aligned(images[index:])), 0)
    parts = np.split(images, range(first or size, len(images), size))

    def run(share: Sequence[np.ndarray]) -> list[np.ndarray]:
        results = []
        with aligned_array((size, *images.shape[1:]), images.dtype) as staged:
            for part in share:
                count = len(part)
                if count < size or (size > 1 and not is_aligned(part)):
                    staged[:count], part = part, staged
                    # The rest of the last tile is computed too, and should hold no old NaN.
                    staged[count : count + max(count, LARGEST_CPU_TILE)] = 0
                results.append(np.asarray(program(net, part, count))[:count])
        return results

    # Starting a thread takes as long as a chunk may, so each gets at least two.
    threads = thread_count(len(images) // (2 * size)) if on_cpu() else 1
    shares = in_threads(run, [parts[first::threads] for first in range(threads)])
    results = [shares[index % threads][index // threads] for index in range(len(parts))]
    return jax.device_put(np.concatenate(results))


def chunk_size(layers: Sequence[Layer], image_shape: Shape, count: int) -> int:
    """How many of these images one program should take."""
    values, enough = prod(largest_map(layers, image_shape)), _power_of_two(2 * count - 1)
    if not on_cpu():
        return min(_largest_tile(layers, image_shape), enough)
    size = max(
        min(_power_of_two(CHUNK_VALUES // values), MOST_IMAGES), _cpu_tile(layers, image_shape)
    )
    # With large maps, filling up a chunk would cost more than another program.
    return min(size, enough) if values > SMALL_MAP else size


def _power_of_two(limit: int) -> int:
    """The largest that is at most `limit`, or 1."""
    return 1 << max(limit, 1).bit_length() - 1


def _cpu_tile(layers: Sequence[Layer], image_shape: Shape) -> int:
    pixels, channels = largest_map(layers, image_shape)
    values = pixels * channels
    fewest = SIDE_BY_SIDE if channels < NARROW or values <= SMALL_MAP else 1
    return _power_of_two(
        min(max(TILE_VALUES // values, fewest), MOST_VALUES // values, LARGEST_CPU_TILE)
    )


def _largest_tile(layers: Sequence[Layer], image_shape: Shape) -> int:
    return _power_of_two(MOST_VALUES // prod(largest_map(layers, image_shape)))


def _apply(
    tile_size: Callable[[Sequence[Layer], Shape], int] | None,
    images: Array,
    *leaves: Array,
    head: Callable[..., Array],
    structure: Any,
    bounds: Shape,
    result: ShapeAndType,
) -> list[Array]:
    layers, weights, count = jax.tree.unflatten(structure, leaves)
    size = tile_size(layers, shape_of(images)) if tile_size else None
    scores_of = partial(_in_strips if tile_size is _cpu_tile else _scores, layers, weights, bounds)
    if size is None or len(images) < 2 * size:
        return [head(scores_of(images))]

    def body(index: Array, results: Array) -> Array:
        # A last tile that would run past the end is moved back, and repeats some images.
        first = jnp.minimum(index * size, len(images) - size).astype(np.int32)
        if size == 1:
            values = head(scores_of(lax.dynamic_slice_in_dim(images, first, 1)))
        else:
            values = head(_scores(layers, weights, bounds, images, (first, size)))
        return lax.dynamic_update_slice_in_dim(
            results, values, first, 0, allow_negative_indices=False
        )

    empty = jnp.zeros((len(images), *result[0]), result[1])
    tiles = ((len(images) if count is None else count) + size - 1) // size
    return [lax.fori_loop(0, tiles, body, empty)]


def _scores(
    layers: Sequence[Layer], weights: Array, bounds: Shape, images: Array, tile: Tile | None = None
) -> Array:
    return scores(run_layers(layers, images, bounds, tile=tile), weights)


def _in_strips(layers: Sequence[Layer], weights: Array, bounds: Shape, images: Array) -> Array:
    """`_scores`, with a large image going through all layers a strip of rows at a time."""
    (height, _), (side, stride) = shape_of(images), receptive_field(layers)
    values = len(images) * prod(largest_map(layers, shape_of(images)))
    rows = max(height * STRIP_VALUES // values, STRIP_FIELDS * side, stride) // stride
    # Only the last strip may reach the border, where each layer pads its own map.
    count = (min(bounds[0], (height - side) // stride + 1) - 1) // rows
    if count < 2:
        return _scores(layers, weights, bounds, images)

    def strip(top: Array) -> Array:
        pixels = lax.dynamic_slice_in_dim(images, top, (rows - 1) * stride + side, axis=1)
        return _scores(layers, weights, (rows, bounds[1]), pixels)

    strips, done = lax.map(strip, np.arange(count, dtype=np.int32) * rows * stride), count * rows
    last = _scores(layers, weights, (bounds[0] - done, bounds[1]), images[:, done * stride :])
    return jnp.concatenate([lax.collapse(strips.swapaxes(0, 1), 1, 3), last], axis=1)


_tiled = Operation(
    "tiled",
    lambda images, *_, result, **__: [((images.shape[0], *result[0]), result[1])],
    partial(_apply, None),
    {
        Target.NATIVE: partial(_apply, _cpu_tile),
        Target.GPU: partial(_apply, _largest_tile),
        Target.DEVICE: partial(_apply, _largest_tile),
    },
)

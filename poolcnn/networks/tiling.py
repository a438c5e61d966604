"""Applies a network to many images in bounded memory.

Inside a compiled program, images go through the network a *tile* at a time, so that the maps stay
in the cache. Outside, they are handed to programs in *chunks* of a few fixed sizes, so that a new
number of images needs no new program.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..checks import Shape
from ..kernels.operation import Operation, ShapeAndType
from ..kernels.platforms import Target, on_cpu
from ..layers.grids import shape_of
from ..layers.kinds import Layer
from ..threads import in_threads
from .forward import largest_map

# How many numbers the largest map may hold: of a tile on a CPU, of a chunk there, and at all.
TILE_VALUES, CHUNK_VALUES, MOST_VALUES = 2**16, 2**19, 2**25
# Narrow or small maps fill a CPU's vectors only with this many images side by side.
SIDE_BY_SIDE, SMALL_MAP = 16, 2**15
PARTS_A_SHARE, MOST_SHARES = 2, 16


def in_tiles(
    function: Callable[..., Array],
    layers: Sequence[Layer],
    weights: Array,
    images: Array,
    settings: tuple,
    result: ShapeAndType,
) -> Array:
    """`function(layers, weights, images, *settings)`, which gives one `result` for each image.

    It has no derivative. The tiles are chosen when the program is lowered, because a batch that is
    spread over devices, or whose size is symbolic, has to stay whole.
    """
    leaves, structure = jax.tree.flatten((layers, weights))
    keywords = {"function": function, "structure": structure, "settings": settings}
    return _tiled(images, *leaves, result=result, **keywords)[0]


def in_chunks(program: Callable[[Any, Any], Array], net: Any, images: Any) -> Array:
    """`program(net, images)` for any number of images, as NumPy or JAX arrays."""
    if isinstance(images, jax.Array) and (not on_cpu() or len(images.devices()) > 1):
        return program(net, images)  # they stay where they are
    images = np.asarray(images)
    parts = _parts(net.layers, shape_of(images), len(images))
    if len(parts) > 1:
        net = jax.device_put(net)

    def run(share: list[tuple[slice, int]]) -> list[np.ndarray]:
        staged, results = _aligned_zeros((share[0][1], *images.shape[1:]), images.dtype), []
        for part, size in share:
            count = len(images[part])
            staged[:count] = images[part]
            results.append(np.asarray(program(net, staged[:size]))[:count])
        return results

    # Threads would cost more than they save on a few parts, and an accelerator needs none.
    count = max(min(len(parts) // PARTS_A_SHARE, MOST_SHARES), 1) if on_cpu() else 1
    shares = [parts[len(parts) * i // count : len(parts) * (i + 1) // count] for i in range(count)]
    return jax.device_put(np.concatenate(list(chain(*in_threads(run, shares)))))


def _parts(layers: Sequence[Layer], image_shape: Shape, count: int) -> list[tuple[slice, int]]:
    """Slices of the images, from the longest down, each with the size that it is filled up to."""
    values = prod(largest_map(layers, image_shape))
    tile = (_cpu_tile if on_cpu() else _largest_tile)(layers, image_shape)
    chunk = max(_power_of_two(CHUNK_VALUES // values), tile)
    whole = count - count % chunk
    parts = [(slice(start, start + chunk), chunk) for start in range(0, whole, chunk)]
    for start in range(whole, max(count, 1), tile):
        # Filling up to a whole tile saves a program, but only small maps make that cheap.
        is_cheap = values <= SMALL_MAP and on_cpu()
        size = tile if is_cheap else _power_of_two(2 * min(count - start, tile) - 1)
        parts.append((slice(start, start + size), size))
    return parts


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An array that JAX reads in place. For any other it allocates and fills a copy in each call."""
    size = prod(shape) * dtype.itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def _power_of_two(limit: int) -> int:
    """The largest that is at most `limit`, or 1."""
    return 1 << max(limit, 1).bit_length() - 1


def _cpu_tile(layers: Sequence[Layer], image_shape: Shape) -> int:
    pixels, channels = largest_map(layers, image_shape)
    values = pixels * channels
    fewest = SIDE_BY_SIDE if channels < SIDE_BY_SIDE or values <= SMALL_MAP else 1
    return _power_of_two(min(max(TILE_VALUES // values, fewest), MOST_VALUES // values, 64))


def _largest_tile(layers: Sequence[Layer], image_shape: Shape) -> int:
    return _power_of_two(MOST_VALUES // prod(largest_map(layers, image_shape)))


def _apply(
    tile_size: Callable[[Sequence[Layer], Shape], int] | None,
    images: Array,
    *leaves: Array,
    function: Callable[..., Array],
    structure: Any,
    settings: tuple,
    result: ShapeAndType,
) -> list[Array]:
    layers, weights = jax.tree.unflatten(structure, leaves)
    size = tile_size(layers, shape_of(images)) if tile_size else None
    if size is None or len(images) < 2 * size:
        return [function(layers, weights, images, *settings)]

    def body(index: Array, results: Array) -> Array:
        # A last tile that would run past the end is moved back, and repeats some images.
        at: dict[str, Any] = {
            "start_index": index * size,
            "axis": 0,
            "allow_negative_indices": False,
        }
        tile = lax.dynamic_slice_in_dim(images, slice_size=size, **at)
        return lax.dynamic_update_slice_in_dim(
            results, function(layers, weights, tile, *settings), **at
        )

    empty = jnp.zeros((len(images), *result[0]), result[1])
    return [lax.fori_loop(0, -(-len(images) // size), body, empty)]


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

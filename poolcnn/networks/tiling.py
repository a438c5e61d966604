"""Applies a network to many images in bounded memory.

Inside a compiled program, images go through the network a *tile* at a time, so that the maps stay
in the cache. Outside, they are handed to programs in *chunks* of a few fixed sizes, so that a new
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
from ..kernels.operation import Operation, ShapeAndType
from ..kernels.platforms import Target, on_cpu
from ..layers.grids import shape_of
from ..layers.kinds import Layer
from ..threads import in_threads
from .forward import largest_map

# How many numbers the largest map may hold: of a tile on a CPU, of a chunk there, and at all.
TILE_VALUES, CHUNK_VALUES, MOST_VALUES = 2**16, 2**20, 2**25
# Narrow or small maps fill a CPU's vectors only with this many images side by side.
SIDE_BY_SIDE, SMALL_MAP = 16, 2**15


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
    images, values = np.asarray(images), prod(largest_map(net.layers, shape_of(images)))
    if on_cpu():
        tile = _cpu_tile(net.layers, shape_of(images))
        chunk = max(_power_of_two(CHUNK_VALUES // values), tile)
    else:
        tile = chunk = _power_of_two(MOST_VALUES // values)

    def run(part: np.ndarray) -> Array:
        # A last part is filled up: to a tile where that is cheap, or else to a power of two.
        is_cheap = values <= SMALL_MAP and on_cpu()
        size = max(_power_of_two(2 * len(part) - 1), tile if is_cheap else 1)
        if len(part) < size:
            part = np.concatenate([part, np.zeros((size - len(part), *part.shape[1:]), part.dtype)])
        return program(net, part)

    whole = len(images) - len(images) % chunk
    parts = np.split(
        images, [*range(chunk, whole, chunk), *range(whole or tile, len(images), tile)]
    )
    if len(parts) > 1:
        net = jax.device_put(net)
    if whole > chunk and on_cpu():
        results: list[Any] = in_threads(lambda part: np.asarray(run(part)), parts)
    else:
        results = [run(part) for part in parts]
    if len(results) == 1 and len(results[0]) == len(images):
        return results[0]
    return jax.device_put(np.concatenate(results)[: len(images)])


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

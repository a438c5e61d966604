"""The global maximum, computed so that its derivative is cheap.

That derivative lives in the receptive field of the position that wins the maximum. So the winners
are found without derivatives, their fields are cut out, and only those are differentiated. The
result is the same, for a fraction of the work.
"""

from collections.abc import Sequence
from math import prod

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..checks import Shape
from ..kernels.cutting import cut
from ..kernels.pooling import window_winners
from ..layers.base import Layer, non_negative_inputs
from ..layers.grids import Grid, shape_of
from ..layers.kinds import Filter
from ..layers.output import scores
from .forward import map_shapes, needed_grids, receptive_field, run_on_map
from .tiling import in_tiles

# The second forward pass pays if it is at most this share of the work of the first, where storing
# an entry counts as this many multiplications. On 13 of the paper's networks it broke even there.
LARGEST_SHARE, ENTRY_WORK = 0.55, 12


def fields_are_cheaper(layers: Sequence[Layer], image_shape: Shape, bounds: Shape) -> bool:
    """Whether `scores_at_winners` applies, and is quicker to differentiate than the whole map."""
    # A field that crosses the border holds zeros there, which must not change any layer's result.
    for layer, non_negative in zip(layers, non_negative_inputs(layers), strict=True):
        if layer.ignores_zeros != "always" and not (layer.ignores_zeros and non_negative):
            return False

    def work(shape: Shape) -> int:
        grids = needed_grids(layers, image_shape, shape)[1:]
        return sum(
            prod(grid.shape) * (layer.kernel.size + ENTRY_WORK * len(layer.bias))
            for layer, grid in zip(layers, grids, strict=True)
            if isinstance(layer, Filter)
        )

    return 0 < work((1, 1)) <= LARGEST_SHARE * work(bounds)


def scores_at_winners(
    layers: Sequence[Layer], weights: Array, images: Array, bounds: Shape
) -> Array:
    """The largest score of each image (N, H, W, C) within the bounds, for one output."""
    constants = lax.stop_gradient((layers, weights, images))
    places = in_tiles(_winning_places, *constants, bounds, ((), np.int32))
    row, column = lax.div(places, np.int32(bounds[1])), lax.rem(places, np.int32(bounds[1]))
    shapes = map_shapes(layers, shape_of(images))
    grids = needed_grids(layers, shapes[0], (1, 1))
    # How far apart the fields of neighbouring scores lie, in the image and in each map.
    steps = [receptive_field(layers[index:])[1] for index in range(len(grids))]

    # A field can cross the border. What lies beyond has to be zero, in the image and in each map.
    overhangs = [_overhang(bounds, *each) for each in zip(steps, grids, shapes, strict=True)]
    padded = jnp.pad(images, [(0, 0), *((0, more) for more in overhangs[0]), (0, 0)])
    masks = {
        index - 1: _inside((row * steps[index], column * steps[index]), grids[index], shapes[index])
        for index, layer in enumerate(layers, 1)
        if layer.output_sign != "kept" and any(overhangs[index])
    }
    fields = cut(padded, grids[0].extent(1, shapes[0]), (row * steps[0], column * steps[0]))
    return scores(run_on_map(layers, grids[0].take(fields), grids, masks=masks), weights).ravel()


def _winning_places(scores: Array) -> Array:
    return window_winners(scores, shape_of(scores)).ravel()


def _overhang(bounds: Shape, step: int, field: Grid, shape: Shape) -> list[int]:
    """How many rows and columns of the last score's field lie beyond a map."""
    ends = np.subtract(bounds, 1) * step + field.extent(1, shape)
    return np.maximum(ends - shape, 0).tolist()


def _inside(corners: tuple[Array, Array], field: Grid, shape: Shape) -> Array:
    """Which positions of each image's field lie inside a map, as (1, rows, columns, N)."""
    rows, columns = (
        field.spacing * np.arange(count, dtype=np.int32)[:, None] + corner[None] < size
        for count, corner, size in zip(field.shape, corners, shape, strict=True)
    )
    return jnp.logical_and(rows[None, :, None], columns[None, None])

"""A network's output, with a cheap derivative.

The derivative of a global maximum lives in the receptive field of the position that wins it. So
the winners are found without derivatives, their fields are cut out, and only those are
differentiated. The result is the same, for a fraction of the work.
"""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..checks import Shape
from ..kernels.cutting import cut
from ..kernels.pointwise import gate
from ..kernels.pooling import window_winners
from ..layers.grids import shape_of
from ..layers.kinds import Conv, Layer, Subsample
from ..layers.output import REDUCTIONS, Reduction, reduced_scores, scores
from .forward import map_shapes, needed_grids, receptive_field, run_layers
from .tiling import in_tiles

# The second forward pass pays if it is at most this share of the work of the first, where storing
# an entry counts as this many multiplications. On 13 of the paper's networks it broke even there.
LARGEST_SHARE, ENTRY_WORK = 0.55, 12

Layers = Sequence[Layer]

_HEADS = {name: partial(reduced_scores, reduction=name) for name in REDUCTIONS}


@partial(jax.custom_jvp, nondiff_argnums=(3, 4))
def outputs(
    layers: Layers, weights: Array, images: Array, bounds: Shape, reduction: Reduction
) -> Array:
    """The output for images (N, H, W, C): (N,), or (N, classes)."""
    return first_outputs(layers, weights, images, bounds, reduction, None)


def first_outputs(
    layers: Layers,
    weights: Any,
    images: Array,
    bounds: Shape,
    reduction: Reduction,
    count: Array | None,
) -> Array:
    """The same without a derivative. The outputs after the first `count` may be left at zero."""
    result = weights.shape[1:], images.dtype
    return in_tiles(_HEADS[reduction], layers, weights, images, bounds, result, count)


@outputs.defjvp
def _outputs_jvp(
    bounds: Shape, reduction: Reduction, primals: tuple, tangents: tuple
) -> tuple[Array, Array]:
    layers, weights, images = primals
    shape, has_one_winner = shape_of(images), reduction == "max" and weights.ndim == 1
    if has_one_winner and _winners_are_cheaper(layers, shape, bounds):
        return jax.jvp(partial(_at_winners, bounds=bounds), primals, tangents)
    return jax.jvp(partial(_everywhere, bounds=bounds, reduction=reduction), primals, tangents)


def _everywhere(
    layers: Layers, weights: Array, images: Array, bounds: Shape, reduction: Reduction
) -> Array:
    return reduced_scores(run_layers(layers, images, bounds), weights, reduction)


def _winners(x: Array, weights: Array) -> Array:
    return window_winners(scores(x, weights), shape_of(x)).ravel()


def _at_winners(layers: Layers, weights: Array, images: Array, bounds: Shape) -> Array:
    constants = lax.stop_gradient((layers, weights, images))
    winners = in_tiles(_winners, *constants, bounds, ((), np.int32))
    places = lax.div(winners, np.int32(bounds[1])), lax.rem(winners, np.int32(bounds[1]))
    shapes, (_, stride) = map_shapes(layers, shape_of(images)), receptive_field(layers)
    grids = needed_grids(layers, shapes[0], (1, 1))

    # A field can cross the border. What lies beyond has to be zero, in the image and in each map.
    def overhang(index: int, step: int) -> Shape:
        extent = grids[index].extent(1, shapes[index])
        rows, columns = np.maximum(np.subtract(bounds, 1) * step + extent - shapes[index], 0)
        return int(rows), int(columns)

    padded = jnp.pad(images, [(0, 0), *((0, more) for more in overhang(0, stride)), (0, 0)])
    x = cut(padded, grids[0].extent(1, shapes[0]), (places[0] * stride, places[1] * stride))
    x = grids[0].take(x)
    for index, layer in enumerate(layers, 1):
        x, stride = layer.forward(x, grids[index - 1], grids[index]), stride // layer.stride
        if isinstance(layer, Conv) and any(overhang(index, stride)):
            rows, columns = (
                grids[index].spacing * np.arange(count, dtype=np.int32)[:, None]
                + place[None] * stride
                < size
                for count, place, size in zip(shape_of(x), places, shapes[index], strict=True)
            )
            is_inside = (rows[None, :, None] & columns[None, None]).astype(x.dtype)
            (x,) = gate(is_inside, x, shape=x.shape)
    return scores(x, weights).ravel()


def _winners_are_cheaper(layers: Layers, image_shape: Shape, bounds: Shape) -> bool:
    first = next((layer for layer in layers if not isinstance(layer, Subsample)), None)
    if not isinstance(first, Conv):  # beyond the border, a zero could win a first pooling
        return False

    def work(shape: Shape) -> int:
        grids = needed_grids(layers, image_shape, shape)[1:]
        return sum(
            prod(grid.shape) * (layer.kernel.size + ENTRY_WORK * len(layer.bias))
            for layer, grid in zip(layers, grids, strict=True)
            if isinstance(layer, Conv)
        )

    return work((1, 1)) <= LARGEST_SHARE * work(bounds)

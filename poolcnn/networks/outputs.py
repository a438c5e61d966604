"""A network's output, with a cheap derivative.

The derivative of a global maximum lives in the receptive field of the position that wins it. So
the winners are found without derivatives, their fields are cut out, and only those are
differentiated. The result is the same, for a fraction of the work.
"""

from collections.abc import Sequence
from functools import partial
from math import prod

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..checks import Shape
from ..kernels.cutting import cut
from ..kernels.pooling import window_entries, window_winners
from ..layers.grids import shape_of
from ..layers.kinds import Layer
from ..layers.output import Reduction, reduced_scores, scores
from .forward import needed_grids, receptive_field, run_layers, run_on_map
from .tiling import in_tiles

# A second forward pass pays only if the field is at most this share of the image.
LARGEST_SHARE = 0.45

Layers = Sequence[Layer]


@partial(jax.custom_jvp, nondiff_argnums=(3, 4))
def outputs(
    layers: Layers, weights: Array, images: Array, bounds: Shape, reduction: Reduction
) -> Array:
    """The output for images (N, H, W, C): (N,), or (N, classes)."""
    result = weights.shape[1:], images.dtype
    return in_tiles(_everywhere, layers, weights, images, (bounds, reduction), result)


@outputs.defjvp
def _outputs_jvp(
    bounds: Shape, reduction: Reduction, primals: tuple, tangents: tuple
) -> tuple[Array, Array]:
    layers, weights, images = primals
    shape, has_one_winner = shape_of(images), reduction == "max" and weights.ndim == 1
    if has_one_winner and prod(_field_shape(layers, shape)) <= LARGEST_SHARE * prod(shape):
        return jax.jvp(partial(_at_winners, bounds=bounds), primals, tangents)
    return jax.jvp(partial(_everywhere, bounds=bounds, reduction=reduction), primals, tangents)


def _everywhere(
    layers: Layers, weights: Array, images: Array, bounds: Shape, reduction: Reduction
) -> Array:
    return reduced_scores(run_layers(layers, images, bounds), weights, reduction)


def _winners(layers: Layers, weights: Array, images: Array, bounds: Shape) -> Array:
    return window_winners(scores(run_layers(layers, images, bounds), weights), bounds).ravel()


def _at_winners(layers: Layers, weights: Array, images: Array, bounds: Shape) -> Array:
    image_shape, (_, stride) = shape_of(images), receptive_field(layers)
    winners = in_tiles(
        _winners, *lax.stop_gradient((layers, weights, images)), (bounds,), ((), np.int32)
    )
    row, column = lax.div(winners, np.int32(bounds[1])), lax.rem(winners, np.int32(bounds[1]))

    # A field that would cross the border is moved back, and its winner is then not its first score.
    field = _field_shape(layers, image_shape)
    last_top, last_left = (
        (size - side) // stride for size, side in zip(image_shape, field, strict=True)
    )
    top, left = jnp.minimum(row, last_top), jnp.minimum(column, last_left)
    shape = max(bounds[0] - last_top, 1), max(bounds[1] - last_left, 1)

    grids = needed_grids(layers, field, shape)
    fields = cut(images, grids[0].extent(1, field), (top * stride, left * stride))
    candidates = scores(run_on_map(layers, grids[0].take(fields), grids), weights)
    if shape == (1, 1):
        return candidates.ravel()
    places = (row - top) * shape[1] + column - left
    return window_entries(candidates, shape, places[None, None, None]).ravel()


def _field_shape(layers: Layers, image_shape: Shape) -> Shape:
    # A cut-out starts at a multiple of the stride and can end at the border, so that pooling
    # windows and zero padding fall where they do in the image.
    side, stride = receptive_field(layers)
    height, width = (min(size, side + (size - side) % stride) for size in image_shape)
    return height, width

"""A network's output, and how it is differentiated."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
from jax import Array

from ..checks import Shape
from ..layers.base import Layer
from ..layers.grids import shape_of
from ..layers.output import REDUCTIONS, Reduction, reduced, reduced_scores
from .forward import run_layers
from .tiling import in_tiles
from .winners import fields_are_cheaper, scores_at_winners

Layers = Sequence[Layer]

_HEADS = {
    (name, axes): partial(reduced, reduction=name, is_single=axes == 1)
    for name in REDUCTIONS
    for axes in (1, 2)
}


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
    return in_tiles(_HEADS[reduction, weights.ndim], layers, weights, images, bounds, result, count)


@outputs.defjvp
def _outputs_jvp(
    bounds: Shape, reduction: Reduction, primals: tuple, tangents: tuple
) -> tuple[Array, Array]:
    layers, weights, images = primals
    shape, has_one_winner = shape_of(images), reduction == "max" and weights.ndim == 1
    if has_one_winner and fields_are_cheaper(layers, shape, bounds):
        return jax.jvp(partial(scores_at_winners, bounds=bounds), primals, tangents)
    return jax.jvp(partial(_everywhere, bounds=bounds, reduction=reduction), primals, tangents)


def _everywhere(
    layers: Layers, weights: Array, images: Array, bounds: Shape, reduction: Reduction
) -> Array:
    return reduced_scores(run_layers(layers, images, bounds), weights, reduction)

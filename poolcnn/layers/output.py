"""The output layer: weighted sums of the channels, reduced to one value a map."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax.numpy as jnp
from jax import Array

from ..checks import Shape
from ..kernels.correlation import correlate
from ..kernels.geometry import Axis, Geometry
from ..kernels.pooling import window_maxima, window_means
from .grids import shape_of
from .weights import Weights

Reduction = Literal["max", "mean"]


class Reducer(NamedTuple):
    """A reduction as a function of a map and a window, and as an ONNX operator."""

    function: Callable[[Array, Shape], Array]
    onnx_operator: str


REDUCTIONS: dict[Reduction, Reducer] = {
    "max": Reducer(window_maxima, "ReduceMax"),
    "mean": Reducer(window_means, "ReduceMean"),
}


def scores(x: Array, weights: Weights) -> Array:
    """Weighted sums of the channels of a map (C, H, W, N), as (outputs, H, W, N)."""
    taps = jnp.asarray(weights, x.dtype).reshape(1, 1, len(weights), -1)
    return correlate(x, taps, Geometry(*(Axis(size, size) for size in shape_of(x))))


def reduced_scores(x: Array, weights: Weights, reduction: Reduction) -> Array:
    """The maximum or the mean of the scores: (N,), or (N, outputs) for a matrix of weights."""
    return reduced(scores(x, weights), reduction, is_single=weights.ndim == 1)


def reduced(scores: Array, reduction: Reduction, is_single: bool) -> Array:
    """The same from the scores, which may be those of a single output."""
    values = REDUCTIONS[reduction].function(scores, shape_of(scores))
    return values.reshape(scores.shape[3]) if is_single else values[:, 0, 0].T

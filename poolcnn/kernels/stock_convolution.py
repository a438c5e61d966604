"""A correlation and its two gradients, as XLA's own convolution. This runs everywhere.

All three take its plainest form, with channels last. The gradients that JAX would derive name
their axes in another order, and inside a loop a CPU runs those about a hundred times slower.
"""

from typing import Any

from jax import Array, lax

from .cutting import swap
from .geometry import Geometry


def forward(x: Array, w: Array, geometry: Geometry) -> Array:
    """y[o, i, j, n] = Σ w[u, v, c, o] · x[c, source(u, i), source(v, j), n]"""
    return _convolve(
        x,
        w,
        window_strides=[axis.stride for axis in geometry],
        padding=[(0, axis.padding) for axis in geometry],
        rhs_dilation=[axis.dilation for axis in geometry],
    )


def input_gradient(w: Array, g: Array, geometry: Geometry) -> Array:
    """g, spread out by the stride, under the reversed filter."""
    return _convolve(
        g,
        w[::-1, ::-1].swapaxes(2, 3),
        window_strides=(1, 1),
        padding=[(axis.reach, axis.reach - axis.padding) for axis in geometry],
        lhs_dilation=[axis.stride for axis in geometry],
        rhs_dilation=[axis.dilation for axis in geometry],
    )


def weight_gradient(x: Array, g: Array, geometry: Geometry) -> Array:
    """x under g as the filter, with the images as the channels."""
    return _convolve(
        swap(x),
        g.transpose(1, 2, 3, 0),
        window_strides=[axis.dilation for axis in geometry],
        padding=[(0, axis.padding) for axis in geometry],
        rhs_dilation=[axis.stride for axis in geometry],
    ).transpose(1, 2, 3, 0)


def _convolve(x: Array, w: Array, **window: Any) -> Array:
    axes, precision = ("NHWC", "HWIO", "NHWC"), lax.Precision.HIGHEST
    return swap(
        lax.conv_general_dilated(swap(x), w, dimension_numbers=axes, precision=precision, **window)
    )

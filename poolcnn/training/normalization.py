"""Batch normalisation, and how it is folded into the weights.

A channel becomes (z − mean) / deviation + bias. It needs no learned gain: ReLU lets a positive
factor through, so the next layer's weights are the gain. The parameters stay a plain `Network`.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..layers import maps
from ..layers.fence import fence
from ..layers.layouts import Layout
from ..networks.forward import choose_layout, run_layers
from ..networks.network import Network, with_channels
from ..networks.parts import Conv

EPSILON = 1e-5


def normalized_outputs(net: Network, images: Array) -> tuple[Array, list[Array]]:
    """The outputs under normalisation, and each convolution's means and variances, (2, k)."""
    images, used = with_channels(net, images), []
    layout = choose_layout(net.layers, images.shape, differentiated=True)

    def normalize(z: Array) -> Array:
        z, moments = _standardize(layout, z, -jnp.ones((2, z.shape[layout.value]), z.dtype))
        used.append(moments)
        return z

    x = layout.swap(images)
    features = run_layers(net.layers, x, net.bounds_for(maps.shape_of(x)), layout, normalize)
    return maps.global_max(features, net.output_weights, layout), used


@jax.jit
def moments_on(net: Network, images: Array) -> list[Array]:
    """Each convolution's means and variances on one batch."""
    return normalized_outputs(net, images)[1]


def fold(net: Network, batches: Sequence[list[Array]]) -> Network:
    """The plain network that equals `net` normalised with the moments of these batches together.

    The weights and the moments may have a leading axis, for several networks.
    """
    by_convolution = zip(*batches, strict=True)

    def folded(conv: Conv) -> Conv:
        means, variances = np.moveaxis(np.array(next(by_convolution)), -2, 0)
        gain = (variances.mean(axis=0) + means.var(axis=0) + EPSILON) ** -0.5
        kernel = np.asarray(conv.kernel) * gain[..., None, None, None, :]
        return replace(conv, kernel=kernel, bias=np.asarray(conv.bias) - means.mean(axis=0) * gain)

    layers = tuple(folded(layer) if isinstance(layer, Conv) else layer for layer in net.layers)
    return replace(net, layers=layers)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _standardize(layout: Layout, z: Array, fixed: Array) -> tuple[Array, Array]:
    return _standardize_forward(layout, z, fixed)[0]


def _standardize_forward(layout: Layout, z: Array, fixed: Array) -> tuple[Any, Any]:
    z, count = fence(z), z.size // z.shape[layout.value]
    total, squares = fence(z.sum(layout.other_axes)), _channel_dot(layout, z, z)
    variance = jnp.maximum(squares / count - (total / count) ** 2, 0)
    mean, variance = (
        jnp.where(fixed[1] < 0, total / count, fixed[0]),
        jnp.where(fixed[1] < 0, variance, fixed[1]),
    )
    gain = lax.rsqrt(variance + EPSILON)
    return (
        (z - layout.per_channel(mean)) * layout.per_channel(gain),
        jnp.stack([mean, variance]),
    ), (z, total, gain)


def _standardize_backward(layout: Layout, saved: Any, cotangents: Any) -> tuple[Array, None]:
    # Two sums and one pass over the map, where automatic differentiation takes twice as many.
    (z, total, gain), g = saved, cotangents[0]
    count = z.size // len(gain)
    mean, g_total = total / count, fence(g.sum(layout.other_axes))
    slope = (_channel_dot(layout, g, z) - mean * g_total) * gain**2 / count
    offset, mean, slope, gain = map(layout.per_channel, (g_total / count, mean, slope, gain))
    return (g - offset - (z - mean) * slope) * gain, None


def _channel_dot(layout: Layout, a: Array, b: Array) -> Array:
    axes, channels = layout.other_axes, (layout.value,)
    return lax.dot_general(a, b, ((axes, axes), (channels, channels)), lax.Precision.HIGHEST)


_standardize.defvjp(_standardize_forward, _standardize_backward)

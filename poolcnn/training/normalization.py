"""Batch normalisation, and how it is folded into the weights.

A channel becomes (z − mean) / deviation + bias. It needs no learned gain: ReLU lets a positive
factor through, so the next layer's weights are the gain. The parameters stay a plain `Network`.
Only a `Conv` is normalised, since all of this relies on its ReLU.
"""

from collections.abc import Sequence
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..kernels.batch_norm import EPSILON, normalize
from ..kernels.meshes import keeps_batch_sharding
from ..kernels.operation import varying_alike
from ..kernels.platforms import quick_jit
from ..layers.grids import shape_of
from ..layers.head import apply_head
from ..layers.kinds import Conv
from ..layers.output import reduced_scores
from ..layers.weights import Weights
from ..networks.forward import run_layers
from ..networks.network import Network, with_channels
from .shortcuts import branch_scales, with_shortcuts


def outputs_and_moments(net: Network, images: Array) -> tuple[Array, list[Array]]:
    """The outputs under normalisation, and each normalised layer's means and variances, (2, k)."""
    images, used = with_channels(net, images), []
    net, scales = with_shortcuts(net), iter(branch_scales(net))

    def normalizer(sums: Array, bias: Weights) -> Array:
        if next(scales):  # a layer with a shortcut is not normalised
            return jax.nn.relu(sums + jnp.asarray(bias, sums.dtype)[:, None, None, None])
        activated, moments = normalize(*varying_alike([sums, jnp.asarray(bias, sums.dtype)]))
        used.append(moments)
        return activated

    features = run_layers(net.layers, images, net.bounds_for(shape_of(images)), normalizer)
    return apply_head(net.head, reduced_scores(features, net.output_weights, net.reduction)), used


@keeps_batch_sharding
def normalized_outputs(net: Network, images: Array) -> Array:
    """The outputs when each convolution is normalised over this batch."""
    return outputs_and_moments(net, images)[0]


@quick_jit
def moments_on(net: Network, images: Array) -> list[Array]:
    """Each convolution's means and variances on one batch, or on one for each stacked network."""
    if not net.convolutions:
        return []
    is_stacked = net.convolutions[0].bias.ndim == 2
    return (jax.vmap(outputs_and_moments) if is_stacked else outputs_and_moments)(net, images)[1]


def fold(net: Network, batches: Sequence[list[Array]]) -> Network:
    """The plain network that equals `net` normalised with the moments of these batches together.

    The weights and the moments may have a leading axis, for several networks.
    """
    by_convolution = zip(*batches, strict=True)
    net, scales = with_shortcuts(net), iter(branch_scales(net))

    def folded(conv: Conv) -> Conv:
        if next(scales):
            return conv
        means, variances = np.moveaxis(np.array(next(by_convolution)), -2, 0)
        gain = (variances.mean(axis=0) + means.var(axis=0) + EPSILON) ** -0.5
        kernel = np.asarray(conv.kernel) * gain[..., None, None, None, :]
        return replace(conv, kernel=kernel, bias=np.asarray(conv.bias) - means.mean(axis=0) * gain)

    layers = tuple(folded(layer) if isinstance(layer, Conv) else layer for layer in net.layers)
    return replace(net, layers=layers)

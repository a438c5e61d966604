"""Scales the starting weights, so that no channel and no output starts dead."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..layers.layouts import Layout
from ..networks.forward import choose_layout
from ..networks.network import Network, with_channels
from .normalization import fold, no_moments, normalized_outputs

OUTPUT_LENGTH = 0.3

_moments = jax.jit(lambda *arguments: normalized_outputs(*arguments)[1], static_argnums=2)


def scale_init(net: Network, images: ArrayLike) -> Network:
    """A start for your own loop: every channel centred and scaled, and a small output.

    Narrow networks with Glorot weights often give 0 for every image, and then never learn.

    Args:
        net: A network with random weights.
        images: A typical batch, (N, H, W) or (N, H, W, C).

    Examples:
        >>> images, _ = poolcnn.datasets.shapes(32, seed=0)
        >>> model = poolcnn.PoolCNN.for_level("max-pool", 3, channels=2, image_shape=(31, 31))
        >>> net = poolcnn.scale_init(model.random_network(seed=0), images)
        >>> (net.features(images) > 0).any(axis=(0, 1, 2)).tolist()
        [True, True]
    """
    x = with_channels(net, jnp.asarray(images))
    if not len(x) or not jnp.isfinite(x).all():
        raise ValueError("images must hold at least one image, and no NaN or infinity")
    layout = choose_layout(net.layers, x.shape, differentiated=False)
    return with_gentle_output(scaled_on(net, layout.swap(x), layout))


def scaled_on(net: Network, x: Array, layout: Layout) -> Network:
    """Centre and scale every channel on a batch."""
    return fold(net, np.asarray(_moments(net, x, layout, no_moments(net))))


def with_gentle_output(net: Network) -> Network:
    """Short output weights; for one output, half of each sign.

    With only negative weights the output cannot exceed zero, and training kills every channel.
    """
    weights = np.asarray(net.output_weights)
    if weights.ndim == 1:
        weights = np.resize(np.array([1, -1], weights.dtype), len(weights))
    length = np.linalg.norm(weights, axis=0).mean() or 1
    return replace(net, output_weights=(weights * (OUTPUT_LENGTH / length)).astype(weights.dtype))

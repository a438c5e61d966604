"""Scales the starting weights, so that no channel and no output starts dead."""

from dataclasses import replace

import numpy as np
from jax.typing import ArrayLike

from ..layers.weights import in_native_order
from ..networks.network import Network, check_network
from .normalization import fold, moments_on

OUTPUT_LENGTH = 0.3


def scale_init(net: Network, images: ArrayLike) -> Network:
    """A start for your own loop: every channel centred and scaled, and a small output.

    Narrow networks with Glorot weights often give 0 for every image, and then never learn. A single
    output gets weights of one size and alternating signs. Call this outside `jit` and `vmap`.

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
    check_network(net)
    net, images = in_native_order((net, np.asarray(images)))
    net.check_images(images.shape)
    if not len(images) or not np.isfinite(images).all():
        raise ValueError("images must hold at least one image, and no NaN or infinity")
    return with_gentle_output(fold(net, [moments_on(net, images)]))


def with_gentle_output(net: Network) -> Network:
    """Short output weights; for one output, half of each sign.

    With only negative weights the output cannot exceed zero, and training kills every channel.
    """
    weights = np.asarray(net.output_weights)
    if weights.ndim == 1:
        weights = np.resize(np.array([1, -1], weights.dtype), len(weights))
    length = np.linalg.norm(weights, axis=0).mean() or 1
    return replace(net, output_weights=(weights * (OUTPUT_LENGTH / length)).astype(weights.dtype))

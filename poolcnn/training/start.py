"""Scales the starting weights, so that no channel and no output starts dead."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..layers.layouts import Layout
from ..networks.forward import choose_layout
from ..networks.network import Network, check_network, with_channels
from .normalization import fold, no_moments, normalized_outputs
from .recipe import Recipe

OUTPUT_LENGTH = 0.3
# The images on which a network shows whether it has learned already.
LOOKED_AT = 256

_moments = jax.jit(lambda *arguments: normalized_outputs(*arguments)[1], static_argnums=2)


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


def keeping_progress(
    recipe: Recipe, net: Network, images: np.ndarray, targets: np.ndarray
) -> Recipe:
    """The recipe, less whatever would undo what the network has learned already."""
    if not (recipe.scale_init or recipe.batch_norm):
        return recipe
    chosen = np.random.default_rng(0).permutation(len(images))[:LOOKED_AT]
    outputs, targets = np.asarray(net(images[chosen])), targets[chosen]
    constant = np.broadcast_to(outputs.mean(axis=0), outputs.shape)
    # A user's loss need not end at zero. Perfect outputs are the targets, or their soft or hard
    # logits, whichever it likes best.
    centred = targets - (targets.min() + targets.max()) / 2
    loss, baseline, *perfect = (
        np.mean(recipe.loss_function(*jax.device_put((values, targets))))
        for values in (outputs, constant, targets, 4 * centred, 64 * centred)
    )
    has_learned = baseline - loss > 0.1 * (baseline - np.fmin.reduce([baseline, *perfect]))
    return replace(recipe, scale_init=False, batch_norm=False) if has_learned else recipe

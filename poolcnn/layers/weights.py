"""Weights: how they are held and drawn, and checks that they fit their maps."""

from math import prod
from typing import Any

import jax
import numpy as np

Weights = np.ndarray | jax.Array

# Random starts are drawn among the odd multiples of this number. Training moves a weight off them,
# and no weight that is set by hand lies on them. So the weights themselves say that they are a
# random start, also after they have been saved, cast to float64 or passed through Flax.
_START_UNIT = 2.0**-14


def glorot_limit(shape: tuple[int, ...]) -> float:
    """Glorot draws a filter or output weights uniformly between minus and plus this."""
    *window, fan_in, fan_out = shape if len(shape) > 1 else (*shape, 1)
    return (6 / (prod(window) * (fan_in + fan_out))) ** 0.5


def as_random_start(weights: Any) -> Any:
    """Round freshly drawn weights to the nearest odd multiples of `_START_UNIT`."""
    return ((weights / (2 * _START_UNIT)) // 1 * 2 + 1) * _START_UNIT


def is_random_start(weights: Weights) -> bool:
    """Whether all these weights are as `as_random_start` left them."""
    with np.errstate(invalid="ignore"):
        return bool((np.asarray(weights, np.float64) / _START_UNIT % 2 == 1).all())


def in_native_order(tree: Any) -> Any:
    """The tree with its NumPy arrays in this machine's byte order. `jax.jit` misreads others."""

    def is_swapped(leaf: Any) -> bool:
        return isinstance(leaf, np.ndarray) and not leaf.dtype.isnative

    def native(leaf: Any) -> Any:
        return leaf.astype(leaf.dtype.newbyteorder()) if is_swapped(leaf) else leaf

    return jax.tree.map(native, tree) if any(map(is_swapped, jax.tree.leaves(tree))) else tree


def as_weights(values: Any) -> Weights:
    """A floating array that nothing else can change. NumPy stays NumPy, and keeps its float64."""
    weights = values if isinstance(values, jax.Array) else in_native_order(np.array(values))
    return weights if weights.dtype.kind == "f" else weights.astype(np.float32)


def check_filter(kernel: Any, bias: Any, in_channels: int | None) -> int:
    """Check a convolution's weights, and return its number of output channels."""
    shape = np.shape(kernel)
    if len(shape) != 4 or shape[0] != shape[1] or 0 in shape:
        raise ValueError(f"kernel must have shape (M, M, C_in, C_out), got {shape}")
    if in_channels not in (None, shape[2]):
        raise ValueError(
            f"kernel of shape {shape} reads {shape[2]} channels but is given {in_channels}; "
            f"shape {(*shape[:2], in_channels, shape[3])} would fit"
        )
    if np.shape(bias) != shape[3:]:
        raise ValueError(f"bias must have shape {shape[3:]} for this kernel, got {np.shape(bias)}")
    return shape[3]


def check_output_weights(name: str, weights: Any, channels: int | None) -> None:
    """Check that there is one row of output weights for each channel."""
    shape = np.shape(weights)
    if len(shape) not in (1, 2) or 0 in shape or channels not in (None, shape[0]):
        rows = channels or "channels"
        raise ValueError(f"{name} must have shape ({rows},) or ({rows}, outputs), got {shape}")

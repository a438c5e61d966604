"""Padding that changes a block's sizes and leaves its values alone."""

from collections.abc import Sequence

import numpy as np

from poolcnn import Conv
from poolcnn.layers.kinds import Filter


def width(conv: Filter) -> int:
    """The number of channels that a layer writes."""
    return len(conv.bias)


def carry_layer(channels: int) -> Conv:
    """Equation (23): a layer through which non-negative channels pass unchanged."""
    return Conv(np.eye(channels, dtype=np.float32)[None, None], np.zeros(channels, np.float32))


def pad_with_zeros(weights: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`weights` in the leading corner of an array of this shape."""
    padded = np.zeros(shape, weights.dtype)
    padded[tuple(slice(size) for size in weights.shape)] = weights
    return padded


def fill_block(
    convs: Sequence[Conv], *, in_channels: int, channels: int, filter_size: int, depth: int
) -> list[Conv]:
    """A block of exactly these sizes whose leading channels are what `convs` compute.

    New taps and channels get zero weights, and new layers carry.
    """
    block = []
    for conv in [*convs, *[carry_layer(channels)] * (depth - len(convs))]:
        shape = (filter_size, filter_size, in_channels, channels)
        bias = pad_with_zeros(np.asarray(conv.bias), (channels,))
        block.append(Conv(pad_with_zeros(conv.dense_kernel(), shape), bias))
        in_channels = channels
    return block

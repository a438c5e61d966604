"""Lemma 1: convolutions that take the maximum of a window, by max(a, b) = a + σ(b − a).

Both forms need a non-negative input: a passes a ReLU, and the zeros beyond the border must lose.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from poolcnn import Conv
from poolcnn.checks import whole
from poolcnn.layers.kinds import Filter

from ..models.relu import ReluNetwork
from .doubling import maximum_of_two, window_offsets
from .embedding import embed_network
from .weights import fill_block

AnyFilter = TypeVar("AnyFilter", bound=Filter)

# The first layer holds max(a, b) and max(c, d) as sums of two neurons, the second their maximum.
MAX_OF_FOUR = ReluNetwork(
    [
        ([[1, -1, 0, 0], [0, 1, 0, 0], [0, 0, 1, -1], [0, 0, 0, 1]], np.zeros(4)),
        ([[1, -1], [1, -1], [0, 1], [0, 1]], np.zeros(2)),
        ([[1], [1]], np.zeros(1)),
    ]
)


def least_filter(size: int) -> int:
    """The filter size that Lemma 1 needs for a window: condition (27)."""
    return size // 2 + 1


def paper_max_block(channels: int, size: int, filter_size: int = 1) -> list[Conv]:
    """Lemma 1 as the paper proves it: 3·m·k layers of 2k + 4 channels.

    On k non-negative channels, this block and then `Subsample(size)` give `MaxPool(size)` in the
    first k channels.

    Args:
        channels: k.
        size: The window, 2^m in the paper; any other size counts as the next power of two.
        filter_size: M, widened to size/2 + 1 if it is smaller.
    """
    layers = [
        layer
        for offset in window_offsets(size)
        for c in range(whole("channels", channels))
        for layer in embed_network(
            MAX_OF_FOUR, channels=channels, inputs=(c,) * 4, target=c, offset=offset
        )
    ]
    # Each maximum overwrites its own input, so k of the paper's channels stay zero.
    return fill_block(
        layers,
        in_channels=channels,
        channels=2 * channels + 4,
        filter_size=max(whole("filter_size", filter_size), least_filter(size)),
        depth=len(layers),
    )


def lean_max_block(channels: int, size: int) -> list[Conv]:
    """Our lean form of Lemma 1: 2m layers of 2k channels, with 2×2 dilated filters.

    On k non-negative channels, this block and then `Subsample(size)` give two halves of k
    channels whose sum is `MaxPool(size)`. The next layer adds them at no cost in depth: see
    `read_halves`. For a window of 1 the block is empty.
    """
    identity = np.eye(whole("channels", channels))
    weights, _ = maximum_of_two()
    here, there = (np.kron(column, identity) for column in weights.T)
    block: list[Conv] = []
    for offset in window_offsets(size):
        for neighbour in ((1, 0), (0, 1)):
            kernel = np.zeros((2, 2, channels, 2 * channels))
            kernel[0, 0], kernel[neighbour] = here, there
            layer = Conv(kernel, np.zeros(2 * channels), offset)
            block.append(read_halves(layer) if block else layer)
    return block


def read_halves(conv: AnyFilter) -> AnyFilter:
    """The layer that gives on two halves of channels what `conv` gives on their sum."""
    return replace(conv, kernel=np.tile(np.asarray(conv.kernel), (1, 1, 2, 1)))

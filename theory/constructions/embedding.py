"""Lemma 2: a feedforward network of four inputs, applied at every position by one block."""

from collections.abc import Sequence

import numpy as np

from poolcnn import Conv
from poolcnn.checks import whole

from ..models.hierarchy import CORNERS
from ..models.relu import ReluNetwork


def embed_network(
    g: ReluNetwork,
    *,
    channels: int,
    inputs: Sequence[int],
    target: int,
    offset: int,
    filter_size: int = 1,
) -> list[Conv]:
    """Lemma 2: a block that writes σ(g) into one channel and carries the others.

    Channel `target` becomes σ(g(x[i,j,c₁], x[i+δ,j,c₂], x[i,j+δ,c₃], x[i+δ,j+δ,c₄])), with x = 0
    outside the map. The other channels must be non-negative to pass unchanged.

    Args:
        g: A network with H hidden layers of at most r neurons.
        channels: t, the number of channels that the block reads.
        inputs: c₁…c₄.
        target: The channel to write, which may be among the inputs.
        offset: δ.
        filter_size: M, widened to δ + 1 if it is smaller.

    Returns:
        H + 1 layers of t + r channels, with float64 weights.
    """
    if len(inputs) != 4 or not {*inputs, target} <= set(range(whole("channels", channels))):
        raise ValueError(
            f"inputs={inputs} must be four channels and target={target} one, "
            f"each from 0 to {channels - 1}"
        )
    g.require_inputs(4)
    size = max(whole("filter_size", filter_size), whole("offset", offset) + 1)
    total = channels + g.neurons

    block: list[Conv] = []
    # The row, column and channel of each value that the next layer of g reads.
    sources = [(u * offset, v * offset, c) for (u, v), c in zip(CORNERS, inputs, strict=True)]
    for index, (weights, biases) in enumerate(g.layers):
        last = index == g.hidden_layers
        written = [target] if last else list(range(channels, channels + len(biases)))
        carried = [c for c in range(channels) if c not in written]
        kernel, bias = np.zeros((size, size, total if block else channels, total)), np.zeros(total)
        kernel[0, 0, carried, carried] = 1
        for source, row in zip(sources, weights, strict=True):
            kernel[source][written] = row
        bias[written] = biases
        block.append(Conv(kernel, bias))
        sources = [(0, 0, c) for c in written]
    return block

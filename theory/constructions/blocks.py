"""A network's layers, read as the paper's blocks."""

from collections.abc import Iterable, Sequence
from math import gcd
from typing import NamedTuple

from poolcnn import Conv, Layer, Network
from poolcnn.layers.kinds import Pooling
from poolcnn.networks.network import check_network

from ..hypotheses import HypothesisError
from .weights import width


class Block(NamedTuple):
    """Convolutions with one filter size and width, and the pooling after them, if any."""

    convs: Sequence[Conv]
    pool: Pooling | None


def read_runs(layers: Iterable[Layer]) -> list[Block]:
    """The convolutions before each pooling, and those after the last, whatever their sizes."""
    runs: list[Block] = []
    convs: list[Conv] = []
    for layer in layers:
        if isinstance(layer, Conv):
            convs.append(layer)
        elif isinstance(layer, Pooling):
            runs.append(Block(convs, layer))
            convs = []
        else:
            raise HypothesisError(
                "the paper's blocks hold convolutions with a ReLU, but the network has a "
                f"{layer.label}; use the lean construction"
            )
    return [*runs, Block(convs, None)]


def read_blocks(net: Network) -> list[Block]:
    """Split a network into the deepest blocks of one depth that it allows.

    Depth 1 always works. A pooling with no convolution before it gets a block without any.
    """
    check_network(net)
    runs = [run for run in read_runs(net.layers) if run.convs or run.pool]

    # A block must end wherever a run does, and wherever the filter size or the width changes.
    ends = [len(run.convs) for run in runs] + [
        index
        for run in runs
        for index in range(1, len(run.convs))
        if conv_sizes(run.convs[index - 1]) != conv_sizes(run.convs[index])
    ]
    depth = gcd(*ends) or 1
    return [
        Block(run.convs[start : start + depth], run.pool if start + depth >= count else None)
        for run in runs
        for count in [len(run.convs)]
        for start in range(0, count or 1, depth)
    ]


def conv_sizes(conv: Conv) -> tuple[int, int]:
    """The paper's M and k."""
    return conv.filter_size, width(conv)

"""Which of the paper's classes holds a network, and Lemma 5's inclusions between them.

A `PoolCNN` stands for a class: it has the family and the sizes, and no weights.
"""

from itertools import accumulate
from operator import mul
from typing import get_args

from poolcnn import AveragePool, Conv, Layer, MaxPool, Network, PoolCNN, Subsample
from poolcnn.layers.head import head_widths
from poolcnn.networks.families import Family, pooled_blocks, poolings
from poolcnn.networks.network import check_network

from ..hypotheses import HypothesisError
from .blocks import conv_sizes, read_blocks
from .maximum import least_filter, window_offsets

# A convolution's (M, k), or any other layer.
Step = tuple[int, int] | Layer


def class_layout(model: PoolCNN) -> list[Step]:
    """The layers of every network in a class, less the poolings of size 1, which do nothing."""
    after = poolings(model.family, len(model.filters), model.pools)
    steps: list[Step] = []
    for size, channels, pooling in zip(model.filters, model.channels, after, strict=True):
        steps += [(size, channels)] * model.depth
        if pooling and pooling.size > 1:
            steps.append(pooling)
    return steps


def network_layout(net: Network) -> list[Step]:
    """A network's layers in the terms of `class_layout`. A dilated filter counts its zeros."""
    check_network(net)
    return [
        conv_sizes(layer) if isinstance(layer, Conv) else layer
        for layer in net.layers
        if not (isinstance(layer, MaxPool | AveragePool | Subsample) and layer.size == 1)
    ]


def belongs_to(net: Network, model: PoolCNN) -> bool:
    """Whether a network has exactly the layers, bounds, reduction and head of a class."""
    own = network_layout(net), net.bounds, net.reduction, head_widths(net.head)
    return own == (class_layout(model), model.bounds, model.reduction, model.head)


def network_class(net: Network) -> PoolCNN | None:
    """The class that holds a network, or None if no family does.

    Its `family`, `channels`, `filters`, `depth`, `pools` and `bounds` are the paper's parameters.
    Where the layers can be grouped in several ways, it has the deepest blocks. Blocks with no
    pooling between them count as having one of size 1.
    """
    try:
        blocks = read_blocks(net)
    except HypothesisError:
        return None
    if not blocks or not all(block.convs for block in blocks):
        return None
    filters, channels = zip(*(conv_sizes(block.convs[0]) for block in blocks), strict=True)
    outputs = next(iter(net.output_shape), None)
    models = [
        PoolCNN(
            family,
            channels,
            filters,
            len(blocks[0].convs),
            [
                pool.size if (pool := blocks[i].pool) else 1
                for i in pooled_blocks(family, len(blocks))
            ],
            net.bounds,
            net.image_shape,
            outputs,
            reduction=net.reduction,
            head=head_widths(net.head),
        )
        for family in get_args(Family)
    ]

    def mismatches(model: PoolCNN) -> int:
        # Poolings of size 1 fit several families, so the one that names them as they are wins.
        after = poolings(model.family, len(blocks), model.pools)
        return sum(own != block.pool for own, block in zip(after, blocks, strict=True))

    return min((model for model in models if belongs_to(net, model)), key=mismatches, default=None)


def enclosing_classes(model: PoolCNN) -> tuple[PoolCNN, PoolCNN]:
    """Lemma 5: the classes F₂ and F₃ that hold every function of a class F₁.

    They have 2k + 4 channels and the depth z + 3·max k·log₂ max s. A filter that is too small for
    condition (27) is widened.
    """
    if model.family != "max-pool":
        raise HypothesisError(f"Lemma 5 starts from the family 'max-pool', got {model.family!r}")
    rounds = len(window_offsets(max(model.pools, default=1)))
    filters = [
        max(size, least_filter(pool))
        for size, pool in zip(model.filters, (*model.pools, 1), strict=True)
    ]
    strided = model.clone(
        family="subsample",
        channels=[2 * k + 4 for k in model.channels],
        filters=filters,
        depth=model.depth + 3 * max(model.channels) * rounds,
    )
    strides = list(accumulate(model.pools, mul, initial=1))
    dilated = [(size - 1) * stride + 1 for size, stride in zip(filters, strides, strict=True)]
    return strided, strided.clone(family="late-subsample", filters=dilated, pools=strides[-1:])

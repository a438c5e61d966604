"""Remark 1: several networks as one, which has a global maximum for each of them."""

from collections.abc import Sequence
from dataclasses import replace
from math import gcd, prod

import numpy as np
from scipy.linalg import block_diag

from poolcnn import Conv, Layer, MaxPool, Network
from poolcnn.checks import Shape

from .blocks import Block, read_runs
from .borders import zero_outside
from .rewrites import rewrite
from .weights import carry_layer, pad_with_zeros, width


def side_by_side(nets: Sequence[Network], image_shape: Shape) -> Network:
    """One network whose outputs are those of these networks from Lemma 7.

    It is in F₁ if they pool alike for as long as each of them pools, and otherwise in F₃.
    """
    if len({(_pools(net), net.bounds) for net in nets}) > 1:
        nets = _pooling_alike([_without_bounds(net, image_shape) for net in nets])
    layers: list[Layer] = []
    channels = [net.in_channels for net in nets]
    for blocks in zip(*map(_runs, nets), strict=True):
        for index in range(max(len(block.convs) for block in blocks)):
            convs = [
                block.convs[index] if index < len(block.convs) else carry_layer(count)
                for block, count in zip(blocks, channels, strict=True)
            ]
            layers.append(_joined(convs, share_input=not layers))
            channels = [width(conv) for conv in convs]
        layers += filter(None, [blocks[0].pool])
    weights = block_diag(*(np.asarray(net.output_weights)[:, None] for net in nets))
    return Network.from_layers(layers, weights, nets[0].bounds, image_shape)


def _runs(net: Network) -> list[Block]:
    return read_runs(each for each in net.layers if isinstance(each, Conv) or each.stride > 1)


def _pools(net: Network) -> tuple[int, ...]:
    return tuple(layer.stride for layer in net.layers if layer.stride > 1)


def _without_bounds(net: Network, image_shape: Shape) -> Network:
    """The same function. Its scores are not negative, so zeros can take the place of bounds."""
    shapes = net.bounds_for(image_shape), net.map_shape(image_shape)
    scores = Conv(np.asarray(net.output_weights)[None, None, :, None], np.zeros(1))
    return Network.from_layers([*net.layers, scores, *zero_outside(1, *shapes)], np.ones(1))


def _pooling_alike(nets: Sequence[Network]) -> list[Network]:
    """The same functions with the same poolings. Pooling the scores keeps their maximum."""

    def pooled(net: Network, sizes: Sequence[int]) -> Network:
        return replace(net, layers=(*net.layers, *map(MaxPool, sizes)))

    own = [(net, _pools(net)) for net in nets]
    most = max((pools for _, pools in own), key=prod)
    if all(pools == most[: len(pools)] for _, pools in own):
        return [pooled(net, most[len(pools) :]) for net, pools in own]
    # All pools are powers of two, so each network's stride divides the largest.
    return [rewrite(pooled(n, [prod(most) // prod(pools)]), "late-subsample") for n, pools in own]


def _joined(convs: Sequence[Conv], share_input: bool) -> Conv:
    """One layer whose channels are those of all these. Each reads its own, or all the image."""
    dilation = gcd(*(conv.dilation for conv in convs if len(conv.kernel) > 1)) or 1
    kernels = [
        replace(conv, dilation=max(conv.dilation // dilation, 1)).dense_kernel() for conv in convs
    ]
    size = max(map(len, kernels))
    kernels = [pad_with_zeros(kernel, (size, size, *kernel.shape[2:])) for kernel in kernels]
    join = np.hstack if share_input else lambda taps: block_diag(*taps)
    kernel = [[join([each[u, v] for each in kernels]) for v in range(size)] for u in range(size)]
    return Conv(np.array(kernel), np.concatenate([conv.bias for conv in convs]), dilation)

"""Shortcuts around the layers of deep networks, for training only.

A random stack of many narrow layers loses the image before it has learned anything. So in a deep
network only the first layer of each block is normalised. Each other layer is the identity of
equation (23) plus a small multiple of its weights, and the network starts close to one of depth 1.
Like normalisation, this is folded into plain weights at the end.
"""

from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from ..layers.base import Layer
from ..layers.kinds import Conv
from ..networks.network import Network

# The deepest networks of the paper's grid have this many convolutions, and train without shortcuts.
# With 20 and 27 convolutions, plain ones hardly learned shapes, SVHN or either planted model.
MOST_PLAIN_CONVOLUTIONS = 12
# A block's layers share this multiple. With 1, Theorem 1's class overfitted the planted models.
BRANCH_TOTAL = 0.2


def branch_scales(net: Network) -> list[float]:
    """For each `Conv`, the multiple of its weights beside its shortcut; 0 if it has none."""
    total = BRANCH_TOTAL if len(net.convolutions) > MOST_PLAIN_CONVOLUTIONS else 0
    scales: list[float] = []
    for sizes, block in groupby(net.layers, _sizes):
        depth = len(list(block))
        scales += [0, *[total / depth] * (depth - 1)] if sizes else []
    return scales


def with_shortcuts(net: Network) -> Network:
    """The network that these weights stand for. They may have a leading axis, for several."""
    scales = iter(branch_scales(net))

    def joined(conv: Conv) -> Conv:
        if not (scale := next(scales)):
            return conv
        identity = np.zeros(conv.kernel.shape, conv.kernel.dtype)
        identity[..., 0, 0, :, :] = np.eye(conv.bias.shape[-1])
        return replace(conv, kernel=scale * conv.kernel + identity, bias=scale * conv.bias)

    layers = tuple(joined(layer) if isinstance(layer, Conv) else layer for layer in net.layers)
    return replace(net, layers=layers)


def _sizes(layer: Layer) -> Any:
    """What the convolutions of one block share: filter size, dilation and channels."""
    return isinstance(layer, Conv) and (layer.kernel.shape[-3], layer.dilation, layer.bias.shape)

"""Lemma 5: rewrite a whole network from F₁ to F₂ to F₃ and keep its outputs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, get_args

import jax
import numpy as np

from poolcnn import AveragePool, Conv, Layer, MaxPool, Network, Subsample
from poolcnn.checks import one_of
from poolcnn.layers.base import non_negative_inputs
from poolcnn.layers.kinds import Filter, Pooling
from poolcnn.networks.network import check_network

from ..hypotheses import HypothesisError
from .blocks import read_blocks
from .maximum import lean_max_block, least_filter, paper_max_block, read_halves, window_offsets
from .weights import carry_layer, fill_block, pad_with_zeros, width

Construction = Literal["lean", "paper"]
Target = Literal["subsample", "late-subsample"]


def replace_max_pooling(net: Network, construction: Construction = "lean") -> Network:
    """Lemma 1: the same function, with convolutions and a subsampling for each max-pooling.

    Args:
        net: A network that begins with a convolution. It may read colour and have many outputs.
        construction: "lean" adds 2m layers of 2k channels for a window of 2^m on k channels.
            "paper" adds the paper's 3·m·k layers, and pads every block to Lemma 5's sizes.

    Raises:
        HypothesisError: If a max-pooling reads what may be negative, such as the image itself.

    Examples:
        >>> layers = [("conv", np.ones((1, 1, 1, 1)), np.zeros(1)), ("max", 2)]
        >>> net = poolcnn.Network.from_layers(layers, np.ones(1), bounds=(1, 1))
        >>> strided, images = theory.replace_max_pooling(net), np.arange(16).reshape(1, 4, 4)
        >>> [type(layer).__name__ for layer in strided.layers]
        ['Conv', 'Conv', 'Conv', 'Subsample', 'Conv']
        >>> net(images).tolist(), strided(images).tolist()
        ([5.0], [5.0])
    """
    check_network(net)
    one_of("construction", construction, get_args(Construction))
    _require_relu_before(MaxPool, net, "Lemma 1 needs a non-negative input, but a max-pooling")
    if not any(isinstance(layer, MaxPool) for layer in net.layers):
        return net
    return _lean_form(net) if construction == "lean" else _paper_form(net)


def replace_average_pooling(net: Network) -> Network:
    """The same function, with one convolution and a subsampling for each average pooling.

    The filter holds 1/s² in each place of the window, so for a size s that is no power of two the
    outputs agree up to rounding.

    Raises:
        HypothesisError: If an average pooling reads what may be negative, such as the image.

    Examples:
        >>> layers = [("conv", np.ones((1, 1, 1, 1)), np.zeros(1)), ("avg", 2)]
        >>> net = poolcnn.Network.from_layers(layers, np.ones(1))
        >>> strided, images = theory.replace_average_pooling(net), np.arange(16).reshape(1, 4, 4)
        >>> net(images).tolist(), strided(images).tolist(), strided.layers[-1]
        ([12.5], [12.5], Subsample(size=2))
    """
    check_network(net)
    _require_relu_before(AveragePool, net, "A ReLU keeps only a non-negative mean, but an average")
    if not any(isinstance(layer, AveragePool) for layer in net.layers):
        return net
    layers: list[Layer] = []
    channels = net.in_channels
    for layer in net.layers:
        channels = layer.channels_after(channels) or 0
        match layer:
            case AveragePool(size):
                kernel = np.tile(np.eye(channels) / size**2, (size, size, 1, 1))
                layers += [Conv(kernel, np.zeros(channels)), Subsample(size)]
            case _:
                layers.append(layer)
    return _with_layers(net, layers, np.asarray(net.output_weights))


def defer_subsampling(net: Network) -> Network:
    """Lemmas 3 and 4: the same function, with dilated filters and one subsampling at the end.

    Raises:
        HypothesisError: If the network pools in any other way.

    Examples:
        >>> model = poolcnn.PoolCNN.for_level("subsample", 3, channels=2, image_shape=(31, 31))
        >>> *convolutions, last = theory.defer_subsampling(model.random_network(seed=0)).layers
        >>> [conv.dilation for conv in convolutions], last.size
        ([1, 2, 4], 4)
    """
    check_network(net)
    stride = 1
    layers: list[Layer] = []
    for layer in net.layers:
        match layer:
            case Filter():
                layers.append(replace(layer, dilation=layer.dilation * stride))
            case Subsample() | MaxPool(1) | AveragePool(1):
                stride *= layer.size
            case Layer(window=1, stride=1):  # it reads each position by itself
                layers.append(layer)
            case _:
                raise HypothesisError(
                    "Lemma 3 moves subsamplings past convolutions only, but the network has a "
                    f"{layer.label}; theory.replace_max_pooling and replace_average_pooling "
                    "remove those two kinds"
                )
    return replace(net, layers=(*layers, Subsample(stride)))


def write_out_filters(net: Network) -> Network:
    """The same network with the paper's dense filters: each dilation written out as zeros."""
    return Network.from_layers(*net.to_layers(), net.image_shape, net.reduction, net.head)


def rewrite(net: Network, family: Target, construction: Construction = "lean") -> Network:
    """Lemma 5: the same function in the family "subsample" (F₂) or "late-subsample" (F₃)."""
    one_of("family", family, get_args(Target))
    strided = replace_max_pooling(replace_average_pooling(net), construction)
    return strided if family == "subsample" else defer_subsampling(strided)


def _require_relu_before(kind: type, net: Network, complaint: str) -> None:
    channels = net.in_channels
    for index, non_negative in enumerate(non_negative_inputs(net.layers)):
        if isinstance(net.layers[index], kind) and not non_negative:
            raise HypothesisError(
                f"{complaint}, layers[{index}], follows no ReLU; if its input is never negative, "
                f"put theory.carry_layer({channels}) in front of it"
            )
        channels = net.layers[index].channels_after(channels) or 0


def _lean_form(net: Network) -> Network:
    layers: list[Layer] = []
    channels, in_halves = net.in_channels, False
    for layer in net.layers:
        match layer:
            case Filter():
                layers.append(read_halves(layer) if in_halves else layer)
                in_halves = False
            case MaxPool(1):
                layers.append(Subsample(1))
            case MaxPool(size):
                first, *others = lean_max_block(channels, size)
                layers += [read_halves(first) if in_halves else first, *others, Subsample(size)]
                in_halves = True
            case Subsample() | AveragePool():  # these are linear, so they can act on each half
                layers.append(layer)
            case _:  # any other kind gets the values themselves
                layers += [read_halves(carry_layer(channels)), layer] if in_halves else [layer]
                in_halves = False
        channels = layer.channels_after(channels) or 0
    if in_halves:  # no convolution follows that could add the halves
        layers.append(read_halves(carry_layer(channels)))
    return _with_layers(net, layers, np.asarray(net.output_weights))


def _paper_form(net: Network) -> Network:
    blocks = read_blocks(net)
    window = max(layer.size for layer in net.layers if isinstance(layer, MaxPool))
    added = 3 * max(map(width, net.convolutions)) * len(window_offsets(window))
    depth = max(len(block.convs) for block in blocks) + added

    layers: list[Layer] = []
    in_channels = channels = net.in_channels
    for convs, pool in blocks:
        size, after = _window_and_remainder(pool)
        if convs or size > 1:
            channels = width(convs[0]) if convs else channels
            layers += fill_block(
                [*convs, *paper_max_block(channels, size)],
                in_channels=in_channels,
                channels=2 * channels + 4,
                filter_size=max([least_filter(size), *(conv.filter_size for conv in convs)]),
                depth=depth,
            )
            in_channels = 2 * channels + 4
        layers += after
    weights = np.asarray(net.output_weights)
    return _with_layers(net, layers, pad_with_zeros(weights, (in_channels, *weights.shape[1:])))


def _window_and_remainder(pool: Pooling | None) -> tuple[int, list[Layer]]:
    """The window whose maximum Lemma 1's block takes, and the layers that follow the block."""
    match pool:
        case None:
            return 1, []
        case MaxPool(size):
            return size, [Subsample(size)]
        case _:
            return 1, [pool]


def _with_layers(net: Network, layers: Iterable[Layer], output_weights: np.ndarray) -> Network:
    # Lemma 1's weights are 0 and ±1, so the network's own precision holds them exactly.
    dtype = np.result_type(*{leaf.dtype for leaf in jax.tree.leaves(net)})
    result = replace(net, layers=tuple(layers), output_weights=output_weights)
    return jax.tree.map(lambda leaf: np.asarray(leaf, dtype), result)

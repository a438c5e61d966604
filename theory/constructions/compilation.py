"""Lemma 7: the max-pooling network that equals a hierarchical model, or several combined."""

from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np
from scipy.linalg import block_diag

from poolcnn import Conv, Layer, MaxPool, Network, PoolCNN
from poolcnn.checks import Shape, pair, whole
from poolcnn.layers.grids import pooled_shape
from poolcnn.layers.head import as_head

from ..hypotheses import HypothesisError
from ..models.general import CombinedModel
from ..models.hierarchy import HierarchicalModel
from ..models.relu import ReluNetwork
from .borders import zero_outside
from .embedding import embed_network
from .parallel import side_by_side
from .weights import fill_block

Dense = tuple[np.ndarray, np.ndarray]
_CARRY: Dense = np.eye(1), np.zeros(1)


def model_class(
    pools: tuple[int, ...], image_shape: Shape, *, features: int, hidden_layers: int, neurons: int
) -> PoolCNN:
    """Lemma 7's class F₁, with 2·b + r channels and the depth b·(H + 1).

    Args:
        pools: The model's n₁…n_{l−1}.
        image_shape: (d₁, d₂).
        features: b, the largest number of features in a level.
        hidden_layers: H, for the deepest g.
        neurons: r, for the widest g.
    """
    return PoolCNN.for_level(
        "max-pool",
        len(pools) + 1,
        pools,
        channels=2 * whole("features", features) + whole("neurons", neurons, 0),
        depth=features * (hidden_layers + 1),
        image_shape=image_shape,
    )


def compile_model(model: HierarchicalModel | CombinedModel, image_shape: Shape) -> Network:
    """Lemma 7: a network, with float64 weights, that equals the model on images in [0, 1].

    A hierarchical model gives a network of F₁. Under condition (18) it has the lemma's sizes. At
    other sizes of image the border may cut the model's pooling windows; then each block has three
    more layers and a wider filter, which erase the entries that the model lacks.

    A combined model gives its models' networks side by side, under its g as the head. That is in
    F₁ if their pools agree for as long as each of them pools, and otherwise in F₃.

    Raises:
        HypothesisError: If a g is no `ReluNetwork`.
    """
    image_shape = pair("image_shape", image_shape)
    parts, dense = _parts_and_dense_layers(model)
    nets = [_compile_hierarchy(part, image_shape) for part in parts]
    if not dense:
        return nets[0]
    # A g ends in a ReLU and a head does not, so one more layer passes the result on.
    return replace(side_by_side(nets, image_shape), head=as_head([*dense, _CARRY]))


def _parts_and_dense_layers(model: object) -> tuple[list[HierarchicalModel], list[Dense]]:
    """The hierarchical models within a model, and the ReLU layers that combine their values."""
    if isinstance(model, HierarchicalModel):
        return [model], []
    if not isinstance(model, CombinedModel):
        raise TypeError(
            f"Lemma 7 takes a HierarchicalModel or a CombinedModel, got a {type(model).__name__}"
        )
    parts, below = zip(*map(_parts_and_dense_layers, model.models), strict=True)
    layers = [
        (block_diag(*(weights for weights, _ in row)), np.concatenate([bias for _, bias in row]))
        for row in zip_longest(*below, fillvalue=_CARRY)
    ]
    return [*chain(*parts)], [*layers, *_as_network(model.g, len(parts)).layers]


def _compile_hierarchy(model: HierarchicalModel, image_shape: Shape) -> Network:
    levels = [[(_as_network(g, 4), inputs) for g, inputs in level] for level in model.levels]
    half, erasers = max(map(len, levels)), _erasers(model, image_shape)
    sizes = model_class(
        model.pools,
        image_shape,
        features=half,
        hidden_layers=max(g.hidden_layers for level in levels for g, _ in level),
        neurons=max(int(any(erasers)), *(g.neurons for level in levels for g, _ in level)),
    )
    channels = sizes.channels[0]

    layers: list[Layer] = []
    read, write = 0, half  # a level reads one half of the first 2b channels and writes the other
    for r, (level, offset) in enumerate(zip(levels, model.offsets(), strict=True)):
        convs: list[Conv] = []
        for s, (g, inputs) in enumerate(level):
            sources = [read + c for c in inputs]
            convs += embed_network(
                g, channels=2 * half, inputs=sources, target=write + s, offset=offset
            )
        if r == 0:  # the image has one channel
            convs[0] = Conv(convs[0].kernel[:, :, :1], convs[0].bias)
        layers += fill_block(
            [*convs, *erasers[r]],
            in_channels=channels if r else 1,
            channels=channels,
            filter_size=max([sizes.filters[r], *(conv.filter_size for conv in erasers[r])]),
            depth=sizes.depth + max(map(len, erasers)),
        )
        layers += [MaxPool(size) for size in model.pools[r : r + 1]]
        read, write = write, read
    return Network.from_layers(layers, np.eye(channels)[read], sizes.bounds, image_shape)


def _erasers(model: HierarchicalModel, image_shape: Shape) -> list[list[Conv]]:
    """For each level, the layers that it needs before its pooling. Under (18), Lemma 8 says none.

    A network keeps the size of a map, so it has entries where a g's arguments lie outside. Those
    do harm only in a pooling window that also holds entries of the model.
    """
    channels, erasers, own_shape = 2 * max(map(len, model.levels)), [], image_shape
    steps = zip(model.map_shapes(image_shape), model.offsets(), (*model.pools, 1), strict=False)
    for (rows, columns), offset, pool in steps:
        kept = rows - offset, columns - offset
        is_cut = any(size % pool for size in kept)
        erasers.append(zero_outside(channels, kept, own_shape) if is_cut else [])
        own_shape = pooled_shape(own_shape, pool)
    return erasers


def _as_network(g: object, arguments: int) -> ReluNetwork:
    if not isinstance(g, ReluNetwork):
        raise HypothesisError(
            f"Lemma 7 needs every g to be a ReLU network, got {g!r}; "
            "theory.approximate(model, tolerance).model is a close model of such networks"
        )
    g.require_inputs(arguments)
    return g

"""Lemma 7: the max-pooling network that equals a hierarchical model."""

import numpy as np

from poolcnn import Conv, Layer, MaxPool, Network, PoolCNN
from poolcnn.checks import Shape, pair, whole

from ..hypotheses import HypothesisError, require_condition_18
from ..models.hierarchy import HierarchicalModel
from ..models.relu import ReluNetwork
from .embedding import embed_network
from .weights import fill_block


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


def compile_model(model: HierarchicalModel, image_shape: Shape) -> Network:
    """Lemma 7: an F₁ network, with float64 weights, that equals the model on images in [0, 1].

    Raises:
        HypothesisError: If a g is no `ReluNetwork`, or if the model pools and the size is off
            condition (18).
    """
    image_shape = pair("image_shape", image_shape)
    levels = [[(_as_network(g), inputs) for g, inputs in level] for level in model.levels]
    if any(pool > 1 for pool in model.pools):  # (18) only keeps the border from cutting a window
        require_condition_18("Lemma 7", image_shape, model.level)
    half = max(map(len, levels))
    sizes = model_class(
        model.pools,
        image_shape,
        features=half,
        hidden_layers=max(g.hidden_layers for level in levels for g, _ in level),
        neurons=max(g.neurons for level in levels for g, _ in level),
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
            convs,
            in_channels=channels if r else 1,
            channels=channels,
            filter_size=sizes.filters[r],
            depth=sizes.depth,
        )
        layers += [MaxPool(size) for size in model.pools[r : r + 1]]
        read, write = write, read
    return Network.from_layers(layers, np.eye(channels)[read], sizes.bounds, image_shape)


def _as_network(g: object) -> ReluNetwork:
    if not isinstance(g, ReluNetwork):
        raise HypothesisError(
            f"Lemma 7 needs every g to be a ReLU network, got {g!r}; "
            "theory.approximate(model, tolerance).model is a close model of such networks"
        )
    return g

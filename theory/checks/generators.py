"""Generated architectures and models, with weights that keep them alive."""

from dataclasses import replace
from math import prod

import numpy as np

from poolcnn import Conv, Network, PoolCNN
from poolcnn.layers.grids import pooled_shape
from poolcnn.networks.families import Family, admissible_pools

from .. import reference
from ..models.hierarchy import Feature, HierarchicalModel, corner_values
from ..models.relu import ReluNetwork
from .case import Case, reference_values


def pick_class(case: Case, family: Family) -> PoolCNN:
    """Sizes for F₁ or F₂. The filters may break (27), and the pools need not divide the image."""
    blocks = case.pick(2, 3)
    pools = [case.pick(1, 4) for _ in range(blocks - 1)]
    image_shape = case.shape(1, 17)
    rows, columns = pooled_shape(image_shape, prod(pools))
    return PoolCNN(
        family,
        channels=[case.pick(1, 3) for _ in range(blocks)],
        filters=[case.pick(1, 3) for _ in range(blocks)],
        depth=case.pick(1, 2),
        pools=pools,
        bounds=(case.pick(1, rows), case.pick(1, columns)) if case.pick(0, 1) else None,
        image_shape=image_shape,
        outputs=case.one_of((None, 3)),
    )


def live_network(case: Case, model: PoolCNN) -> tuple[Network, np.ndarray, np.ndarray]:
    """A network of a class, grey or colour images, and its values on them, which vary."""
    in_channels = case.one_of((1, 3))
    template = model.random_network(0, in_channels)

    def draw() -> tuple[tuple[Network, np.ndarray], np.ndarray]:
        x = images = case.images(*model.image_shape or (), in_channels)
        layers = []
        for layer, plain in zip(template.layers, template.to_layers()[0], strict=True):
            if isinstance(layer, Conv):
                kernel = case.weights(*layer.kernel.shape)
                sums = reference.correlate(x, kernel)
                layer = Conv(kernel, case.bias(sums))
                x = np.maximum(sums + layer.bias, 0)
            else:
                x = reference.features([plain], x)
            layers.append(layer)
        weights = case.weights(*template.output_weights.shape)
        net = replace(template, layers=tuple(layers), output_weights=weights)
        x, head = reference.global_max(x, weights, net.bounds), []
        for dense, _ in template.head:
            weights = case.weights(*dense.shape)
            head.append((weights, case.bias(x @ weights)))
            x = np.maximum(x @ weights + head[-1][1], 0)
        net = replace(net, head=tuple(head))
        return (net, images), reference_values(net, images)

    (net, images), expected = case.varying(draw)
    return net, images, expected


def live_function(case: Case, hidden: list[int], arguments: list[np.ndarray]) -> ReluNetwork:
    """A g with these hidden layers, whose neurons are active on most of these arguments."""
    x = np.stack(arguments, -1)
    layers = []
    for neurons in (*hidden, 1):
        weights = case.weights(x.shape[-1], neurons)
        weights[0, ~weights.any(0)] = 1  # a neuron that reads nothing would cut a narrow g in two
        sums = x @ weights
        layers.append((weights, case.bias(sums)))
        x = np.maximum(sums + layers[-1][1], 0)
    return ReluNetwork(layers)


def live_model(
    case: Case, wiring: HierarchicalModel, hidden: list[int], images: np.ndarray
) -> HierarchicalModel:
    """`wiring` with a `live_function` for each g, suited to what it reads from these images."""
    x, levels = images[..., None], []
    for level, offset, pool in zip(
        wiring.levels, wiring.offsets(), (*wiring.pools, 1), strict=True
    ):
        features, values = [], []
        for _, inputs in level:
            arguments = corner_values(x, inputs, offset)
            features.append(Feature(live_function(case, hidden, arguments), inputs))
            values.append(features[-1].g(*arguments))
        levels.append(features)
        x = reference.max_pool(np.stack(values, -1), pool)
    return replace(wiring, levels=levels)


def pick_hierarchy(case: Case, highest: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A model's feature counts and pools."""
    level = case.pick(1, highest)
    return tuple(case.pick(1, 3) for _ in range(level - 1)), case.one_of(admissible_pools(level))


def pick_fitting_shape(case: Case, level: int, most: int) -> tuple[int, int]:
    """An image size under condition (18), with m up to `most`."""
    rows, columns = (2**level * m - 1 for m in case.shape(2, most))
    return rows, columns

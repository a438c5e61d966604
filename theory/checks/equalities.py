"""Lemmas 1, 2, 3, 5 and 7: the network that is built computes what the lemma says."""

from collections.abc import Hashable
from math import ceil, log2
from typing import get_args

import numpy as np

from poolcnn import Network, PoolCNN, Subsample

from .. import reference
from ..constructions.classes import belongs_to, enclosing_classes, network_class, network_layout
from ..constructions.compilation import compile_model
from ..constructions.embedding import embed_network
from ..constructions.maximum import lean_max_block, paper_max_block
from ..constructions.rewrites import (
    Construction,
    defer_subsampling,
    replace_max_pooling,
    rewrite,
    write_out_filters,
)
from ..constructions.weights import width
from ..models.general import CombinedModel
from ..models.hierarchy import HierarchicalModel, corner_values, random_model
from .case import Case, Outcome, Size, require
from .generators import (
    live_function,
    live_model,
    live_network,
    pick_class,
    pick_fitting_shape,
    pick_hierarchy,
)


def max_block_equals_max_pooling(case: Case, construction: Construction) -> Outcome:
    """Lemma 1: a block of the stated size, then subsampling, is max-pooling."""
    k, window, shape = case.pick(1, 4), case.pick(2, 8), case.shape(1, 17)
    m = ceil(log2(window))
    if construction == "paper":
        block = paper_max_block(k, window, filter_size=case.pick(1, 5))
        stated, readout = Size(3 * m * k, 2 * k + 4), np.eye(2 * k + 4, k)
    else:
        block = lean_max_block(k, window)
        stated, readout = Size(2 * m, 2 * k), np.vstack([np.eye(k), np.eye(k)])
    net = Network.from_layers([*block, Subsample(window)], readout)
    require(_size(net) == stated, f"the block has {_size(net)}, not {stated}")

    def draw() -> tuple[np.ndarray, np.ndarray]:
        images = case.images(*shape, k)
        return images, reference.max_pool(images, window)

    images, expected = case.varying(draw)
    return _outcome(case.agreement(expected, net, images), net, before=Size(0, k))


def block_applies_a_network(case: Case) -> Outcome:
    """Lemma 2: H + 1 layers of t + r channels write σ(g) into one channel and carry the rest."""
    t, offset, shape = case.pick(1, 4), case.pick(1, 4), case.shape(1, 11)
    hidden = [case.pick(1, 5) for _ in range(case.pick(0, 3))]
    *inputs, target = (case.pick(0, t - 1) for _ in range(5))

    def draw() -> tuple[tuple, np.ndarray]:
        images = case.images(*shape, t)
        padded = np.pad(images, ((0, 0), (0, offset), (0, offset), (0, 0)))
        arguments = corner_values(padded, inputs, offset)
        g = live_function(case, hidden, arguments)
        return (g, images), g(*arguments)

    (g, images), written = case.varying(draw)
    expected = images.copy()
    expected[..., target] = written
    block = embed_network(
        g, channels=t, inputs=inputs, target=target, offset=offset, filter_size=case.pick(1, 5)
    )
    stated = Size(len(hidden) + 1, t + max(hidden, default=0))
    net = Network.from_layers(block, np.eye(stated.channels, t))
    require(_size(net) == stated, f"the block has {_size(net)}, not {stated}")
    return _outcome(case.agreement(expected, net, images), net)


def subsampling_moves_to_the_end(case: Case) -> Outcome:
    """Lemma 3, on the paper's dense filters: the forward pass would undo a dilation."""
    net, images, expected = live_network(case, pick_class(case, "subsample"))
    dense = write_out_filters(defer_subsampling(net))
    found = network_class(dense)
    require(found and found.family == "late-subsample", "the result is not in F₃")
    return _outcome(case.agreement(expected, dense, images), dense, net, _size(net))


def families_are_nested(case: Case, construction: Construction) -> Outcome:
    """Lemma 5: a network of F₁ is rewritten to F₂ and to F₃, with the stated sizes."""
    return _rewritten(case, pick_class(case, "max-pool"), construction)


def families_with_heads_are_nested(case: Case) -> Outcome:
    """Lemma 5, in both forms, for Remark 1's networks: several maxima under a dense head."""
    head = [case.pick(1, 4) for _ in range(case.pick(1, 3))]
    model = pick_class(case, "max-pool").clone(head=head)
    return _rewritten(case, model, case.one_of(get_args(Construction)))


def _rewritten(case: Case, model: PoolCNN, construction: Construction) -> Outcome:
    net, images, expected = live_network(case, model)
    strided = replace_max_pooling(net, construction)
    dilated = defer_subsampling(strided)
    for result, stated in zip((strided, dilated), enclosing_classes(model), strict=True):
        found = network_class(result)
        require(found and found.family == stated.family, f"the result is not {stated.family!r}")
        if construction == "paper":
            require(belongs_to(result, stated), f"{stated.family!r} lacks Lemma 5's sizes")
    if construction == "lean":
        added = _size(strided).layers - _size(net).layers
        require(added == sum(2 * ceil(log2(s)) for s in model.pools), f"{added} layers were added")
    difference = max(case.agreement(expected, result, images) for result in (strided, dilated))
    return _outcome(difference, dilated, net, _size(net))


def network_equals_model(case: Case) -> Outcome:
    """Lemma 7: under (18), an F₁ network of the stated size equals a model of ReLU networks."""
    features, pools = pick_hierarchy(case, highest=4)
    level = len(pools) + 1
    shape = pick_fitting_shape(case, level, most=6 - level)
    hidden = [case.pick(1, 4) for _ in range(case.pick(0, 2))]

    def draw() -> tuple[tuple[HierarchicalModel, np.ndarray], np.ndarray]:
        images = case.images(*shape)
        model = live_model(case, random_model(features, pools, case.rng), hidden, images)
        return (model, images), model.eta(images)

    (model, images), expected = case.varying(draw)
    net = compile_model(model, shape)
    b = max(features, default=1)
    stated = Size(level * b * (len(hidden) + 1), 2 * b + max(hidden, default=0))
    require(_size(net) == stated, f"the network has {_size(net)}, not {stated}")
    return _outcome(case.agreement(expected, net, images), net)


def network_equals_combined_model(case: Case) -> Outcome:
    """Lemma 7 for Remark 1's models, on or off condition (18), and Lemmas 1 and 3 on the result."""
    wirings = [pick_hierarchy(case, highest=3) for _ in range(case.pick(1, 3))]
    least = max(2 ** (len(pools) + 1) for _, pools in wirings)
    shape, nested = case.shape(least, least + 9), case.pick(0, len(wirings) - 1)
    hidden = [case.pick(1, 3) for _ in range(case.pick(0, 1))]

    def combined(parts: list, images: np.ndarray) -> CombinedModel:
        return CombinedModel(live_function(case, hidden, [m.eta(images) for m in parts]), parts)

    def draw() -> tuple[tuple[CombinedModel, np.ndarray], np.ndarray]:
        images = case.images(*shape)
        parts: list = [
            live_model(case, random_model(*each, case.rng), hidden, images) for each in wirings
        ]
        if nested:
            parts[:nested] = [combined(parts[:nested], images)]
        model = combined(parts, images)
        return (model, images), model.eta(images)

    (model, images), expected = case.varying(draw)
    net = compile_model(model, shape)
    require(network_class(net), "the network is in none of the families")
    results = net, rewrite(net, "late-subsample")
    return _outcome(max(case.agreement(expected, each, images) for each in results), net)


def _size(net: Network) -> Size:
    return Size(len(net.convolutions), max(map(width, net.convolutions)))


def _outcome(
    difference: float, built: Network, source: Network | None = None, before: Size | None = None
) -> Outcome:
    net = source or built
    architecture: Hashable = (net.in_channels, *network_layout(net), net.output_weights.shape)
    return Outcome(architecture, difference, before=before, after=_size(built))

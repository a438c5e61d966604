"""The networks that are timed."""

import numpy as np

from poolcnn import FAMILIES, PoolCNN, Selection
from theory import reference

from .problem import Problem

PAPER_SHAPE = (31, 31)
LARGEST_SAMPLE = 1000
PROBE_IMAGES = 3
ARGUMENTS = ("family", "channels", "filters", "depth", "pools", "bounds", "image_shape")

# What `PoolCNNClassifier()` trains on two classes of 32×32 images.
DEFAULT = PoolCNN("max-pool", (16, 32, 48, 64), (3, 3, 3, 3), 1, (2, 2, 2), (1, 1), (32, 32))


def drawn(count: int, seed: int) -> list[PoolCNN]:
    """Distinct architectures of the paper's grid, from the four families in turn."""
    rng = np.random.default_rng(seed)
    grids = [Selection().candidates(family, PAPER_SHAPE, LARGEST_SAMPLE) for family in FAMILIES]
    ranked = [
        (turn, number, grid[index].model)
        for number, grid in enumerate(grids)
        for turn, index in enumerate(rng.permutation(len(grid)))
    ]
    return [model for *_, model in sorted(ranked)[:count]]


def wide(channels: int, side: int) -> PoolCNN:
    """F₁ at a width and an image size beyond the paper's."""
    return PoolCNN.for_level("max-pool", 4, channels=channels, depth=2, image_shape=(side, side))


def stack(channels: tuple[int, ...], side: int) -> PoolCNN:
    """3×3 convolutions with 2×2 pooling between them, as in the classifier."""
    filters, pools = (3,) * len(channels), (2,) * (len(channels) - 1)
    model = PoolCNN("max-pool", channels, filters, 1, pools, image_shape=(side, side))
    return model.clone(bounds=model.random_network(0).map_shape((side, side)))


def describe(model: PoolCNN) -> str:
    """A name that tells the architectures of the grid apart."""
    pools = f" pools={','.join(map(str, model.pools))}" if model.pools else ""
    family = FAMILIES.index(model.family) + 1
    return f"F{family} l={len(model.filters)}{pools} k={model.channels[0]} z={model.depth}"


def pose(model: PoolCNN, in_channels: int = 1) -> Problem:
    """Give the architecture weights, and work out its outputs on a few images."""
    assert model.image_shape is not None
    assert model.bounds is not None
    rng = np.random.default_rng(0)
    probe = rng.random((PROBE_IMAGES, *model.image_shape, in_channels), np.float32)
    start, output_weights, _ = model.random_network(0, in_channels).to_layers()
    layers = [
        (kind, *(_live_weights(each.shape, rng) if kind == "conv" else each for each in arguments))
        for kind, *arguments in start
    ]
    output_weights = _live_weights(output_weights.shape, rng)
    expected = reference.forward(layers, output_weights, model.bounds, probe)
    module = {name: getattr(model, name) for name in ARGUMENTS}
    return Problem(layers, output_weights, model.bounds, module, probe, expected)


def _live_weights(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    # Narrow networks with Glorot weights often give 0 everywhere, which any code would match.
    # Filters that sum to one keep the image alive down to the output.
    if len(shape) == 1:
        return rng.uniform(0.05, 0.2, shape).astype(np.float32)
    fan_in = np.prod(shape[:3])
    noise = rng.normal(0, fan_in**-0.5, shape)
    return (noise - noise.mean(axis=(0, 1, 2), keepdims=True) + 1 / fan_in).astype(np.float32)

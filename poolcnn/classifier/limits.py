"""The work and memory that a model implies, known from its shapes before anything is computed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import TYPE_CHECKING

from ..checks import Shape, check_limit
from ..networks.forward import map_shapes
from ..networks.network import Network

if TYPE_CHECKING:  # it imports Flax, which loading a model does not need
    from ..networks.module import PoolCNN

MAX_NETWORKS = 1_000
MAX_WEIGHTS = 2**26
MAX_IMAGE_PIXELS = 2**22  # at the working size
MAX_HEADS = 12
MAX_MAP_VALUES = 2**26  # in one feature map of one image
MAX_PRODUCTS = 2**37  # to predict one image
MAX_TRAINING_VALUES = 2**32  # in all training images at the working size
# A training step holds every map of every image in its batch, several times over.
MAX_BATCH_VALUES, DEFAULT_BATCH_VALUES = 2**28, 2**25
SMALLEST_DEFAULT_BATCH = 4


def check_prediction(scans: Sequence[tuple[Network, Shape]]) -> None:
    """Raise a ValueError if it is beyond the limits that each network scans its shape."""
    check_limit("networks", len(scans), MAX_NETWORKS)
    costs = [cost for scan in scans for cost in _costs(*scan)]
    check_limit("values in one feature map", max(values for values, _ in costs), MAX_MAP_VALUES)
    check_limit("multiplications for one image", sum(work for _, work in costs), MAX_PRODUCTS)


def check_training(
    architecture: "PoolCNN", shape: tuple[int, ...], count: int, batch_size: int
) -> None:
    """Raise a ValueError if `count` such networks are too large to fit on images (N, H, W, C)."""
    net, image_shape = _network(architecture, shape[3]), (shape[1], shape[2])
    with refusing_the_fit():
        check_limit("networks", count, MAX_NETWORKS)
        check_limit("weights", count * net.weight_count, MAX_WEIGHTS)
        check_prediction([(net, image_shape)] * count)
        values = batch_size * _values(net, image_shape)
        check_limit("values in the feature maps of a batch", values, MAX_BATCH_VALUES)


def affordable_batch(architecture: "PoolCNN", shape: tuple[int, ...]) -> int:
    """The largest batch of images (N, H, W, C) that the default recipe may take."""
    values = _values(_network(architecture, shape[3]), (shape[1], shape[2]))
    return max(DEFAULT_BATCH_VALUES // values, SMALLEST_DEFAULT_BATCH)


@contextmanager
def refusing_the_fit() -> Iterator[None]:
    """Add to the message of `check_limit` what a user who fits can change."""
    try:
        yield
    except ValueError as error:
        raise ValueError(
            f"The fit is too large: {error}; lower image_size (--size), or use fewer channels, "
            "networks or images in a batch."
        ) from None


def _network(architecture: "PoolCNN", channels: int) -> Network:
    with refusing_the_fit():
        check_limit("weights", architecture.weight_count(channels), MAX_WEIGHTS)
    return architecture.random_network(0, channels)


def _values(net: Network, image_shape: Shape) -> int:
    return sum(values for values, _ in _costs(net, image_shape))


def _costs(net: Network, image_shape: Shape) -> Iterator[tuple[int, int]]:
    """For the image, each convolution and the scores: the map's values, and the products."""
    shapes = map_shapes(net.layers, image_shape)
    inputs = {id(layer): prod(shape) for layer, shape in zip(net.layers, shapes, strict=False)}
    yield prod(image_shape) * net.in_channels, 0
    for conv in net.convolutions:
        yield inputs[id(conv)] * conv.bias.size, inputs[id(conv)] * conv.kernel.size
    positions, weights = prod(shapes[-1]), net.output_weights
    yield positions * prod(weights.shape[1:]), positions * weights.size

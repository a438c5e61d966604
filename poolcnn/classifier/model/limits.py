"""The work and memory that a model implies, known from its shapes before anything is computed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import isqrt, prod
from typing import TYPE_CHECKING

from ...checks import Shape, check_limit
from ...networks.forward import map_shapes
from ...networks.network import Network
from ..backbones.backbone import MAX_PATCHES, Backbone
from ..views.scaling import Scaling
from ..views.scanning import PATCHES, USUAL_TILE

if TYPE_CHECKING:  # it imports Flax, which loading a model does not need
    from ...networks.module import PoolCNN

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


def check_prediction(networks: Sequence[Network], image_shape: Shape) -> None:
    """Raise a ValueError if predicting one image with these networks is beyond the limits."""
    check_limit("networks", len(networks), MAX_NETWORKS)
    costs = [cost for net in networks for cost in _costs(net, image_shape)]
    check_limit("values in one feature map", max(values for values, _ in costs), MAX_MAP_VALUES)
    check_limit("multiplications for one image", sum(work for _, work in costs), MAX_PRODUCTS)


def check_scanning(
    networks: Sequence[Network], scaling: Scaling, backbone: Backbone | None
) -> None:
    """As `check_prediction`, for networks that read images at a scale."""
    check_limit("pixels in the working size", scaling.most_area, MAX_IMAGE_PIXELS)
    side, grid = isqrt(scaling.most_area), scaling.grid
    if backbone:
        check_limit("patches in an image", scaling.most_windows, MAX_PATCHES)
        check_limit("attention heads", backbone.config.num_attention_heads, MAX_HEADS)
        widest = MAX_PATCHES * backbone.config.hidden_size * backbone.config.mlp_ratio
        check_limit("values in one feature map", widest, MAX_MAP_VALUES)
        side, grid = isqrt(MAX_PATCHES), PATCHES
    # Tiles overlap, so together they are larger than the image.
    windows = USUAL_TILE[0]
    tiled = -(-side // (windows * grid.stride)) * grid.pixels(windows)
    check_prediction(networks, (tiled, tiled))


def check_training(
    architecture: "PoolCNN", shape: tuple[int, ...], count: int, batch_size: int
) -> None:
    """Raise a ValueError if `count` such networks are too large to fit on images (N, H, W, C)."""
    net, image_shape = _network(architecture, shape[3]), (shape[1], shape[2])
    with refusing_the_fit():
        check_limit("networks", count, MAX_NETWORKS)
        check_limit("weights", count * net.weight_count, MAX_WEIGHTS)
        check_prediction([net] * count, image_shape)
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

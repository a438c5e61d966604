"""The architecture that the classifier uses when it does not search a grid."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from ...checks import Shape, whole
from ...networks.families import Family
from ...networks.forward import receptive_field
from ...networks.module import PoolCNN, per_block
from ..views.scanning import Grid

# The widths of the last blocks. Earlier ones, whose maps are large, are all as narrow as the first.
CHANNELS = (8, 16, 32, 48, 64)
HIGHEST_LEVEL = 4


def choose_architecture(
    family: Family,
    level: int | None,
    pools: tuple[int, ...] | None,
    channels: int | Sequence[int] | None,
    depth: int | None,
    image_shape: Shape,
    outputs: int | None,
) -> PoolCNN:
    """Theorem 1's sizes if a level, pools or an unpooled family is asked for, else a pyramid."""
    depth = 1 if depth is None else depth
    if level is None and pools is None and family in ("max-pool", "subsample"):
        return _pyramid(family, channels, depth, image_shape, outputs)
    if level is None:
        highest = max(min(HIGHEST_LEVEL, min(image_shape).bit_length() - 1), 1)
        level = highest if pools is None else np.size(pools) + 1
    if 2 ** whole("level", level) > min(image_shape):
        raise ValueError(
            f"the working size {image_shape} is too small for level={level}; use "
            f"level={min(image_shape).bit_length() - 1} or image_size={(2**level, 2**level)}"
        )
    return PoolCNN.for_level(
        family,
        level,
        pools,
        channels=16 if channels is None else channels,
        depth=depth,
        image_shape=image_shape,
        outputs=outputs,
    )


def _pyramid(
    family: Family,
    channels: int | Sequence[int] | None,
    depth: int,
    image_shape: Shape,
    outputs: int | None,
) -> PoolCNN:
    """Halve the map until one position sees the whole image, and can tell where things are."""
    blocks = next(n for n in count(2) if stack((1,) * n, None, family)[1].side >= max(image_shape))
    widths = (CHANNELS[:1] * blocks + CHANNELS)[-blocks:] if channels is None else channels
    architecture = stack(per_block(widths, blocks), outputs, family)[0]
    return architecture.clone(depth=depth, image_shape=image_shape)


def stack(
    channels: Sequence[int], outputs: int | None, family: Family = "max-pool"
) -> tuple[PoolCNN, Grid]:
    """Blocks of one 3×3 convolution with 2×2 pooling between them, and their windows."""
    filters, pools = (3,) * len(channels), (2,) * (len(channels) - 1)
    architecture = PoolCNN(family, tuple(channels), filters, 1, pools, (1, 1), outputs=outputs)
    narrow = architecture.clone(channels=(1,) * len(channels))  # a wide one is slow to draw
    return architecture, Grid(*receptive_field(narrow.random_network(0).layers))

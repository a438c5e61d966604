"""The architecture that the classifier uses when it does not search a grid."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from ...checks import Shape, whole
from ...networks.families import Family
from ...networks.forward import receptive_field
from ...networks.module import PoolCNN, per_block

# The widths of the last blocks. Earlier ones, whose maps are large, stay narrow.
LAST_CHANNELS = (16, 32, 48, 64)
EARLY_CHANNELS = 8
FILTER = 3

LEVEL_CHANNELS = 16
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
        channels=LEVEL_CHANNELS if channels is None else channels,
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

    def stack(blocks: int, widths: int | Sequence[int], depth: int) -> PoolCNN:
        filters, pools = (FILTER,) * blocks, (2,) * (blocks - 1)
        return PoolCNN(
            family, per_block(widths, blocks), filters, depth, pools, (1, 1), image_shape, outputs
        )

    blocks = next(
        blocks
        for blocks in count(2)
        if receptive_field(stack(blocks, 1, 1).random_network(0).layers)[0] >= max(image_shape)
    )
    widths = ((EARLY_CHANNELS,) * blocks + LAST_CHANNELS)[-blocks:]
    return stack(blocks, widths if channels is None else channels, depth)

"""The kernel that cuts a window out of each image and lays the images side by side."""

from dataclasses import replace

import numpy as np
from jax import Array

from .calls import IMAGES_LAST, Buffer, launch
from .machine import lanes_for
from .pieces import Piece
from .plans import Plan

IMAGES, ROW, ENTRIES, IMAGE_IN_TILE, ENTRY_IN_TILE = range(5)


def is_needed(shape: tuple[int, ...]) -> bool:
    """Whether a map of this shape has its images last. Otherwise XLA's own copy does as well."""
    return Buffer.of_map(shape).order == IMAGES_LAST


def cut(images: Array, corners: Array | None, shape: tuple[int, ...]) -> Array:
    """A map of this shape from images (N, H, W, C), starting `corners` numbers into each."""
    (channels, rows, columns, count), (_, height, width, _) = shape, images.shape
    entries, size = columns * channels, height * width * channels
    lanes = min(lanes_for(count), lanes_for(entries))
    operands = [images] if corners is None else [images, corners]
    buffers = [*(Buffer(x.shape, None, x.dtype) for x in operands), Buffer.of_map(shape)]
    strides = np.array(
        [
            (size, 1, 1),
            (width * channels, 0, entries * count),
            (1, 0, count),
            (size, 1, 0),
            (0, 0, count),
        ]
    )[:, [0, 2] if corners is None else [0, 1, 2]]
    counts = count, rows, entries, lanes, lanes
    plan = Plan.of([0] * len(buffers), list(zip(counts, strides, strict=True)))
    plan = plan.vectorized(IMAGES, lanes).vectorized(ENTRIES, lanes)
    plan = replace(plan, widths=(lanes, *[1] * (len(operands) - 1), lanes))
    # The corners are known only when the program runs, so the kernel itself keeps them in range.
    last = (count - 1) * size + ((rows - 1) * width + columns) * channels
    room = 0 if corners is None else images.size - last
    overreach = [room] + [0] * len(operands)
    return launch(_transpose, (), plan, operands, buffers, number=room, overreach=overreach)[0]


def _transpose(piece: Piece) -> None:
    code, lanes = piece.code, piece.lanes
    for images in piece.loop([IMAGES], piece.start):
        sources = [piece.strides[IMAGE_IN_TILE][0] * image for image in range(lanes)]
        if len(images) == 3:
            for image in range(lanes):
                corner = code.load_int(images[1] + 4 * image)
                is_outside = (corner < 0) | (corner > piece.number)
                sources[image] += code.where(is_outside, 0, corner) * 4
        for at in piece.loop([ROW, ENTRIES], images):
            tile = [piece.load(0, at[0] + source) for source in sources]
            # Interleaving the first half of the vectors with the second, log₂ times, transposes.
            order = [lane // 2 + lanes * (lane % 2) for lane in range(2 * lanes)]
            for _ in range(lanes.bit_length() - 1):
                pairs = zip(tile, tile[lanes // 2 :], strict=False)
                tile = [
                    code.shuffle(a, b, order[i : i + lanes]) for a, b in pairs for i in (0, lanes)
                ]
            for entry, vector in enumerate(tile):
                code.store(at[-1] + piece.strides[ENTRY_IN_TILE][-1] * entry, vector)

"""The kernel that applies a formula to every entry of maps, and stores or sums its results."""

from collections.abc import Callable, Sequence

import numpy as np
from jax import Array

from .calls import IMAGES_LAST, Buffer, launch
from .code import Variable
from .pieces import Piece
from .plans import Plan

CHANNEL, IMAGE, POSITION = range(3)
# The maps are taken in portions of this many numbers, channel by channel within each.
PORTION = 2**11


def run(
    formula: Callable, operands: Sequence[Array], shape: tuple[int, ...], sums: int
) -> list[Array]:
    """Apply a formula to maps of this shape and to vectors with one value a channel.

    The result is a map or, if `sums` is not 0, that many vectors of totals.
    """
    channels, height, width, images = shape
    whole, per_channel = Buffer.of_map(shape), Buffer((channels,))
    buffers = [per_channel if x.ndim == 1 else whole._replace(shape=x.shape) for x in operands]
    buffers += [per_channel] * sums or [whole]
    # A map of one channel serves for all channels.
    strides = [
        each.strides[[0, 3, 2]] * (each.shape[0] == channels, 1, 1)
        if each.order
        else np.array([1, 0, 0])
        for each in buffers
    ]
    loops = zip((channels, images, height * width), np.transpose(strides), strict=True)
    plan = Plan.of([0] * len(buffers), list(loops))
    plan = plan.split(POSITION, max(PORTION // (channels * images), 1))
    plan = plan.vectorized(IMAGE if whole.order == IMAGES_LAST else CHANNEL)
    if plan.counts[0, IMAGE] > plan.counts[0, POSITION]:
        plan = plan.reordered([CHANNEL, POSITION, IMAGE])
    options = formula, tuple(each is not per_channel for each in buffers), sums
    count = height * width * images
    return launch(_apply, options, plan, operands, buffers, number=count, sums=sums > 0)


def _apply(piece: Piece, formula: Callable, is_map: tuple[bool, ...], sums: int) -> None:
    operands, count = range(len(is_map) - max(sums, 1)), piece.vector(piece.number)
    for channel in piece.loop([0], piece.start):
        fixed = (piece.load(i, channel[i]) for i in operands if not is_map[i])
        per_entry = formula(piece.code, count, *fixed)
        totals = [Variable(piece.vector(0)) for _ in range(sums)]
        for at in piece.loop([1, 2], channel):
            results = per_entry(*(piece.load(i, at[i]) for i in operands if is_map[i]))
            if not sums:
                piece.code.store(at[-1], results[0])
            for total, result in zip(totals, results, strict=False):
                total.value += result
        for buffer, total in enumerate(totals, start=len(operands)):
            piece.accumulate(buffer, [(channel[buffer], total.value)])

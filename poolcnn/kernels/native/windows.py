"""Kernels that go through pooling windows. Buffers are maps before pooling, or after it."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from jax import Array

from ..geometry import OUTPUT, Geometry
from .calls import Buffer, launch
from .code import INT, Value, Variable
from .pieces import Cursor, Piece
from .plans import Plan

POSITIONS, WINDOW_ROW, WINDOW_COLUMN = [0, 1, 2], 3, 4
# A window is short, so the cost of its loops is shared among this many.
SIDE_BY_SIDE = 4


def run(
    kernel: Callable[[Piece], None],
    operands: Sequence[Array],
    results: Sequence[tuple[tuple[int, ...], type]],
    roles: Sequence[int],
    geometry: Geometry,
    number: int,
) -> list[Array]:
    """Run a kernel below. `roles` says of each operand and result whether it is INPUT or OUTPUT."""
    kinds = [*((x.shape, x.dtype) for x in operands), *results]
    buffers = [Buffer.of_map(shape, dtype) for shape, dtype in kinds]
    _, down, across, _ = np.transpose([buffer.strides for buffer in buffers])
    (rows, columns), (channels, _, _, images) = geometry.rectangles(OUTPUT), buffers[0].shape
    roles = list(roles)
    loops = [
        (rows.positions, rows.position_steps[:, roles] * down),
        (columns.positions, columns.position_steps[:, roles] * across),
        (channels * images, 1),  # all numbers of a position lie together, in either order
        (rows.taps, rows.tap_steps[:, roles] * down),
        (columns.taps, columns.tap_steps[:, roles] * across),
    ]
    plan = Plan.of(rows.starts[:, roles] * down + columns.starts[:, roles] * across, loops)
    plan = plan.vectorized(2)
    plan = plan.split(0, geometry.rows.outputs // plan.task_count())
    if plan.counts[:, 2].max() < plan.counts[:, 1].max():  # the longer loop goes inside
        plan = plan.reordered([0, 2, 1, 3, 4])
    return launch(kernel, (), plan, operands, buffers, number=number)


def maxima(piece: Piece) -> None:
    """x → each window's largest entry and, given a second result, the first place that has it."""
    code = piece.code
    for block in piece.blocks(POSITIONS, SIDE_BY_SIDE, piece.start):
        bests = [(Variable(piece.vector(-np.inf)), Variable(piece.vector(0, INT))) for _ in block]
        for entry, place in _window(piece, piece.origin):
            for at, (largest, winner) in zip(block, bests, strict=True):
                value = piece.load(0, at[0] + entry[0])
                wins = (value > largest.value) | code.isnan(value)
                largest.value = code.where(wins, value, largest.value)
                winner.value = code.where(wins, place, winner.value)
        for at, best in zip(block, bests, strict=True):
            for address, result in zip(at[1:], best, strict=False):
                code.store(address, result.value)


def pick(piece: Piece) -> None:
    """places, x → each window's entry at its place."""
    for at in piece.loop(POSITIONS, piece.start):
        wanted, picked = piece.load(0, at[0]), Variable(piece.vector(0))
        for entry, place in _window(piece, at):
            value = piece.load(1, entry[1])
            picked.value = piece.code.where(place.equals(wanted), value, picked.value)
        piece.code.store(at[2], picked.value)


def put(piece: Piece) -> None:
    """places, y → windows of zeros, with y at each one's place."""
    for at in piece.loop(POSITIONS, piece.start):
        wanted, value = piece.load(0, at[0]), piece.load(1, at[1])
        for entry, place in _window(piece, at):
            piece.code.store(entry[2], piece.code.where(place.equals(wanted), value, 0))


def means(piece: Piece) -> None:
    """x → each window's sum, divided by the piece's number."""
    for at in piece.loop(POSITIONS, piece.start):
        total = Variable(piece.vector(0))
        for row in piece.loop([WINDOW_ROW], at):
            part = Variable(piece.vector(0))  # row by row, a large window loses fewer digits
            for entry in piece.loop([WINDOW_COLUMN], row):
                part.value += piece.load(0, entry[0])
            total.value += part.value
        piece.code.store(at[1], total.value / piece.vector(piece.number))


def shares(piece: Piece) -> None:
    """y → windows that are filled with y, divided by the piece's number."""
    for at in piece.loop(POSITIONS, piece.start):
        share = piece.load(0, at[0]) / piece.vector(piece.number)
        for entry in piece.loop([WINDOW_ROW, WINDOW_COLUMN], at):
            piece.code.store(entry[1], share)


def _window(piece: Piece, at: Cursor) -> Iterator[tuple[Cursor, Value]]:
    """The entries of a window with their places. The piece's number is a whole window's width."""
    first, width = Variable(piece.vector(0, INT)), piece.vector(piece.number, INT)
    for row in piece.loop([WINDOW_ROW], at):
        place = Variable(first.value)
        for entry in piece.loop([WINDOW_COLUMN], row):
            yield entry, place.value
            place.value += 1
        first.value += width

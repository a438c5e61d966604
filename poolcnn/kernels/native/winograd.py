"""Correlations with fewer products, by Winograd's minimal filtering.

A square of 2×2 outputs of a 3×3 filter takes 36 products for each pair of channels. Mixed in the
right way, the 4×4 inputs and the filter give it with 16:

    square = Aᵀ [(Bᵀ patch B) ⊙ (G filter Gᵀ)] A

A 2×2 filter takes 9 for 16. The mixing is done once for each channel and not for each pair, so it
pays where there are many. Its factors are ±1 and ½, so small whole numbers stay exact.

A kernel mixes some patches into *slots* of a scratch buffer. For each of the 16 entries, it then
multiplies all slots with the mixed filter, as a small product of matrices in registers.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from math import gcd
from operator import add, mul, sub
from typing import Any, NamedTuple

import numpy as np
from jax import Array
from llvmlite import ir

from ..geometry import Geometry
from . import machine
from .calls import CHANNELS_LAST, Buffer, launch
from .code import FLOAT, Value, Variable
from .pieces import Cursor, Piece
from .products import matrix_product, register_block
from .squares import (
    OUT_CHANNEL,
    PATCH,
    POSITIONS,
    SQUARE,
    Ending,
    Finish,
    Patch,
    Table,
    W,
    X,
    Y,
    channel_blocks,
    plan_of,
    shared_out,
)


class Mixing(NamedTuple):
    """Bᵀ, G and A."""

    patch: list[list[int]]
    filter: list[list[float]]
    square: list[list[int]]


MIXINGS = {
    2: Mixing(
        [[1, -1, 0], [0, 1, 0], [0, -1, 1]], [[1, 0], [1, 1], [0, 1]], [[1, 0], [1, 1], [0, 1]]
    ),
    3: Mixing(
        [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, -1, 0, 1]],
        [[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]],
        [[1, 0], [1, 1], [1, -1], [0, 1]],
    ),
}
SCRATCH = 4  # a fifth role
IN_VECTOR, IN_LANE, ENTRY = range(OUT_CHANNEL + 1, OUT_CHANNEL + 4)
GRADIENT_SLOTS = 24
UNROLLED = 4  # input channels in one round of the innermost loop
# With fewer, the mixing costs more than it saves.
FEWEST_CHANNELS, FEWEST_SQUARES = 8, 16


def pays(geometry: Geometry, source: tuple[int, ...], result: tuple[int, ...]) -> bool:
    """Whether the kernels here are the quicker way between maps of these shapes."""
    rows, columns = geometry
    squares = (rows.outputs // 2) * (columns.outputs // 2) * source[3]
    return (
        geometry.is_dense
        and rows.taps in MIXINGS
        and source[0] % UNROLLED == 0
        and min(source[0], result[0]) >= FEWEST_CHANNELS
        and max(source[0], result[0]) >= 2 * FEWEST_CHANNELS
        and squares >= FEWEST_SQUARES
    )


def correlation(
    operands: Sequence[Array], geometry: Geometry, shape: tuple, ending: Ending, lead: int = 0
) -> list[Array]:
    """The output for x, w and perhaps a bias, as `ending` says. `lead` is that of `plan_of`."""
    x, w, *bias = operands
    taps, _, channels, outputs = w.shape
    mixed = matrix_product(_filter_mixing(taps), w.reshape(taps**2, -1))
    lanes = machine.lanes_for(outputs)
    (slots, width), in_lanes = register_block(-(-outputs // lanes)), gcd(channels, lanes)
    source, y = Buffer(x.shape, CHANNELS_LAST), Buffer(shape, CHANNELS_LAST)
    loops, roles = _loops(w.shape, in_lanes, lanes, slots), [*ending.roles, SCRATCH]
    plan = plan_of(geometry, source, y, loops, roles, pools=ending.pools, lead=lead)
    plan, tasks = shared_out(plan.with_widths(in_lanes, *[lanes] * len(roles[2:]), 1), w.size // 8)
    operands, entries = [x, mixed, *bias], len(mixed) * slots
    return launch(
        _forward,
        (taps, slots, width, ending),
        plan,
        operands,
        ending.buffers(source, operands, y),
        tasks=tasks,
        scratch=entries * (channels + width * lanes),
        overreach=[0] * len(ending.roles) + [entries * (in_lanes + width * lanes) - 1],
    )


def input_gradient(w: Array, g: Array, geometry: Geometry, shape: tuple) -> Array:
    """This is a correlation too, of g under the reversed filter."""
    back = Geometry(*(axis._replace(inputs=axis.outputs, outputs=axis.inputs) for axis in geometry))
    operands = g, w[::-1, ::-1].swapaxes(2, 3)
    return correlation(operands, back, shape, Ending(activates=False), lead=len(w) - 1)[0]


def weight_gradient(x: Array, g: Array, geometry: Geometry) -> Array:
    """Gᵀ [Σ (Bᵀ patch B) ⊙ (A square Aᵀ)] G, for output channels that fill their vectors."""
    taps, channels, outputs = geometry.rows.taps, len(x), len(g)
    shape, lanes = (taps, taps, channels, outputs), machine.lanes_for(outputs)
    in_lanes, registers = gcd(channels, lanes), machine.vectors().registers
    width = max(n for n in (1, 2, 3, 4) if outputs % (n * lanes) == 0 and n <= registers // 8)
    length = min(machine.lanes_for((registers - width - 1) // width), in_lanes)
    mixing, maps = _filter_mixing(taps), [Buffer(each.shape, CHANNELS_LAST) for each in (x, g)]
    loops = _loops(shape, in_lanes, lanes, GRADIENT_SLOTS)
    plan = plan_of(geometry, maps[0], maps[1], loops, [X, Y, W, SCRATCH])
    work = taps**2 * channels * outputs // 8
    plan, tasks = shared_out(plan.with_widths(in_lanes, lanes, lanes, 1), work)
    entries = len(mixing) * GRADIENT_SLOTS
    (mixed,) = launch(
        _weight_gradient,
        (taps, GRADIENT_SLOTS, length, width),
        plan,
        [x, g],
        [*maps, Buffer((len(mixing), channels * outputs))],
        sums=True,
        tasks=tasks,
        scratch=entries * (channels + width * lanes),
        overreach=[0, 0, 0, entries * (in_lanes + width * lanes) - 1],
    )
    return matrix_product(mixing.T, mixed).reshape(shape)


def _filter_mixing(taps: int) -> np.ndarray:
    return np.kron(MIXINGS[taps].filter, MIXINGS[taps].filter).astype(np.float32)


def _loops(shape: tuple[int, ...], in_lanes: int, lanes: int, slots: int) -> list[tuple[int, Any]]:
    """Those from OUT_CHANNEL on. The scratch buffer is (vectors of channels, entries, slots)."""
    (taps, _, channels, outputs), entries = shape, (shape[0] + 1) ** 2
    return [
        (outputs - lanes + 1, [0, 1, 1, 1, 0]),
        (channels // in_lanes, [in_lanes, 0, in_lanes * outputs, 0, entries * slots * in_lanes]),
        (in_lanes, [0, 0, outputs, 0, 0]),
        ((taps + 1) ** 2, [0, 0, channels * outputs, 0, 0]),
    ]


def _mixed(matrix: Any, table: Table) -> Table:
    """matrix · table · matrixᵀ, where every row of the matrix has a 1, and else only 0 and ±1."""

    def combined(factors: Sequence[int], values: Sequence[Value]) -> Value:
        plus, minus = ([x for f, x in zip(factors, values, strict=True) if f == s] for s in (1, -1))
        return reduce(sub, minus, reduce(add, plus))

    for _ in range(2):
        table = [[combined(factors, row) for row in table] for factors in matrix]
    return table


class _Slots(NamedTuple):
    """A part of the scratch buffer that is (entries, slots, lanes)."""

    slots: int
    lanes: int

    def at(self, start: Value, entry: Any, slot: Any) -> Value:
        return start + (start.like(entry) * self.slots + slot) * (4 * self.lanes)

    def load(self, address: Value) -> Value:
        return address.code.load(address, ir.VectorType(FLOAT, self.lanes))

    def fill(self, start: Value, slot: Value, matrix: Any, read: Callable) -> None:
        """Store the mixed table of what `read(row, column)` gives."""
        size, first = range(len(matrix[0])), self.at(start, 0, slot)
        table = _mixed(matrix, [[read(i, j) for j in size] for i in size])
        for entry, value in enumerate(value for row in table for value in row):
            start.code.store(self.at(first, entry, 0), value)


def _filled_slots(
    piece: Piece, taps: int, slots: int, y: int, prefetches: bool
) -> Iterator[tuple[Value, Value]]:
    """Mix patches until the slots are full. Yields their count, and the list of their squares."""
    code, patch, inputs = piece.code, Patch(piece, X, PATCH, taps + 1), piece.form.widths[X]
    patches, squares = _Slots(slots, inputs), code.scratch(slots)
    count = Variable(code.constant(0))
    left = Variable(reduce(mul, (piece.counts[loop] for loop in POSITIONS)))
    for at in piece.loop(POSITIONS, piece.start):
        for crosses in patch.cases():
            for vector in piece.loop([IN_VECTOR], at):
                read = partial(patch.read, patches.load, vector[X], crosses=crosses)
                if prefetches:
                    patch.prefetch(vector[X])
                patches.fill(vector[-1], count.value, MIXINGS[taps].patch, read)
        code.store(squares + count.value * 8, at[y])
        count.value += 1
        left.value -= 1
        with code.when(count.value.equals(slots) | left.value.equals(0)):
            yield count.value, squares
            count.value = code.constant(0)


def _other_slots(piece: Piece, taps: int, slots: int, width: int) -> list[Value]:
    """Behind the patches, where the slots of each vector of output channels begin."""
    first = piece.start[-1] + piece.counts[IN_VECTOR] * piece.strides[IN_VECTOR][-1]
    return [first + 4 * (taps + 1) ** 2 * slots * piece.lanes * q for q in range(width)]


def _forward(piece: Piece, taps: int, slots: int, width: int, ending: Ending) -> None:
    code, lanes, w, y = piece.code, piece.lanes, 1, ending.output
    patches, products = _Slots(slots, piece.form.widths[X]), _Slots(slots, lanes)
    starts, unmixing = _other_slots(piece, taps, slots, width), np.transpose(MIXINGS[taps].square)

    def multiply(entry: Value, channels: list[Value]) -> None:
        sums = {key: Variable(piece.vector(0)) for key in np.ndindex(slots, width)}
        at: Cursor = [*piece.start[:-1], patches.at(piece.start[-1], entry, 0)]
        at[w] += entry * piece.strides[ENTRY][w]
        for vector in piece.loop([IN_VECTOR], at):
            rounds = code.repeat(piece.counts[IN_LANE] / UNROLLED)
            for lane in (each * UNROLLED + more for each in rounds for more in range(UNROLLED)):
                row = vector[w] + lane * piece.strides[IN_LANE][w]
                weights = [piece.load(w, row + channel * 4) for channel in channels]
                for slot in range(slots):
                    first = piece.load(-1, patches.at(vector[-1] + lane * 4, 0, slot))
                    for q, second in enumerate(weights):
                        sums[slot, q].value = code.multiply_add(first, second, sums[slot, q].value)
        for (slot, q), total in sums.items():
            code.store(products.at(products.at(starts[q], entry, 0), 0, slot), total.value)

    entries = np.arange((taps + 1) ** 2).reshape(taps + 1, -1).tolist()
    for count, squares in _filled_slots(piece, taps, slots, y, ending.prefetches):
        for channels in channel_blocks(piece, width, lanes):
            for entry in code.repeat(piece.counts[ENTRY]):
                multiply(entry, channels)
            finishes = [Finish(piece, ending, channel) for channel in channels]
            for slot in code.repeat(count):
                for start, finish in zip(starts, finishes, strict=True):
                    first = products.at(start, 0, slot)
                    table = [[products.load(products.at(first, e, 0)) for e in r] for r in entries]
                    finish(_mixed(unmixing, table), code.load(squares + slot * 8), crosses=True)


def _weight_gradient(piece: Piece, taps: int, slots: int, length: int, width: int) -> None:
    code, lanes, w = piece.code, piece.lanes, 2
    patches, slopes = _Slots(slots, piece.form.widths[X]), _Slots(slots, lanes)
    starts, square = _other_slots(piece, taps, slots, width), Patch(piece, Y, SQUARE, 2)

    def accumulate(entry: Value, at: Cursor, lane: Value, channel: Value, count: Value) -> None:
        corner = at[w] + entry * piece.strides[ENTRY][w] + channel * 4
        rows = [corner + (lane + p) * piece.strides[IN_LANE][w] for p in range(length)]
        addresses = {(p, q): rows[p] + 4 * lanes * q for p, q in np.ndindex(length, width)}
        sums = {key: Variable(piece.load(w, address)) for key, address in addresses.items()}
        for slot in code.repeat(count):
            seconds = [slopes.load(slopes.at(start, entry, slot)) for start in starts]
            for p in range(length):
                first = piece.load(-1, patches.at(at[-1] + lane * 4, entry, slot) + 4 * p)
                for q, second in enumerate(seconds):
                    sums[p, q].value = code.multiply_add(first, second, sums[p, q].value)
        for key, address in addresses.items():
            code.store(address, sums[key].value)

    for count, squares in _filled_slots(piece, taps, slots, Y, prefetches=True):
        for channels in channel_blocks(piece, width, lanes):
            for slot in code.repeat(count):
                for start, channel in zip(starts, channels, strict=True):
                    corner = code.load(squares + slot * 8) + channel * 4
                    read = partial(square.read, slopes.load, corner, crosses=True)
                    square.prefetch(corner)
                    slopes.fill(start, slot, MIXINGS[taps].square, read)
            for entry in code.repeat(piece.counts[ENTRY]):
                for at in piece.loop([IN_VECTOR], piece.start):
                    for block in code.repeat(piece.counts[IN_LANE] / length):
                        accumulate(entry, at, block * length, channels[0], count)

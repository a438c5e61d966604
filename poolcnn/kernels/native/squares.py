"""Correlations that compute a square of 2×2 outputs at once, from the *patch* of inputs under it.

Such a square is one window of a 2×2 max-pooling, so the map before that pooling is never stored.
This file has what the kernels for squares share, and the plain one among them.
"""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import groupby, product
from operator import and_
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from ..geometry import Axis, Geometry
from . import machine
from .calls import IMAGES_LAST, Buffer, launch
from .code import INT, Value, Variable
from .pieces import Piece
from .plans import Plan
from .products import register_block

# The loops with which every plan of squares begins. The two after the positions go through the part
# of a patch that lies inside the input, and the next two through that of the square. The two last
# ones go nowhere: each counts one more than the entries of a patch that lie before the map.
POSITIONS, PATCH, SQUARE, LEAD = [0, 1, 2], [3, 4], [5, 6], [7, 8]
OUT_CHANNEL = 9
X, Y, W, BIAS = range(4)  # the roles of the buffers

Table = list[list[Any]]

# The plain kernel holds its weights in registers, and has no loop over the channels.
MOST_CHANNELS, TAPS, FEWEST_OUTPUTS = 3, (2, 3), 8
# A large map comes from main memory, so it is asked for this many squares before it is needed.
AHEAD = 48


class Ending(NamedTuple):
    """What becomes of a square of sums.

    Attributes:
        activates: Whether a bias, the third operand, and the ReLU are applied.
        pools: Whether only the largest entry is kept.
        places: Whether a second result says which one that is.
    """

    activates: bool
    pools: bool = False
    places: bool = False

    @property
    def output(self) -> int:
        """The index of the output among the buffers."""
        return 2 + self.activates

    @property
    def prefetches(self) -> bool:
        """Plain sums are for training, whose maps outgrow the cache. A prediction's stay in it."""
        return not self.activates

    @property
    def roles(self) -> list[int]:
        """Those of the buffers."""
        return [X, W, *[BIAS] * self.activates, Y, *[Y] * self.places]

    def buffers(self, x: Buffer, operands: Sequence[Array], y: Buffer) -> list[Buffer]:
        """Those of the operands and the results."""
        weights = [Buffer(each.shape) for each in operands[1:]]
        return [x, *weights, y, *[y._replace(dtype=np.int32)] * self.places]


def pays(geometry: Geometry, source: tuple, result: tuple, pools: bool) -> bool:
    """Whether the plain kernel is the quicker way between maps of these shapes."""
    fits = geometry.is_dense and geometry.rows.taps in TAPS and source[0] <= MOST_CHANNELS
    return fits and (pools or result[0] >= FEWEST_OUTPUTS)


def correlation(
    operands: Sequence[Array], geometry: Geometry, shape: tuple, ending: Ending
) -> list[Array]:
    """The output for x, w and perhaps a bias, as `ending` says."""
    (x, w, *_), y = operands, Buffer.of_map(shape)
    source = Buffer.of_map(x.shape)
    if across_images := y.order == IMAGES_LAST:
        source = source._replace(order=IMAGES_LAST)
    taps, _, channels, outputs = w.shape
    lanes = 1 if across_images else machine.lanes_for(outputs)
    loops = [
        (outputs - lanes + 1, [0, y.strides[0], 1, 1]),
        (channels, [source.strides[0], 0, 0, 0]),
        (taps**2 * channels, [0, 0, outputs, 0]),
    ]
    plan = plan_of(geometry, source, y, loops, ending.roles, pools=ending.pools)
    if across_images:
        plan = plan.vectorized(POSITIONS[2])
    else:
        plan = plan.with_widths(1, *[lanes] * len(ending.roles[1:]))
    plan, tasks = shared_out(plan, 4 * w.size // lanes)
    _, width = register_block(-(-outputs // lanes))
    options = taps, channels, int(source.strides[0]) * (channels > 1), width, ending
    return launch(_plain, options, plan, operands, ending.buffers(source, operands, y), tasks=tasks)


def plan_of(
    geometry: Geometry,
    x: Buffer,
    y: Buffer,
    loops: Sequence[tuple[int, Sequence[int]]],
    roles: list[int],
    *,
    pools: bool = False,
    lead: int = 0,
) -> Plan:
    """Rectangles of squares that meet the border alike. `loops` follow, with a stride a role.

    The first patch begins `lead` entries before the map.
    """
    runs = np.array(list(product(*(_runs(axis, lead) for axis in geometry))))
    square, count, entry, entries, before, outputs = runs.transpose(2, 1, 0)
    units = np.eye(len(loops[0][1]), dtype=int)
    in_x, in_y = np.outer(x.strides, units[X]), np.outer(y.strides, units[Y])
    next_square = in_y[1:3] * (1 if pools else 2)
    every = [
        *zip(count, 2 * in_x[1:3] + next_square, strict=True),
        (x.shape[3], in_x[3] + in_y[3]),
        *zip(entries, in_x[1:3], strict=True),
        *zip(outputs, in_y[1:3] * (not pools), strict=True),
        *zip(before + 1, 0 * in_x[1:3], strict=True),
        *loops,
    ]
    starts = entry.T @ in_x[1:3] + square.T @ next_square
    return Plan.of(starts[:, roles], [(n, np.take(strides, roles)) for n, strides in every])


def shared_out(plan: Plan, work: int) -> tuple[Plan, int]:
    """The plan cut for threads, and its number of tasks, if a square takes this many products."""
    squares = int(plan.counts[:, POSITIONS].prod(axis=1).sum())
    tasks = plan.task_count(3 * squares * work)  # loads and stores take longer than the products
    return plan.blocked(POSITIONS, -(-squares // tasks)).merged(*POSITIONS[1:]), tasks


def _runs(axis: Axis, lead: int) -> Iterator[tuple[int, ...]]:
    """The first square and their number, the first input, and the counts of the border's loops."""
    corners = np.arange(0, axis.outputs, 2)
    begins, ends = (np.clip(corners - lead + far, 0, axis.inputs) for far in (0, axis.taps + 1))
    outputs = np.minimum(axis.outputs - corners, 2)
    borders = np.transpose([ends - begins, begins - corners + lead, outputs]).tolist()
    for border, run in groupby(range(len(corners)), borders.__getitem__):
        first, *others = run
        yield first, 1 + len(others), begins[first], *border


class Patch:
    """Reads a table of `size` × `size` entries of a buffer, with zeros outside the map."""

    def __init__(self, piece: Piece, buffer: int, loops: Sequence[int], size: int) -> None:
        self.code, self.offsets, self.inside = piece.code, [], []
        for loop, lead in zip(loops, LEAD, strict=True):
            count, before = piece.counts[loop], (piece.counts[lead] - 1) * int(loops == PATCH)
            steps = [count.like(index) - before for index in range(size)]
            self.inside.append([(step > -1) & (step < count) for step in steps])
            kept = map(self.code.where, self.inside[-1], steps, [0] * size)
            self.offsets.append([step * piece.strides[loop][buffer] for step in kept])
        self.ahead = ahead(piece, buffer)
        self.is_whole = reduce(and_, [*self.inside[0], *self.inside[1]])

    def cases(self) -> Iterator[bool]:
        """Code is written twice, so that only patches that cross the border pay for their zeros."""
        with self.code.builder.if_else(self.is_whole.raw) as branches:
            for branch, crosses in zip(branches, (False, True), strict=True):
                with branch:
                    yield crosses

    def prefetch(self, corner: Value) -> None:
        """Ask for the two new columns of a later patch."""
        for down, across in product(self.offsets[0], self.offsets[1][-2:]):
            self.code.prefetch(corner + self.ahead + down + across)

    def read(self, load: Any, corner: Value, row: int, column: int, crosses: bool) -> Value:
        """One entry, which `load` gets from an address."""
        value = load(corner + self.offsets[0][row] + self.offsets[1][column])
        is_inside = self.inside[0][row] & self.inside[1][column]
        return self.code.where(is_inside, value, 0) if crosses else value


def ahead(piece: Piece, buffer: int) -> Value:
    """How far on the memory lies that is needed `AHEAD` squares later."""
    _, column, image = POSITIONS
    columns = piece.code.constant(AHEAD) / piece.counts[image] + 1
    return piece.strides[column][buffer] * columns


def channel_blocks(piece: Piece, width: int, step: int) -> Iterator[list[Value]]:
    """`width` output channels at a time, `step` apart. Those past the end are moved back to it."""
    first, last = Variable(piece.code.constant(0)), piece.counts[OUT_CHANNEL] - 1
    for _ in piece.code.while_(lambda: first.value < last + step):
        channels = (first.value + step * index for index in range(width))
        yield [piece.code.where(each > last, last, each) for each in channels]
        first.value += step * width


class Finish:
    """Carries out an `Ending` for one vector of output channels."""

    def __init__(self, piece: Piece, ending: Ending, channel: Value) -> None:
        self.piece, self.ending, y = piece, ending, ending.output
        self.offset, self.ahead = channel * piece.strides[OUT_CHANNEL][y], ahead(piece, y)
        self.bias = piece.load(2, piece.start[2] + channel * 4) if ending.activates else None
        self.steps = [(piece.counts[loop] - 1) * piece.strides[loop][y] for loop in SQUARE]

    def __call__(self, square: Table, corner: Value, crosses: bool) -> None:
        code, (down, across), first = self.piece.code, self.steps, corner + self.offset
        if self.ending.pools:
            largest, place = self._largest(square, crosses)
            square = [[largest]]
            if self.ending.places:
                y, places = self.piece.start[self.ending.output :][:2]
                code.store(first - y + places, place)
        # At the border two entries have one address, so the one inside the map is stored last.
        for i, j in list(np.ndindex(len(square), len(square)))[::-1]:
            total, address = square[i][j], first + down * i + across * j
            if self.bias:
                total = code.where((shifted := total + self.bias) < 0, 0, shifted)
            code.store(address, total)
            if self.ending.prefetches:
                code.prefetch(address + self.ahead)

    def _largest(self, square: Table, crosses: bool) -> tuple[Value, Value]:
        """The largest entry inside the map, or NaN if one is, and the first place that has it."""
        code, ((first, right), (below, last)) = self.piece.code, square
        if crosses:
            has_row, has_column = (self.piece.counts[loop] > 1 for loop in SQUARE)
            inside = has_column, has_row, has_row & has_column
            right, below, last = map(code.where, inside, (right, below, last), [first] * 3)

        def larger(a: list[Value], b: list[Value]) -> list[Value]:
            return [code.where(b[0] > a[0], *each) for each in zip(b, a, strict=True)]

        values = first, right, below, last
        entries = [[value, self.piece.vector(place, INT)] for place, value in enumerate(values)]
        largest, place = larger(larger(*entries[:2]), larger(*entries[2:]))
        has_nan = (code.isnan(first) | code.isnan(right)) | (code.isnan(below) | code.isnan(last))
        return code.where(has_nan, np.nan, largest), place


def _plain(piece: Piece, taps: int, channels: int, stride: int, width: int, ending: Ending) -> None:
    code, w, y = piece.code, 1, ending.output
    patch, terms = Patch(piece, X, PATCH, taps + 1), list(np.ndindex(channels, taps, taps))
    next_row = piece.strides[-1][w]
    rows = [piece.start[w] + next_row * ((u * taps + v) * channels + c) for c, u, v in terms]
    for block in channel_blocks(piece, width, piece.form.widths[w]):
        weights = [[piece.load(w, row + channel * 4) for channel in block] for row in rows]
        finishes = [Finish(piece, ending, channel) for channel in block]
        for crosses in patch.cases():
            for at in piece.loop(POSITIONS, piece.start):
                sums = dict.fromkeys(np.ndindex(width, 2, 2), piece.vector(0))
                for (c, u, v), own in zip(terms, weights, strict=True):
                    load = partial(_channel, piece, 4 * stride * c)
                    for i, j in np.ndindex(2, 2):
                        entry = patch.read(load, at[X], u + i, v + j, crosses)
                        for q, weight in enumerate(own):
                            sums[q, i, j] = code.multiply_add(entry, weight, sums[q, i, j])
                for q, finish in enumerate(finishes):
                    finish([[sums[q, i, j] for j in (0, 1)] for i in (0, 1)], at[y], crosses)


def _channel(piece: Piece, offset: int, address: Value) -> Value:
    return piece.load(X, address + offset)

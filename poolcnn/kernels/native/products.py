"""The correlation and its two gradients, as one register-blocked kernel.

Each is a sum of products, result[p, q] = Σ_t first[p, t] · second[q, t]. A block of results stays
in registers while t runs, so each number that is loaded is used several times. What p, q and t are
is the plan's business:

    result            first   p                second   q            t
    output            x       position, image  w        out channel  tap, in channel
    input gradient    g       position, image  w        in channel   tap, out channel
    weight gradient   x       tap, in channel  g        out channel  position, image

A piece is a rectangle of positions at which the same taps lie inside the map, so nothing is padded
or copied.
"""

from itertools import product
from typing import Any

import numpy as np
from jax import Array

from ..geometry import INPUT, OUTPUT, WEIGHTS, Geometry
from . import machine
from .calls import CHANNELS_LAST, IMAGES_LAST, Buffer, launch
from .code import Variable
from .pieces import Piece
from .plans import Plan

ROW, COLUMN, IMAGE, TAP_ROW, TAP_COLUMN, IN_CHANNEL, OUT_CHANNEL = range(7)
FIRST, SECOND = 0, 1
BIAS = 3  # a fourth role, after the input, the weights and the output

# A weight gradient goes through its maps once for each block, so it takes them in portions of this
# many numbers, which stay in the cache.
PORTION = 2**14
LONGEST_BLOCK = 8


def correlation(
    a: Array, b: Array, bias: Array | None, yields: int, geometry: Geometry, shape: tuple[int, ...]
) -> Array:
    """The role `yields` from the two others. With a bias, the output is relu(sums + bias)."""
    given = dict(zip((role for role in range(3) if role != yields), (a, b), strict=True))
    shapes = [given[role].shape if role in given else shape for role in range(3)]
    buffers, lane_loop = _buffers(shapes, yields, has_bias=bias is not None)
    positions, taps = [ROW, COLUMN, IMAGE], [TAP_ROW, TAP_COLUMN]
    roles, outer, inner, terms = {
        OUTPUT: ([INPUT, WEIGHTS, OUTPUT], positions, OUT_CHANNEL, [*taps, IN_CHANNEL]),
        INPUT: ([OUTPUT, WEIGHTS, INPUT], positions, IN_CHANNEL, [*taps, OUT_CHANNEL]),
        WEIGHTS: ([INPUT, OUTPUT, WEIGHTS], [*taps, IN_CHANNEL], OUT_CHANNEL, positions),
    }[yields]
    operands, ordered = [given[role] for role in roles[:2]], [buffers[role] for role in roles]
    if bias is not None:
        operands.append(bias)
        ordered.insert(2, Buffer(bias.shape))
        roles.insert(2, BIAS)

    plan = _plan(buffers, geometry, by=INPUT if yields == INPUT else OUTPUT, roles=roles)
    plan = plan.vectorized(lane_loop)
    if yields == WEIGHTS:
        numbers = (shapes[INPUT][0] + shapes[OUTPUT][0]) * (plan.widths[0])
        plan = plan.blocked(positions, max(PORTION // numbers, 64))
    elif (tasks := plan.task_count()) > 1:
        plan = plan.split(ROW, shape[1] // tasks)
    plan = plan.merged(*outer[1:]).merged(*terms[1:])
    # A loop's own cost counts least where it is long, so the longest go innermost.
    longest = plan.counts.max(axis=0).__getitem__
    plan = plan.reordered(
        [outer[0], *sorted(outer[1:], key=longest), inner, *sorted(terms, key=longest)]
    )
    adds = yields == WEIGHTS or lane_loop in terms
    options, tasks = (*register_block(int(plan.counts[:, 3].max())), adds), plan.task_count()
    # A map is too large for each task to add into a copy of its own.
    tasks = 1 if adds and yields != WEIGHTS else tasks
    return launch(_products, options, plan, operands, ordered, sums=adds, tasks=tasks)[0]


def matrix_product(a: Any, b: Array) -> Array:
    """Of small matrices, for which XLA would wake its threads."""
    (rows, terms), columns, once = a.shape, b.shape[1], [(1, 0)] * 2
    loops = [
        *once,
        (rows, [terms, 0, columns]),
        (columns, [0, 1, 1]),
        *once,
        (terms, [1, columns, 0]),
    ]
    plan = Plan.of([0] * 3, loops).vectorized(3)
    buffers = [Buffer(a.shape), Buffer(b.shape), Buffer((rows, columns))]
    return launch(_products, (*register_block(2), False), plan, [a, b], buffers, tasks=1)[0]


def _buffers(
    shapes: list[tuple[int, ...]], yields: int, has_bias: bool
) -> tuple[list[Buffer], int]:
    """The input, the weights and the output in memory, and the loop along which vectors run."""
    x, w, y = Buffer.of_map(shapes[INPUT]), Buffer(shapes[WEIGHTS]), Buffer.of_map(shapes[OUTPUT])
    is_score = yields == OUTPUT and w.shape[3] == 1 and not has_bias
    if is_score and x.order == CHANNELS_LAST and x.shape[0] >= machine.vectors().lanes:
        return [x, w, y], IN_CHANNEL  # one output fills no vector, but its terms do
    if (x if yields == INPUT else y).order == IMAGES_LAST:
        return [x._replace(order=IMAGES_LAST), w, y._replace(order=IMAGES_LAST)], IMAGE
    assert (x if yields == INPUT else y).order == CHANNELS_LAST
    if yields == INPUT:
        return [x, w._replace(order=(0, 1, 3, 2)), y], IN_CHANNEL
    return [x, w, y], OUT_CHANNEL


def _plan(buffers: list[Buffer], geometry: Geometry, by: int, roles: list[int]) -> Plan:
    """The seven loops, over the input, the weights, the output and the bias as `roles` lists."""
    x, w, y = (buffer.strides for buffer in buffers)
    down, across = np.array([x[1], w[0], y[1], 0]), np.array([x[2], w[1], y[2], 0])
    rows, columns = geometry.rectangles(by)
    (channels, _, _, images), outputs = buffers[INPUT].shape, buffers[OUTPUT].shape[0]

    def along(steps: np.ndarray, strides: np.ndarray) -> np.ndarray:
        return steps[:, [0, 1, 2, 2]] * strides

    loops = [
        (rows.positions, along(rows.position_steps, down)),
        (columns.positions, along(columns.position_steps, across)),
        (images, np.array([x[3], 0, y[3], 0])),
        (rows.taps, along(rows.tap_steps, down)),
        (columns.taps, along(columns.tap_steps, across)),
        (channels, np.array([x[0], w[2], 0, 0])),
        (outputs, np.array([0, w[3], y[0], 1])),
    ]
    starts = along(rows.starts, down) + along(columns.starts, across)
    return Plan.of(starts[:, roles], [(count, strides[..., roles]) for count, strides in loops])


def register_block(seconds: int) -> tuple[int, int]:
    """How many p and q a block has: as many as fill the registers, with q in equal blocks."""
    registers = machine.vectors().registers
    blocks = -(-seconds // (registers // 8))
    width = -(-seconds // blocks)
    return min((registers - width - 1) // width, LONGEST_BLOCK), width


def _products(piece: Piece, length: int, width: int, adds: bool) -> None:
    code, result = piece.code, len(piece.start) - 1
    for ps in piece.blocks([0, 1, 2], length, piece.start):
        for qs in piece.blocks([3], width, piece.origin):
            sums = {pq: Variable(piece.vector(0)) for pq in product(range(length), range(width))}
            seconds = [piece.start[SECOND] + q[SECOND] for q in qs]
            for t in piece.loop([4, 5, 6], piece.origin):
                loaded = [piece.load(SECOND, address + t[SECOND]) for address in seconds]
                for p, cursor in enumerate(ps):
                    first = piece.load(FIRST, cursor[FIRST] + t[FIRST])
                    for q, second in enumerate(loaded):
                        sums[p, q].value = code.multiply_add(first, second, sums[p, q].value)

            if result == 3:  # there is a bias
                biases = [piece.load(2, piece.start[2] + q[2]) for q in qs]
                for (_, q), total in sums.items():
                    shifted = total.value + biases[q]
                    total.value = code.where(shifted < 0, 0, shifted)
            ends = [(ps[p][result] + qs[q][result], total.value) for (p, q), total in sums.items()]
            if adds:
                piece.accumulate(result, ends)
            else:
                for address, value in ends:
                    code.store(address, value)

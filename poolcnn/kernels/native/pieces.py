"""A piece of a plan as a kernel sees it: loops that move a cursor through the buffers."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from .code import FLOAT, INT, Code, Value, Variable
from .plans import Plan

# An address or an offset in each buffer, in bytes.
Cursor = list[Value]


class Form(NamedTuple):
    """All that a kernel's machine code depends on, beside its own options."""

    loops: int
    widths: tuple[int, ...]
    integers: tuple[bool, ...]  # which buffers hold int32, not float32


def encoded(plan: Plan, number: int) -> np.ndarray:
    """The pieces as the rows of integers that `Piece` reads."""
    pieces = len(plan.starts)
    loops = np.concatenate([plan.counts[:, :, None], plan.strides], axis=2).reshape(pieces, -1)
    return np.column_stack([plan.repeated, np.full(pieces, number), plan.starts, loops])


def each_piece(code: Code, form: Form) -> Iterator["Piece"]:
    """A kernel's outermost loop, over the pieces of its task."""
    buffers, begin, end = code.arguments
    addresses = [code.load(buffers + 8 * index) for index in range(len(form.widths))]
    row = Variable(begin)
    for _ in code.while_(lambda: row.value < end):
        yield Piece(code, form, row.value, addresses)
        row.value += 4 * (2 + len(addresses) + form.loops * (1 + len(addresses)))


def moved(cursor: Cursor, by: Cursor) -> Cursor:
    """The sum of two cursors."""
    return [a + b for a, b in zip(cursor, by, strict=True)]


class Piece:
    """One row of a plan, read while the kernel runs.

    Attributes:
        start: The address at which the piece starts in each buffer.
        origin: The cursor of no offset.
        number: An integer whose meaning is the kernel's own.
    """

    def __init__(self, code: Code, form: Form, row: Value, addresses: Cursor) -> None:
        self.code, self.form, self.lanes = code, form, max(form.widths)
        fields = (code.load_int(row + 4 * index) for index in range(2**31))
        self.repeated, self.number = next(fields), next(fields)
        self.start = [address + next(fields) * 4 for address in addresses]
        self.origin = [code.constant(0)] * len(addresses)
        self.counts, self.strides = [], []
        for _ in range(form.loops):
            self.counts.append(next(fields))
            self.strides.append([next(fields) * 4 for _ in addresses])

    def loop(self, loops: Sequence[int], at: Cursor) -> Iterator[Cursor]:
        """Move a cursor through these loops of the plan, the first outermost."""
        if not loops:
            yield at
            return
        cursor = [Variable(value) for value in at]
        for _ in self.code.repeat(self.counts[loops[0]]):
            yield from self.loop(loops[1:], [each.value for each in cursor])
            for each, stride in zip(cursor, self.strides[loops[0]], strict=True):
                each.value += stride

    def blocks(self, loops: Sequence[int], size: int, at: Cursor) -> Iterator[list[Cursor]]:
        """Like `loop`, but `size` cursors at a time. A last block repeats its last cursor."""
        code, counts = self.code, [self.counts[loop] for loop in loops]
        # When a loop ends, the cursor goes back to that loop's beginning and on in the outer one.
        jumps, back = [], self.origin
        for loop in reversed(loops):
            jumps.append([a - b for a, b in zip(self.strides[loop], back, strict=True)])
            back = moved(back, [stride * (self.counts[loop] - 1) for stride in self.strides[loop]])
        left = Variable(prod(counts[1:], start=counts[0]))  # type: ignore[call-overload]
        cursor, indices = [Variable(x) for x in at], [Variable(code.constant(0)) for _ in loops[1:]]

        def step() -> Cursor:
            """Return the cursor and move it on, carrying from loop to loop as an odometer does."""
            here, jump, carry = [each.value for each in cursor], jumps[0], code.constant(1)
            for index, count, outer in zip(indices, counts[::-1], jumps[1:], strict=False):
                raised = index.value + carry
                ends = raised.equals(count)
                index.value, carry = (
                    code.where(ends, 0, raised),
                    code.where(ends, 1, self.origin[0]),
                )
                jump = [code.where(ends, a, b) for a, b in zip(outer, jump, strict=True)]
            left.value -= 1
            for each, now, by in zip(cursor, here, jump, strict=True):
                each.value = now + code.where(left.value > 0, by, 0)
            return here

        for _ in code.while_(lambda: left.value > 0):
            block = [[Variable(each.value) for each in cursor] for _ in range(size)]
            # Most blocks lie inside the innermost loop, where the cursors are a stride apart.
            ahead = (indices[0].value if indices else counts[0] - left.value) + size
            with code.builder.if_else((ahead < counts[-1]).raw) as (inside, across):
                with inside:
                    for place in block:
                        for own, each, stride in zip(place, cursor, jumps[0], strict=True):
                            own.value, each.value = each.value, each.value + stride
                    left.value -= size
                    for index in indices[:1]:
                        index.value = ahead
                with across:
                    for place in block:
                        for own, value in zip(place, step(), strict=True):
                            own.value = value
            yield [[own.value for own in place] for place in block]

    def vector(self, number: Any, kind: ir.Type = FLOAT) -> Value:
        """A vector of a Python number, or of an integer from the plan."""
        if isinstance(number, Value):
            return self.code.broadcast(self.code.convert(number, kind), self.lanes)
        return self.code.constant(number, ir.VectorType(kind, self.lanes))

    def load(self, buffer: int, address: Value) -> Value:
        """A vector from a buffer, or its one number in every lane."""
        kind = INT if self.form.integers[buffer] else FLOAT
        if self.form.widths[buffer] < self.lanes:
            return self.code.broadcast(self.code.load(address, kind), self.lanes)
        return self.code.load(address, ir.VectorType(kind, self.lanes))

    def accumulate(self, buffer: int, sums: Sequence[tuple[Value, Value]]) -> None:
        """Add vectors at addresses of a buffer; their sums of lanes, if it holds single numbers.

        Neither a repeated lane nor a repeated address counts twice.
        """
        code, news = self.code, []
        is_repeated = self.vector(list(range(self.lanes)), INT) < self.vector(self.repeated, INT)
        for address, vector in sums:
            addend = code.where(is_repeated, 0, vector)
            if self.form.widths[buffer] < self.lanes:
                addend = code.sum_of_lanes(addend)
            news.append(code.load(address, addend.raw.type) + addend)
        for (address, _), new in zip(sums, news, strict=True):
            code.store(address, new)

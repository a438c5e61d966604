"""Puts a kernel and its checked plan into a JAX program, and says how maps lie in memory."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from math import prod
from operator import add
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from . import xla
from .code import Code
from .machine import lanes_for
from .pieces import Form, each_piece, encoded
from .plans import Plan

# The axes of a map (C, H, W, N) in memory, outermost first. In both orders the numbers of one
# position lie together. Vectors run along the last axis.
IMAGES_LAST, CHANNELS_LAST = (1, 2, 0, 3), (1, 2, 3, 0)

# A result that is a sum has a copy for each task, and these have to be cleared and added up.
MOST_COPIES = 8
CACHE_LINE = 16  # numbers


class Buffer(NamedTuple):
    """An array as a kernel gets it. XLA copies an operand that lies in another order."""

    shape: tuple[int, ...]
    order: tuple[int, ...] | None = None  # None is NumPy's
    dtype: Any = np.float32

    @classmethod
    def of_map(cls, shape: Sequence[int], dtype: Any = np.float32) -> "Buffer":
        """A map, in the order in which it takes the fewer vectors."""
        channels, _, _, images = shape
        across_images = channels * -(-images // lanes_for(images))
        across_channels = images * -(-channels // lanes_for(channels))
        return cls(
            tuple(shape), IMAGES_LAST if across_images < across_channels else CHANNELS_LAST, dtype
        )

    @property
    def layout(self) -> tuple[int, ...] | None:
        """The order for XLA, which sees that one image is a map as it lies only if N is first."""
        is_single = self.order == CHANNELS_LAST and self.shape[3] == 1
        return (3, 1, 2, 0) if is_single else self.order

    @property
    def strides(self) -> np.ndarray:
        """How many numbers lie between neighbours along each axis."""
        order = list(self.order or range(len(self.shape)))
        inner = [order[order.index(axis) + 1 :] for axis in range(len(order))]
        return np.array([prod(self.shape[axis] for axis in axes) for axes in inner])


def launch(
    kernel: Callable[..., None],
    options: tuple,
    plan: Plan,
    operands: Sequence[Array],
    buffers: Sequence[Buffer],
    *,
    number: int = 0,
    sums: bool = False,
    overreach: Sequence[int] | int = 0,
    tasks: int | None = None,
    scratch: int = 0,
) -> list[Array]:
    """Call `kernel(piece, *options)` on each piece of a plan, and return the results.

    Args:
        kernel: Writes the code for one piece.
        options: Whatever else that code depends on: numbers, and functions with distinct names.
        plan: The pieces.
        operands: The arrays to read.
        buffers: The operands' buffers, followed by the results'.
        number: Each piece's `number`.
        sums: Whether the results start at zero and are added to. Otherwise the pieces must write
            all of them.
        overreach: How far the kernel may go past the plan's positions, in each buffer.
        tasks: Into how many the work is cut, if the plan's loops do not show how much it is.
        scratch: The size of one more buffer after the results, of which each task has its own.
    """
    count = tasks or plan.task_count()
    count, wanted = min(count, MOST_COPIES) if sums else count, len(buffers) - len(operands)
    # Each task adds into a copy of its own, so the result does not depend on the threads.
    copy = prod(buffers[-1].shape) if sums else 0
    own = [0] * len(operands) + [copy] * wanted
    if scratch:  # it is cleared along with sums, so it has to be as large
        own.append(-(-max(scratch, copy) // CACHE_LINE) * CACHE_LINE)
        buffers = [*buffers, Buffer((own[-1],))]
    inputs, outputs, owners = buffers[: len(operands)], buffers[len(operands) :], plan.tasks(count)
    plan = replace(plan, starts=plan.starts + np.outer(owners, own))
    shapes = [
        (count, *buffer.shape) if size and count > 1 else buffer.shape
        for buffer, size in zip(outputs, own[len(inputs) :], strict=True)
    ]
    sizes = [*(operand.size for operand in operands), *map(prod, shapes)]
    plan.check(np.subtract(sizes, overreach).tolist())
    assert len(buffers) <= xla.MOST_BUFFERS
    assert [(x.shape, x.dtype) for x in operands] == [(each.shape, each.dtype) for each in inputs]

    form = Form(plan.counts.shape[1], plan.widths, tuple(b.dtype == np.int32 for b in buffers))
    words = [getattr(each, "__qualname__", each) for each in (kernel, *options, *form)]
    name = "poolcnn_" + "_".join(re.findall(r"\w+", str(words)))

    def write(code: Code) -> None:
        for piece in each_piece(code, form):
            kernel(piece, *options)

    xla.register(name, write)
    rows = encoded(plan, number)
    limits = 3 + count + rows.shape[1] * np.searchsorted(owners, np.arange(count + 1))
    program = np.concatenate([[count, count * copy], limits, rows.ravel()])
    if np.abs(program).max() >= 2**31:
        raise ValueError(f"arrays of {max(sizes):,} numbers are too large for the kernels")
    results = jax.ffi.ffi_call(
        name,
        [jax.ShapeDtypeStruct(s, each.dtype) for s, each in zip(shapes, outputs, strict=True)],
        input_layouts=[None, *(each.layout for each in inputs)],
        output_layouts=[each.layout for each in outputs],
    )(program.astype(np.int32), *operands)
    # XLA's own reduction over the copies took milliseconds, once it had threads.
    return [reduce(add, x) if sums and count > 1 else x for x in results[:wanted]]

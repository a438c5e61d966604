"""Shifted copies of maps held as (C, H, W, N).

A shift is a table of positions, (taps, size), for each axis. The copies are gathers of whole rows
of N numbers, so padding, stride and dilation cost nothing and the program does not grow with the
filter. The program works the tables out as it runs, so it does not grow with the image either.
"""

from collections.abc import Callable
from functools import reduce
from math import prod
from types import ModuleType
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .geometry import OUTSIDE, Axis

# Gives its table in NumPy, to be looked at now, or in `jax.numpy`, as a part of the program.
Shift = Callable[[ModuleType], Any]

# Beyond this many, a sum of shifted maps is stored and reduced, which compiles in constant time.
MOST_FUSED_TERMS = 9


def unshifted(size: int) -> Shift:
    """The shift that leaves an axis as it is."""
    return Axis(size, size).sources


def stack_shifts(x: Array, rows: Shift, columns: Shift) -> Array:
    """y[u, v, c, i, j] = x[c, rows[u, i], columns[v, j]]"""
    if _moves_nothing(x, rows, columns):
        return x[None, None]
    return _take(x, *_row_numbers((1, 1, *x.shape[:3]), rows, columns))


def add_shifts(x: Array, rows: Shift, columns: Shift) -> Array:
    """y[c, i, j] = Σ x[u, v, c, rows[u, i], columns[v, j]], the transpose of `stack_shifts`."""
    if _moves_nothing(x, rows, columns):
        return x[0, 0]
    numbers, are_all_inside = _row_numbers(x.shape[:5], rows, columns)
    terms = lax.collapse(numbers, 0, 2)
    if len(terms) > MOST_FUSED_TERMS:
        return _take(x, terms, are_all_inside).sum(axis=0)
    return reduce(lax.add, (_take(x, terms[tap], are_all_inside) for tap in range(len(terms))))


def _moves_nothing(x: Array, rows: Shift, columns: Shift) -> bool:
    axes = zip((rows, columns), x.shape[-3:-1], strict=True)
    return all(np.array_equal(shift(np), unshifted(size)(np)) for shift, size in axes)


def _row_numbers(shape: tuple[int, ...], rows: Shift, columns: Shift) -> tuple[Array, bool]:
    """Which row to take for each (u, v, c, i, j), and whether none of them is OUTSIDE."""
    *planes, height, width = shape
    plane = jnp.arange(prod(planes)).reshape(*planes, 1, 1)
    i, j = rows(jnp)[:, None, None, :, None], columns(jnp)[None, :, None, None, :]
    numbers = (plane * height + i) * width + j
    if OUTSIDE not in rows(np) and OUTSIDE not in columns(np):
        return numbers, True
    return jnp.where((i == OUTSIDE) | (j == OUTSIDE), OUTSIDE, numbers), False


def _take(x: Array, numbers: Array, are_all_inside: bool) -> Array:
    table, flat = lax.collapse(x, 0, x.ndim - 1), numbers.reshape(-1, 1)
    axes, size = lax.GatherDimensionNumbers((1,), (0,), (0,)), (1, x.shape[-1])
    taken = lax.gather(table, jnp.maximum(flat, 0), axes, size, mode="promise_in_bounds")
    if not are_all_inside:
        taken = jnp.where(flat == OUTSIDE, 0, taken)
    return taken.reshape(*numbers.shape, x.shape[-1])

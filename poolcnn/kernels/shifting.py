"""Shifted copies of maps held as (C, H, W, N).

A shift is a table of positions, (taps, size), for each axis. The copies are gathers of whole rows
of N numbers, so padding, stride and dilation cost nothing and the program does not grow with the
filter.
"""

from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .geometry import OUTSIDE

# Beyond this many, a sum of shifted maps is stored and reduced, which compiles in constant time.
MOST_FUSED_TERMS = 9


def unshifted(size: int) -> np.ndarray:
    """The table that leaves an axis as it is."""
    return np.arange(size)[None]


def stack_shifts(x: Array, rows: np.ndarray, columns: np.ndarray) -> Array:
    """y[u, v, c, i, j] = x[c, rows[u, i], columns[v, j]]"""
    if _moves_nothing(x, rows, columns):
        return x[None, None]
    return _take(x, _row_numbers((1, 1, *x.shape[:3]), rows, columns))


def add_shifts(x: Array, rows: np.ndarray, columns: np.ndarray) -> Array:
    """y[c, i, j] = Σ x[u, v, c, rows[u, i], columns[v, j]], the transpose of `stack_shifts`."""
    if _moves_nothing(x, rows, columns):
        return x[0, 0]
    numbers = _row_numbers(x.shape[:5], rows, columns)
    terms = numbers.reshape(-1, *numbers.shape[2:])
    if len(terms) > MOST_FUSED_TERMS:
        return _take(x, terms).sum(axis=0)
    return reduce(lax.add, (_take(x, term) for term in terms))


def _moves_nothing(x: Array, rows: np.ndarray, columns: np.ndarray) -> bool:
    height, width = x.shape[-3:-1]
    return np.array_equal(rows, unshifted(height)) and np.array_equal(columns, unshifted(width))


def _row_numbers(shape: tuple[int, ...], rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    *planes, height, width = shape
    plane = np.arange(np.prod(planes)).reshape(*planes, 1, 1)
    i, j = rows[:, None, None, :, None], columns[None, :, None, None, :]
    numbers = (plane * height + i) * width + j
    return np.where((i == OUTSIDE) | (j == OUTSIDE), OUTSIDE, numbers).astype(np.int32)


def _take(x: Array, numbers: np.ndarray) -> Array:
    table, flat = lax.collapse(x, 0, x.ndim - 1), numbers.reshape(-1, 1)
    axes = lax.GatherDimensionNumbers((1,), (0,), (0,))
    taken = lax.gather(table, np.maximum(flat, 0), axes, (1, x.shape[-1]), mode="promise_in_bounds")
    if (flat == OUTSIDE).any():
        taken = jnp.where(flat == OUTSIDE, 0, taken)
    return taken.reshape(*numbers.shape, x.shape[-1])

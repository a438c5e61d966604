"""A correlation and its two gradients, for few channels on a GPU.

The images lie last, so that a GPU's threads run across them however few channels there are. Each
kernel is one matrix product between shifted copies. The copies for an axis of the filter can be
made of the input, before the product, or of the output, after it. Copying the input along both
axes is the usual im2col; one axis on each side needs only M·(C + O) copies in place of M²·C.
"""

from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np
from jax import Array, lax

from .geometry import Axis, Geometry
from .shifting import Shift, add_shifts, stack_shifts, unshifted

MOST_CHANNELS = 15
# A fused sum of slices copies nothing, but is slow to compile and reloads x for each output.
MOST_SLICES = 18
MOST_SLICED_OUTPUTS = 8
# Copies on both sides take more passes over memory than as many on one side.
SPLIT_PENALTY = 1.3
# An H200 runs, and compiles, this many long sums faster as a reduction than as a matrix product.
MOST_REDUCED_PRODUCTS = 256


class Sides(NamedTuple):
    """For each axis of the filter, whether its copies are made of the input."""

    rows: bool
    columns: bool


def choose_sides(geometry: Geometry, channels: int, outputs: int) -> Sides:
    """The arrangement that moves the fewest numbers."""
    rows, columns = geometry
    taps, pixels = rows.taps * columns.taps, rows.outputs * columns.outputs
    split = (rows.taps * channels + columns.taps * outputs) * rows.outputs * columns.inputs
    costs = {
        Sides(False, False): (channels + taps * outputs) * rows.inputs * columns.inputs,
        Sides(True, True): (taps * channels + outputs) * pixels,
        Sides(True, False): split * SPLIT_PENALTY,
    }
    return min(costs, key=costs.__getitem__)


class Shifts(NamedTuple):
    """The shifts of rows and columns that lead to and from the grid of the matrix product."""

    from_input: list[Shift]
    to_input: list[Shift]
    from_output: list[Shift]
    to_output: list[Shift]

    @classmethod
    def of(cls, geometry: Geometry, sides: Sides) -> "Shifts":
        shifts = cls([], [], [], [])
        for axis, on_input in zip(geometry, sides, strict=True):
            still = unshifted(axis.outputs if on_input else axis.inputs)
            shifts.from_input.append(axis.sources if on_input else still)
            shifts.to_input.append(axis.targets if on_input else still)
            shifts.from_output.append(still if on_input else axis.targets)
            shifts.to_output.append(still if on_input else axis.sources)
        return shifts


def forward(x: Array, w: Array, geometry: Geometry) -> Array:
    """y[o, i, j] = Σ w[u, v, c, o] · x[c, source(u, i), source(v, j)]"""
    if _suits_slices(w):
        return _sum_of_slices(x, w, geometry)
    sides = choose_sides(geometry, *w.shape[2:])
    shifts, transposed = (
        Shifts.of(geometry, sides),
        _split_taps(w, sides).transpose(3, 4, 5, 0, 1, 2),
    )
    return add_shifts(_multiply(transposed, stack_shifts(x, *shifts.from_input)), *shifts.to_output)


def input_gradient(w: Array, g: Array, geometry: Geometry) -> Array:
    """dx[c, i, j] = Σ w[u, v, c, o] · g[o, target(u, i), target(v, j)]"""
    if _suits_slices(w.swapaxes(2, 3)):
        return _sum_of_slices(*_as_correlation(w, g, geometry))
    sides = choose_sides(geometry, *w.shape[2:])
    shifts, split = Shifts.of(geometry, sides), _split_taps(w, sides)
    return add_shifts(_multiply(split, stack_shifts(g, *shifts.from_output)), *shifts.to_input)


def weight_gradient(x: Array, g: Array, geometry: Geometry) -> Array:
    """dw[u, v, c, o] = Σ x[c, source(u, i), source(v, j), n] · g[o, i, j, n]"""
    shifts = Shifts.of(geometry, choose_sides(geometry, len(x), len(g)))
    taps = geometry.rows.taps * geometry.columns.taps
    is_reduced = taps * len(x) * len(g) <= MOST_REDUCED_PRODUCTS
    if is_reduced and taps > 1:
        # The reduction makes its copies as it reads. It should not compute the maps for each tap.
        x, g = lax.optimization_barrier((x, g))
    left, right = stack_shifts(x, *shifts.from_input), stack_shifts(g, *shifts.from_output)
    sums = _inner_products(_matrix(left), _matrix(right), is_reduced)
    split = sums.reshape(*left.shape[:3], *right.shape[:3]).transpose(0, 3, 1, 4, 2, 5)
    return split.reshape(geometry.rows.taps, geometry.columns.taps, len(x), len(g))


def _split_taps(w: Array, sides: Sides) -> Array:
    """(u, v, c, o) to (u, v, c, u, v, o), each tap axis of length 1 on the side it is not on."""
    rows, columns = (
        (taps, 1) if early else (1, taps) for taps, early in zip(w.shape, sides, strict=False)
    )
    return w.reshape(*rows, *columns, *w.shape[2:]).transpose(0, 2, 4, 1, 3, 5)


def _matrix(array: Array) -> Array:
    return array.reshape(prod(array.shape[:3]), prod(array.shape[3:]))


def _inner_products(a: Array, b: Array, is_reduced: bool) -> Array:
    """Of each row of a with each row of b."""
    if is_reduced:
        return (a[:, None] * b[None]).sum(axis=-1)
    return lax.dot_general(a, b, (((1,), (1,)), ((), ())), lax.Precision.HIGHEST)


def _multiply(w: Array, copies: Array) -> Array:
    product = lax.dot(_matrix(w), _matrix(copies), precision=lax.Precision.HIGHEST)
    return product.reshape(*w.shape[:3], *copies.shape[3:])


def _suits_slices(w: Array) -> bool:
    return prod(w.shape[:3]) <= MOST_SLICES and w.shape[3] <= MOST_SLICED_OUTPUTS


def _as_correlation(w: Array, g: Array, geometry: Geometry) -> tuple[Array, Array, Geometry]:
    """The input's gradient is g, spread out by the stride, under the reversed filter."""
    spacing = [(axis.reach, axis.reach - axis.padding, axis.stride - 1) for axis in geometry]
    g = lax.pad(g, np.zeros((), g.dtype), [(0, 0, 0), *spacing, (0, 0, 0)])
    axes = (Axis(a.inputs + a.reach, a.inputs, a.taps, 1, a.dilation) for a in geometry)
    return g, w[::-1, ::-1].swapaxes(2, 3), Geometry(*axes)


def _sum_of_slices(x: Array, w: Array, geometry: Geometry) -> Array:
    rows, columns = geometry
    padding = [(0, 0, 0), (0, max(rows.padding, 0), 0), (0, max(columns.padding, 0), 0), (0, 0, 0)]
    x = lax.pad(x, np.zeros((), x.dtype), padding)

    def term(u: int, v: int, c: int) -> Array:
        i, j = rows.window(u), columns.window(v)
        window = lax.slice(
            x, (c, i.start, j.start, 0), (c + 1, i.stop, j.stop, x.shape[3]), (1, i.step, j.step, 1)
        )
        weights = lax.slice(w, (u, v, c, 0), (u + 1, v + 1, c + 1, w.shape[3]))
        return lax.mul(lax.reshape(weights, (w.shape[3], 1, 1, 1)), window)

    return reduce(lax.add, (term(*index) for index in np.ndindex(w.shape[:3])))

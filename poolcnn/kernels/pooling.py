"""The maximum and the mean of windows that tile a map, cut at its border.

A *place* says where in its window an entry lies: its row times the window's width, plus its column.
"""

from collections.abc import Callable
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.interpreters import ad

from ..checks import Shape
from .geometry import INPUT, OUTPUT, Geometry
from .operation import Operation, ShapeAndType
from .platforms import Target


def window_maxima(x: Array, window: Shape) -> Array:
    """The largest entry of each window. Its derivative is that of the first such entry."""
    if prod(map(min, x.shape[1:3], window)) == 1:
        return x
    return _maxima(x, geometry=_tiling(x, window))[0]


def window_winners(x: Array, window: Shape) -> Array:
    """The place of each window's first largest entry."""
    return maxima_and_places_of(lax.stop_gradient(x), geometry=_tiling(x, window))[1]


def window_means(x: Array, window: Shape) -> Array:
    """The mean of each window, with zeros outside the map."""
    return _means(x, geometry=_tiling(x, window), area=prod(window))[0]


def _tiling(x: Array, window: Shape) -> Geometry:
    return Geometry.of_windows((x.shape[1], x.shape[2]), window)


def _windows(x: Array, geometry: Geometry, filling: float) -> Array:
    """(C, rows, a window's height, columns, a window's width, N)"""
    rows, columns = geometry
    padding = [(0, 0, 0), (0, rows.padding, 0), (0, columns.padding, 0), (0, 0, 0)]
    shape = len(x), rows.outputs, rows.taps, columns.outputs, columns.taps, x.shape[3]
    return lax.pad(x, np.array(filling, x.dtype), padding).reshape(shape)


def _untiled(windows: Array, geometry: Geometry) -> Array:
    """The inverse of `_windows`. An axis of length 1 stands for a whole window."""
    (rows, columns), channels, images = geometry, len(windows), windows.shape[5]
    shape = channels, rows.outputs, rows.taps, columns.outputs, columns.taps, images
    padded = channels, rows.outputs * rows.taps, columns.outputs * columns.taps, images
    return jnp.broadcast_to(windows, shape).reshape(padded)[:, : rows.inputs, : columns.inputs]


def _per_window(y: Array) -> Array:
    return y[:, :, None, :, None]


def _places(geometry: Geometry) -> Array:
    height, width = geometry.rows.taps, geometry.columns.taps
    return lax.iota(np.int32, height * width).reshape(1, 1, height, 1, width, 1)


def maxima(x: Array, *, geometry: Geometry) -> list[Array]:
    window = 1, geometry.rows.taps, geometry.columns.taps, 1
    padding = [(0, 0), *((0, axis.padding) for axis in geometry), (0, 0)]
    return [lax.reduce_window(x, -np.inf, lax.max, window, window, padding)]


def maxima_and_places(x: Array, *, geometry: Geometry) -> list[Array]:
    """One pass finds both, so a GPU need not keep the map for a second."""

    def winner(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
        (a, i), (b, j) = first, second
        return lax.max(a, b), lax.select(a > b, i, lax.select(b > a, j, lax.min(i, j)))

    windows, places = _windows(x, geometry, -np.inf), _places(geometry)
    entries = windows, jnp.broadcast_to(places, windows.shape)
    loser = np.array(-np.inf, x.dtype), np.int32(places.size)
    return list(lax.reduce(entries, loser, winner, (2, 4)))


def pick(places: Array, x: Array, *, geometry: Geometry) -> list[Array]:
    chosen = _per_window(places) == _places(geometry)
    return [jnp.where(chosen, _windows(x, geometry, 0), 0).sum(axis=(2, 4))]


def put(places: Array, y: Array, *, geometry: Geometry) -> list[Array]:
    chosen = _per_window(places) == _places(geometry)
    return [_untiled(jnp.where(chosen, _per_window(y), 0), geometry)]


def means(x: Array, *, geometry: Geometry, area: int) -> list[Array]:
    return [_windows(x, geometry, 0).sum(axis=(2, 4)) / float(area)]


def shares(y: Array, *, geometry: Geometry, area: int) -> list[Array]:
    return [_untiled(_per_window(y / float(area)), geometry)]


def _operation(
    portable: Callable, kernel: str, operands: list[int], results: list[int]
) -> Operation:
    """Operands and results are maps before pooling (INPUT) or after; a second result is places."""

    def types(*arrays: Any, geometry: Geometry, **_: Any) -> list[ShapeAndType]:
        (channels, _, _, images), (rows, columns) = arrays[0].shape, geometry
        sizes = {INPUT: (rows.inputs, columns.inputs), OUTPUT: (rows.outputs, columns.outputs)}
        kinds = zip(results, (arrays[-1].dtype, np.int32), strict=False)
        return [((channels, *sizes[role], images), dtype) for role, dtype in kinds]

    def native(*arrays: Array, geometry: Geometry, area: int | None = None) -> list[Array]:
        from .native import windows

        kinds, number = types(*arrays, geometry=geometry), area or geometry.columns.taps
        if number >= 2**31:
            return portable(*arrays, geometry=geometry, area=area)
        roles = operands + results
        return windows.run(getattr(windows, kernel), arrays, kinds, roles, geometry, number)

    return Operation(f"window_{portable.__name__}", types, portable, {Target.NATIVE: native})


_maxima = _operation(maxima, "maxima", [INPUT], [OUTPUT])
maxima_and_places_of = _operation(maxima_and_places, "maxima", [INPUT], [OUTPUT, OUTPUT])
pick_at = _operation(pick, "pick", [OUTPUT, INPUT], [OUTPUT])
_put = _operation(put, "put", [OUTPUT, OUTPUT], [INPUT])
_means = _operation(means, "means", [INPUT], [OUTPUT])
_shares = _operation(shares, "shares", [OUTPUT], [INPUT])

pick_at.is_linear(_put)
_put.is_linear(pick_at)
_means.is_linear(_shares)
_shares.is_linear(_means)


@_maxima.has_derivative
def _(primals: Any, tangents: Any, **keywords: Any) -> Any:
    largest, places = maxima_and_places_of(*primals, **keywords)
    return [largest], pick_at(places, *tangents, **keywords)


@maxima_and_places_of.has_derivative
def _(primals: Any, tangents: Any, **keywords: Any) -> Any:
    largest, places = maxima_and_places_of(*primals, **keywords)
    no_tangent = ad.Zero(jax.typeof(places).to_tangent_aval())
    return [largest, places], [*pick_at(places, *tangents, **keywords), no_tangent]

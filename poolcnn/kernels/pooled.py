"""A correlation and the 2×2 max-pooling behind it, without the large map between them."""

from functools import reduce
from operator import add
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.interpreters import ad

from .correlation import convolve, correlate, in_squares, product_rule, through_relu
from .geometry import OUTPUT, Geometry
from .operation import Operation, ShapeAndType
from .platforms import Target
from .pooling import maxima_and_places_of, pick_at, window_maxima

WINDOW = 2, 2


def pooled(x: Array, w: Array, bias: Array | None, geometry: Geometry) -> Array:
    """The 2×2 maxima of `convolve`, or without a bias those of `correlate`."""
    operands = [x, w] if bias is None else [x, w, bias]
    # The windows of a map with one row or column are no squares.
    is_thin = min(axis.outputs for axis in geometry) == 1
    return (_in_two_steps if is_thin else _pooled)(*operands, geometry=geometry, places=False)[0]


def _pooling(geometry: Geometry) -> Geometry:
    return Geometry.of_windows((geometry.rows.outputs, geometry.columns.outputs), WINDOW)


def _in_two_steps(
    x: Array, w: Array, bias: Any = None, *, geometry: Geometry, places: bool
) -> list[Array]:
    y = correlate(x, w, geometry) if bias is None else convolve(x, w, bias, geometry)
    if places:
        return maxima_and_places_of(y, geometry=_pooling(geometry))
    return [window_maxima(y, WINDOW)]


def _results(x: Any, w: Any, *_: Any, geometry: Geometry, places: bool) -> list[ShapeAndType]:
    shape = w.shape[3], *(axis.outputs for axis in _pooling(geometry)), x.shape[3]
    return [(shape, x.dtype), *[(shape, np.int32)] * places]


def _native(*operands: Array, geometry: Geometry, places: bool) -> list[Array]:
    (shape, _), *_ = _results(*operands, geometry=geometry, places=places)
    fused = in_squares(list(operands), geometry, shape, pools=True, places=places)
    return fused or _in_two_steps(*operands, geometry=geometry, places=places)


_pooled = Operation("pooled_correlation", _results, _in_two_steps, {Target.NATIVE: _native})


@_pooled.has_derivative
def _(primals: Any, tangents: Any, *, mapped: int, geometry: Geometry, places: bool) -> Any:
    y, winners = _pooled(*primals, mapped=mapped, geometry=geometry, places=True)
    terms = product_rule(primals, tangents, mapped=mapped, yields=OUTPUT, geometry=geometry)
    if terms:
        terms = pick_at(winners, reduce(add, terms), mapped=mapped, geometry=_pooling(geometry))
    if len(primals) == 3:
        terms = through_relu(y, terms, tangents[2], mapped)
    no_tangent = ad.Zero(jax.typeof(winners).to_tangent_aval())
    return [y, *[winners] * places], [*terms, *[no_tangent] * places]

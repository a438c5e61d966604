"""A convolution and the 2×2 max-pooling behind it, without the large map between them."""

from functools import partial
from typing import Any

import jax
from jax import Array

from .correlation import convolve
from .geometry import OUTPUT, Geometry
from .operation import Operation, ShapeAndType, is_zero
from .platforms import Target
from .pooling import window_maxima


def convolve_and_pool(x: Array, w: Array, bias: Array, geometry: Geometry) -> Array:
    """The 2×2 maxima of `convolve`."""
    return _pooled(x, w, bias, geometry=geometry)[0]


def _in_two_steps(x: Array, w: Array, bias: Array, *, geometry: Geometry) -> list[Array]:
    return [window_maxima(convolve(x, w, bias, geometry), (2, 2))]


def _result(x: Any, w: Any, _: Any, *, geometry: Geometry) -> list[ShapeAndType]:
    return [((w.shape[3], *(-(-axis.outputs // 2) for axis in geometry), x.shape[3]), x.dtype)]


def _native(x: Array, w: Array, bias: Array, *, geometry: Geometry) -> list[Array]:
    from .native import squares, winograd

    ((shape, _),) = _result(x, w, bias, geometry=geometry)
    if winograd.pays(geometry, x.shape, shape):
        return [winograd.correlation(x, w, bias, OUTPUT, geometry, shape, pools=True)]
    if squares.pays(geometry, x.shape, shape, pools=True):
        return [squares.correlation(x, w, bias, geometry, shape, pools=True)]
    return _in_two_steps(x, w, bias, geometry=geometry)


_pooled = Operation("pooled_convolution", _result, _in_two_steps, {Target.NATIVE: _native})


@_pooled.has_derivative
def _(primals: Any, tangents: Any, *, mapped: int, geometry: Geometry) -> Any:
    """A derivative needs the map between the steps."""
    function = partial(_in_two_steps, geometry=geometry)
    for _ in range(mapped):
        function = jax.vmap(function)
    moving = [index for index, tangent in enumerate(tangents) if not is_zero(tangent)]

    def of_moving(*values: Array) -> list[Array]:
        moved = dict(zip(moving, values, strict=True))
        return function(*(moved.get(index, primal) for index, primal in enumerate(primals)))

    return jax.jvp(of_moving, [primals[i] for i in moving], [tangents[i] for i in moving])

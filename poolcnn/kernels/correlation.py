"""Correlation, alone and with a layer's bias and ReLU.

The number Σ g · correlate(x, w) is linear in each of x, w and g. Its gradient in any one of the
three is therefore a bilinear function of the other two, and these three functions are each
other's transposes. One primitive, told which of the three it yields, is closed under `jvp`,
`grad` and `vmap` to any order; `custom_vjp` would forbid `jvp`.
"""

from functools import partial, reduce
from operator import add
from types import ModuleType
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.interpreters import ad

from . import few_channels, stock_convolution
from .geometry import INPUT, OUTPUT, WEIGHTS, Geometry
from .operation import Operation, ShapeAndType, is_zero
from .platforms import Target
from .pointwise import gate, spread


def correlate(x: Array, w: Array, geometry: Geometry) -> Array:
    """The sums of a filter (rows, columns, C, O) over a map."""
    return _correlation(x, w, yields=OUTPUT, geometry=geometry)[0]


def convolve(x: Array, w: Array, bias: Array, geometry: Geometry) -> Array:
    """relu(correlate(x, w) + bias), in one pass."""
    return _convolution(x, w, bias, yields=OUTPUT, geometry=geometry)[0]


# Each function below takes the two roles that it does not yield, in order, and perhaps a bias.


def _result(
    a: Any, b: Any, bias: Any = None, *, yields: int, geometry: Geometry
) -> list[ShapeAndType]:
    rows, columns = geometry
    shape = {
        INPUT: (a.shape[2], rows.inputs, columns.inputs, b.shape[3]),
        WEIGHTS: (rows.taps, columns.taps, a.shape[0], b.shape[0]),
        OUTPUT: (b.shape[3], rows.outputs, columns.outputs, a.shape[3]),
    }[yields]
    return [(shape, a.dtype)]


def _through(
    kernels: ModuleType, a: Array, b: Array, bias: Any = None, *, yields: int, geometry: Geometry
) -> list[Array]:
    kernel = (kernels.input_gradient, kernels.weight_gradient, kernels.forward)[yields]
    sums = kernel(a, b, geometry)
    return [sums if bias is None else jnp.maximum(sums + bias[:, None, None, None], 0)]


def _on_gpu(a: Array, b: Array, bias: Any = None, **keywords: Any) -> list[Array]:
    outputs = b.shape[3] if keywords["yields"] == OUTPUT else len(b)
    kernels = few_channels if outputs <= few_channels.MOST_CHANNELS else stock_convolution
    return _through(kernels, a, b, bias, **keywords)


def _native(
    a: Array, b: Array, bias: Any = None, *, yields: int, geometry: Geometry
) -> list[Array]:
    from .native import machine, products, winograd

    ((shape, _),) = _result(a, b, yields=yields, geometry=geometry)
    if yields == OUTPUT and (found := in_squares([a, b, bias], geometry, shape)):
        return found
    if yields == INPUT and winograd.pays(geometry, b.shape, shape):
        return [winograd.input_gradient(a, b, geometry, shape)]
    fills_vectors = len(b) % machine.lanes_for(len(b)) == 0
    if yields == WEIGHTS and fills_vectors and winograd.pays(geometry, a.shape, b.shape):
        return [winograd.weight_gradient(a, b, geometry)]
    return [products.correlation(a, b, bias, yields, geometry, shape)]


def in_squares(
    operands: list[Any], geometry: Geometry, shape: tuple, pools: bool = False, places: bool = False
) -> list[Array] | None:
    """The output by a native kernel for squares of 2×2, if one of those pays."""
    from .native import squares, winograd

    operands = [each for each in operands if each is not None]
    ending, source = squares.Ending(len(operands) == 3, pools, places), operands[0].shape
    if winograd.pays(geometry, source, shape):
        return winograd.correlation(operands, geometry, shape, ending)
    if squares.pays(geometry, source, shape, pools):
        return squares.correlation(operands, geometry, shape, ending)
    return None


def _operation(name: str) -> Operation:
    # Under `vmap` XLA's convolution becomes a grouped one, which JAX 0.10 spreads over devices
    # wrongly. The kernels for few channels are plain products, whatever is mapped.
    stock, copies = partial(_through, stock_convolution), partial(_through, few_channels)
    return Operation(name, _result, stock, {Target.NATIVE: _native, Target.GPU: _on_gpu}, copies)


_correlation, _convolution = _operation("correlation"), _operation("convolution")


def product_rule(primals: Any, tangents: Any, **keywords: Any) -> list[Array]:
    """The terms of a correlation's tangent."""
    pairs = (tangents[0], primals[1]), (primals[0], tangents[1])
    return [_correlation(*pair, **keywords)[0] for pair in pairs if not any(map(is_zero, pair))]


@_correlation.has_derivative
def _(primals: Any, tangents: Any, **keywords: Any) -> Any:
    terms = product_rule(primals, tangents, **keywords)
    return _correlation(*primals, **keywords), [reduce(add, terms)]


@_convolution.has_derivative
def _(primals: Any, tangents: Any, *, mapped: int, **keywords: Any) -> Any:
    (y,) = _convolution(*primals, mapped=mapped, **keywords)
    terms = product_rule(primals, tangents, mapped=mapped, **keywords)
    return [y], through_relu(y, terms, tangents[2], mapped)


def through_relu(y: Array, terms: list[Array], bias: Any, mapped: int) -> list[Array]:
    """The tangent of y = relu(sums + bias), from the terms of the sums' tangent and the bias's."""
    if not is_zero(bias):
        terms = terms + spread(bias, shape=y.shape[mapped:], mapped=mapped)
    return gate(y, reduce(add, terms), shape=y.shape[mapped:], mapped=mapped)


def _transpose(cotangents: Any, *operands: Any, yields: int, **keywords: Any) -> list[Any]:
    roles = [role for role in range(3) if role != yields]
    values = dict(zip(roles, operands, strict=True)) | {yields: ad.instantiate_zeros(cotangents[0])}

    def gradient(wanted: int) -> Array:
        others = (values[role] for role in range(3) if role != wanted)
        return _correlation(*others, yields=wanted, **keywords)[0]

    return [gradient(role) if ad.is_undefined_primal(values[role]) else None for role in roles]


ad.primitive_transposes[_correlation.primitive] = _transpose

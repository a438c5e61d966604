"""Operations that apply one formula to every entry of a map.

A formula takes a namespace like NumPy's, the number of entries in a channel, and its operands:
maps, or vectors with one value a channel. The same formula becomes plain JAX and a native kernel.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import jax.numpy as jnp
from jax import Array

from .operation import Operation, ShapeAndType
from .platforms import Target

Formula = Callable[..., Sequence[Any]]


def pointwise(formula: Formula, sums: int = 0) -> Operation:
    """The operation whose result is the formula's map, or each channel's `sums` totals.

    Its keyword `shape` is that of the maps.
    """

    def results(first: Any, *_: Any, shape: tuple) -> list[ShapeAndType]:
        return [(shape[:1], first.dtype)] * sums or [(shape, first.dtype)]

    def portable(*operands: Array, shape: tuple) -> list[Array]:
        maps = [x if x.ndim == 4 else x[:, None, None, None] for x in operands]
        values = formula(jnp, jnp.asarray(prod(shape[1:]), maps[0].dtype), *maps)
        return [x.sum(axis=(1, 2, 3)) if sums else jnp.broadcast_to(x, shape) for x in values]

    def native(*operands: Array, shape: tuple) -> list[Array]:
        from .native.formulas import run

        return run(formula, operands, shape, sums)

    return Operation(formula.__name__.strip("_"), results, portable, {Target.NATIVE: native})


def _gate(xp: Any, _: Any, y: Any, tangent: Any) -> list[Any]:
    """The derivative of a ReLU, read from its result y."""
    return [xp.where(y > 0, tangent, 0)]


def _spread(_: Any, __: Any, bias: Any) -> list[Any]:
    return [bias]


def _total(_: Any, __: Any, x: Any) -> list[Any]:
    return [x]


gate, spread, total = pointwise(_gate), pointwise(_spread), pointwise(_total, sums=1)
gate.is_linear(gate)
spread.is_linear(total)
total.is_linear(spread)

"""Operations that apply one formula to every entry of a map.

A formula has two stages. It takes a namespace like NumPy's, the number of entries in a channel, and
the operands that have one value a channel; it returns a function of the operands that are maps.
So what depends only on the channel is worked out once. The same formula becomes plain JAX and a
native kernel.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .operation import Operation, ShapeAndType
from .platforms import Target

Formula = Callable[..., Callable[..., Sequence[Any]]]


def pointwise(formula: Formula, sums: int = 0) -> Operation:
    """The operation whose result is the formula's map, or each channel's `sums` totals.

    Its keyword `shape` is that of the maps. A map of one channel serves for all.
    """

    def results(first: Any, *_: Any, shape: tuple) -> list[ShapeAndType]:
        return [(shape[:1], first.dtype)] * sums or [(shape, first.dtype)]

    def maps(*operands: Array, shape: tuple) -> list[Array]:
        count = jnp.asarray(prod(shape[1:]), operands[0].dtype)
        per_entry = formula(jnp, count, *(x[:, None, None, None] for x in operands if x.ndim == 1))
        values = per_entry(*(x for x in operands if x.ndim == 4))
        return [jnp.broadcast_to(x, shape) for x in values]

    def portable(*operands: Array, shape: tuple) -> list[Array]:
        return [x.sum(axis=(1, 2, 3)) if sums else x for x in maps(*operands, shape=shape)]

    def summed_together(*operands: Array, shape: tuple) -> list[Array]:
        """One reduction for all sums is one kernel on a GPU."""
        values = maps(*operands, shape=shape)
        zeros = [np.zeros((), x.dtype) for x in values]
        return lax.reduce(values, zeros, lambda a, b: list(map(lax.add, a, b)), (1, 2, 3))

    def native(*operands: Array, shape: tuple) -> list[Array]:
        from .native.formulas import run

        return run(formula, operands, shape, sums)

    faster = {Target.NATIVE: native, Target.GPU: summed_together if sums > 1 else portable}
    return Operation(formula.__name__.strip("_"), results, portable, faster)


def _gate(xp: Any, _: Any) -> Callable:
    """The derivative of a ReLU, read from its result y."""
    return lambda y, tangent: [xp.where(y > 0, tangent, 0)]


def _spread(_: Any, __: Any, bias: Any) -> Callable:
    return lambda: [bias]


def _total(_: Any, __: Any) -> Callable:
    return lambda x: [x]


gate, spread, total = pointwise(_gate), pointwise(_spread), pointwise(_total, sums=1)
gate.is_linear(gate)
spread.is_linear(total)
total.is_linear(spread)

"""Reads a g's formula, written in NumPy or in JAX, and repeats it in bounded arithmetic."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from .arithmetic import NoGuarantee, Value
from .circuits import inputs
from .symbols import Calculator, Symbol, Symbols, value_of

# JAX's primitives that only move the entries of arrays.
_REARRANGING = {
    *("broadcast_in_dim", "concatenate", "copy", "reshape", "rev", "slice", "split"),
    *("squeeze", "stack", "transpose", "unstack"),
}
_REDUCING = {"reduce_sum": "add", "reduce_prod": "mul", "reduce_max": "max", "reduce_min": "min"}


def traced(g: Callable[..., Any], arity: int, precision: float) -> Value:
    """g's value, where each product and each smooth function adds at most `precision` of error.

    Raises:
        NoGuarantee: If g does anything for which there is no bound.
    """
    calculator = Calculator(precision)
    symbols = [Symbol(Value(x, 0, 1, 0, 1), calculator) for x in inputs(arity)]
    # A g is any code, and fails in any way on arguments that are no arrays of its own kind.
    try:
        return _only_value(g(*(np.array([each], object).view(Symbols) for each in symbols)))
    except NoGuarantee:
        raise
    except Exception:
        try:
            # In the precision that is set: JAX 0.10 fails on a NumPy constant that it met in both.
            program = jax.make_jaxpr(g)(*np.zeros((arity, 1)))
        except Exception as error:
            raise NoGuarantee("its code is no formula in NumPy alone or in JAX alone") from error
    return _only_value(_run(program, [np.array([each], object) for each in symbols], calculator))


def _only_value(result: Any) -> Value:
    return value_of(np.asarray(result, object).item())


def _run(program: Any, arguments: Sequence[np.ndarray], calculator: Calculator) -> list[Any]:
    """Evaluate a closed jaxpr on arrays of symbols and numbers."""
    jaxpr, given = program.jaxpr, [*map(np.asarray, program.consts), *arguments]
    known = dict(zip((*jaxpr.constvars, *jaxpr.invars), given, strict=True))

    def read(variable: Any) -> np.ndarray:
        is_literal = isinstance(variable, Literal)
        return np.asarray(np.asarray(variable.val) if is_literal else known[variable], object)

    for step in jaxpr.eqns:
        name, options, operands = step.primitive.name, step.params, [*map(read, step.invars)]
        if name in ("jit", "custom_jvp_call"):
            results = _run(options.get("jaxpr") or options["call_jaxpr"], operands, calculator)
        elif name == "convert_element_type" and options["new_dtype"].kind == "f":
            results = operands
        elif name in _REARRANGING:
            results = _rearranged(step, operands)
        elif name in _REDUCING:
            results = [_reduced(calculator.each(_REDUCING[name], 2), operands[0], options["axes"])]
        elif name == "dot_general":
            results = [_contracted(operands[0], operands[1], *options["dimension_numbers"])]
        elif name == "integer_pow":
            results = [calculator.each("pow", 2)(*operands, options["y"])]
        elif name in calculator.steps:
            results = [calculator.each(name, len(operands))(*operands)]
        else:
            raise NoGuarantee(f"it uses {name}")
        known.update(zip(step.outvars, results, strict=True))
    return [*map(read, jaxpr.outvars)]


def _rearranged(step: Any, operands: Sequence[np.ndarray]) -> list[Any]:
    """JAX itself says where the entries go, by moving their indices."""
    entries = np.concatenate([each.ravel() for each in operands])
    ends = np.cumsum([each.size for each in operands])
    indices = [
        np.arange(end - each.size, end, dtype=np.int32).reshape(each.shape)
        for each, end in zip(operands, ends, strict=True)
    ]
    moved = step.primitive.bind(*indices, **step.params)
    return [entries[np.asarray(each)] for each in jax.tree.leaves(moved)]


def _reduced(function: np.ufunc, array: np.ndarray, axes: Sequence[int]) -> Any:
    for axis in sorted(axes, reverse=True):
        array = function.reduce(array, axis)
    return array


def _contracted(left: np.ndarray, right: np.ndarray, summed: tuple, batch: tuple) -> Any:
    """JAX's `dot_general`. The last two arguments pair axes of the left with those of the right."""
    lefts, rights = list(range(left.ndim)), list(range(left.ndim, left.ndim + right.ndim))
    for ours, theirs in (*zip(*summed, strict=True), *zip(*batch, strict=True)):
        rights[theirs] = ours
    free = [axis for axis in (*lefts, *rights) if (axis in lefts) != (axis in rights)]
    return np.einsum(left, lefts, right, rights, [*batch[0], *free])

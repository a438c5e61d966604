"""Reads a g's formula, written in NumPy or in JAX, and repeats it in bounded arithmetic."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal
from scipy.special import erf, expit

from ..models.hierarchy import Combiner
from . import arithmetic
from .arithmetic import NoGuarantee, Value, constant
from .circuits import INPUTS

Operations = dict[str, Callable[..., Value]]

# Smooth functions, each with a bound on its second derivative for `arithmetic.curve`.
_CURVES: dict[str, tuple[Callable, Callable]] = {
    "exp": (np.exp, np.exp),
    "log": (np.log, lambda x: x**-2),
    "log1p": (np.log1p, lambda x: (1 + x) ** -2),
    "sin": (np.sin, lambda _: 1),
    "cos": (np.cos, lambda _: 1),
    "tanh": (np.tanh, lambda _: 0.77),
    "atan": (np.arctan, lambda _: 0.65),
    "erf": (erf, lambda _: 0.97),
    "logistic": (expit, lambda _: 0.097),
}
_JAX_NAMES = {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "negative": "neg",
    "maximum": "max",
    "minimum": "min",
    "absolute": "abs",
    "power": "pow",
    "arctan": "atan",
    "expit": "logistic",
}


def traced(g: Combiner, precision: float) -> Value:
    """g's value, where each product and each smooth function adds at most `precision` of error.

    Raises:
        NoGuarantee: If g does anything for which there is no bound.
    """
    operations, arguments = _operations(precision), [Value(x, 0, 1, 0, 1) for x in INPUTS]
    # A g is any code, and fails in any way on arguments that are no arrays of its own kind.
    try:
        return _value(g(*(_Symbol(each, operations) for each in arguments)))
    except NoGuarantee:
        raise
    except Exception:
        try:
            with jax.enable_x64(True):
                program = jax.make_jaxpr(g)(*np.zeros(4))
        except Exception as error:
            raise NoGuarantee("its code is no formula in NumPy alone or in JAX alone") from error
    return _run(program, arguments, operations)[0]


def _operations(precision: float) -> Operations:
    """The steps that have a bound, by the names of JAX's primitives."""
    multiply = partial(arithmetic.multiply, precision=precision)
    power = partial(arithmetic.power, precision=precision)
    return {
        "add": arithmetic.add,
        "sub": lambda a, b: arithmetic.add(a, arithmetic.scale(b, -1)),
        "neg": lambda a: arithmetic.scale(a, -1),
        "max": arithmetic.maximum,
        "min": arithmetic.minimum,
        "abs": arithmetic.absolute,
        "mul": multiply,
        "div": lambda a, b: multiply(a, power(b, constant(-1))),
        "pow": power,
        "square": lambda a: multiply(a, a),
        "sqrt": lambda a: power(a, constant(0.5)),
        **{
            name: partial(arithmetic.curve, f=f, bend=bend, precision=precision)
            for name, (f, bend) in _CURVES.items()
        },
    }


def _apply(operations: Operations, name: str, arguments: Sequence[Value]) -> Value:
    if name not in operations:
        raise NoGuarantee(f"it uses {name}")
    return operations[name](*arguments)


class _Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands in for a NumPy array."""

    def __init__(self, value: Value, operations: Operations) -> None:
        self.value, self.operations = value, operations

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options.keys() - {"out"}:
            return NotImplemented
        name = _JAX_NAMES.get(ufunc.__name__, ufunc.__name__)
        return _Symbol(_apply(self.operations, name, [*map(_value, inputs)]), self.operations)

    def __bool__(self) -> bool:
        raise NoGuarantee("it branches on a value")

    def clip(self, min: Any = None, max: Any = None, out: None = None) -> Any:
        """As for an array."""
        raised = self if min is None else self.__array_ufunc__(np.maximum, "__call__", self, min)
        return raised if max is None else self.__array_ufunc__(np.minimum, "__call__", raised, max)


def _value(operand: Any) -> Value:
    return operand.value if isinstance(operand, _Symbol) else constant(float(operand))


def _run(program: Any, arguments: Sequence[Value], operations: Operations) -> list[Value]:
    """Evaluate a closed jaxpr on values."""
    jaxpr = program.jaxpr
    if any(np.ndim(each) for each in program.consts):
        raise NoGuarantee("it holds an array of constants")
    given = [*map(_value, program.consts), *arguments]
    known = dict(zip((*jaxpr.constvars, *jaxpr.invars), given, strict=True))

    def read(variable: Any) -> Value:
        return _value(variable.val) if isinstance(variable, Literal) else known[variable]

    for step in jaxpr.eqns:
        name, options, inputs = step.primitive.name, step.params, [*map(read, step.invars)]
        if name in ("jit", "custom_jvp_call"):
            results = _run(options.get("jaxpr") or options["call_jaxpr"], inputs, operations)
        elif name == "convert_element_type" and options["new_dtype"].kind == "f":
            results = inputs
        elif name == "integer_pow":
            results = [operations["pow"](*inputs, constant(options["y"]))]
        else:
            results = [_apply(operations, name, inputs)]
        known.update(zip(step.outvars, results, strict=True))
    return [*map(read, jaxpr.outvars)]

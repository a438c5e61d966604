"""Stand-ins for numbers and arrays, which repeat what is done to them in bounded arithmetic."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import erf, expit

from . import arithmetic
from .arithmetic import NoGuarantee, Value, constant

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


class Calculator:
    """Takes the steps that have a bound, by the names of JAX's primitives.

    A step that the formula repeats gives the same value again. That saves neurons, and lets a
    product see that it is a square.
    """

    def __init__(self, precision: float) -> None:
        multiply = partial(arithmetic.multiply, precision=precision)
        power = partial(arithmetic.power, precision=precision)
        self.done: dict[tuple, Value] = {}
        self.steps: dict[str, Callable[..., Value]] = {
            "add": arithmetic.add,
            "sub": lambda a, b: arithmetic.add(a, arithmetic.scale(b, -1)),
            "neg": lambda a: arithmetic.scale(a, -1),
            "max": arithmetic.maximum,
            "min": arithmetic.minimum,
            "clip": lambda a, low, high: arithmetic.minimum(arithmetic.maximum(a, low), high),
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

    def apply(self, name: str, *operands: Any) -> "Symbol":
        """One step on symbols and numbers."""
        if name not in self.steps:
            raise NoGuarantee(f"it uses {name}")
        values = [value_of(operand) for operand in operands]
        key = (name, *(value if value.width else value.low for value in values))
        if key not in self.done:
            self.done[key] = self.steps[name](*values)
        return Symbol(self.done[key], self)

    def each(self, name: str, inputs: int) -> np.ufunc:
        """The step as a NumPy function, for arrays of symbols and numbers."""
        return np.frompyfunc(partial(self.apply, name), inputs, 1)


class Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands in for a number. With its operators NumPy can sum and multiply arrays of them."""

    def __init__(self, value: Value, calculator: Calculator) -> None:
        self.value, self.calculator = value, calculator

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)  # like a number, it is replaced and never changed
        return _call(ufunc, method, inputs, options)

    def __bool__(self) -> bool:
        raise NoGuarantee("it branches on a value")


class Symbols(np.ndarray):
    """An array of symbols. NumPy stacks, reshapes and indexes it like any other."""

    __array_priority__ = 1  # what is joined from such arrays is one too

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        result = _call(ufunc, method, inputs, options)
        if out is not None:
            out[...] = result
        return result if out is None else out


def value_of(operand: Any) -> Value:
    """What a symbol stands for, or a number as a value."""
    return operand.value if isinstance(operand, Symbol) else constant(float(operand))


def _call(ufunc: np.ufunc, method: str, inputs: tuple, options: dict[str, Any]) -> Any:
    arrays = [np.asarray(each, object) for each in inputs]
    if ufunc is not np.matmul:
        symbols = (entry for array in arrays for entry in array.flat if isinstance(entry, Symbol))
        name = _JAX_NAMES.get(ufunc.__name__, ufunc.__name__)
        ufunc = next(symbols).calculator.each(name, ufunc.nin)
    result = getattr(ufunc, method)(*arrays, **options)
    return result.view(Symbols) if isinstance(result, np.ndarray) else result

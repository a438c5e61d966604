"""Arithmetic by ReLU networks, in which every result comes with a proved bound on its error."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isfinite

import numpy as np

from . import circuits
from .circuits import ZERO, Affine

MOST_PIECES = 16_000


class NoGuarantee(Exception):
    """The formula has a step for which no bound is known."""


@dataclass(frozen=True, eq=False)
class Value:
    """A part of g's formula, as a function on the unit cube, and the network that stands for it.

    Attributes:
        form: What the network computes.
        low: Neither the network nor the formula goes below this.
        high: Nor does either go above this.
        error: They differ by at most this.
        lipschitz: The formula moves by at most this times the largest move of an argument.
    """

    form: Affine
    low: float
    high: float
    error: float = 0.0
    lipschitz: float = 0.0

    @property
    def width(self) -> float:
        """The length of the range. It is 0 for a constant."""
        return self.high - self.low

    @property
    def size(self) -> float:
        """The largest absolute value."""
        return max(-self.low, self.high)

    @property
    def unit(self) -> Affine:
        """The form, with its range moved onto [0, 1]."""
        return (self.form - self.low) * (1 / self.width)


def constant(number: float) -> Value:
    """A number as a value."""
    if not isfinite(number):
        raise NoGuarantee(f"it holds the constant {number}")
    return Value(ZERO + number, number, number)


def add(a: Value, b: Value) -> Value:
    """a + b, exactly."""
    errors = a.error + b.error, a.lipschitz + b.lipschitz
    return Value(a.form + b.form, a.low + b.low, a.high + b.high, *errors)


def scale(a: Value, factor: float) -> Value:
    """factor·a, exactly."""
    low, high = sorted((factor * a.low, factor * a.high))
    return Value(a.form * factor, low, high, abs(factor) * a.error, abs(factor) * a.lipschitz)


def maximum(a: Value, b: Value) -> Value:
    """max(a, b) = b + σ(a − b), exactly."""
    if a.low >= b.high or b.low >= a.high:
        return a if a.low >= b.high else b
    errors = max(a.error, b.error), max(a.lipschitz, b.lipschitz)
    return Value(b.form + (a.form - b.form).relu(), max(a.low, b.low), max(a.high, b.high), *errors)


def minimum(a: Value, b: Value) -> Value:
    """min(a, b), exactly."""
    return scale(maximum(scale(a, -1), scale(b, -1)), -1)


def absolute(a: Value) -> Value:
    """|a|, exactly."""
    return replace(maximum(a, scale(a, -1)), low=max(a.low, -a.high, 0))


def multiply(a: Value, b: Value, precision: float) -> Value:
    """a·b, with a new error of at most `precision`."""
    if not (a.width and b.width):
        return scale(a, b.low) if a.width else scale(b, a.low)
    if a is not b and (ratio := a.form.ratio_to(b.form)):
        # As a multiple of a square, the product is known not to change its sign.
        near = scale(multiply(b, b, precision / abs(ratio)), ratio)
        gap = b.size * (a.error + abs(ratio) * b.error)  # the formulas need not be multiples
        lipschitz = a.size * b.lipschitz + b.size * a.lipschitz
        return Value(near.form, near.low - gap, near.high + gap, near.error + gap, lipschitz)
    area = a.width * b.width
    ends = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    if a is b:  # the square's interpolant stays within the square's range
        product, error = circuits.square(a.unit, precision / area)
        low, high = absolute(a).low ** 2, max(ends)
    else:  # pq = s² − (d − ½)², where the errors of the two squares have one sign
        s, d = (a.unit + b.unit) * 0.5, (a.unit - b.unit + 1) * 0.5
        (first, error), (second, _) = (circuits.square(x, precision / area) for x in (s, d))
        product = first - second + d - 0.25
        low, high = min(ends) - area * error, max(ends) + area * error
    return Value(
        product * area + a.form * b.low + b.form * a.low - a.low * b.low,
        low,
        high,
        a.size * b.error + b.size * a.error + area * error,
        a.size * b.lipschitz + b.size * a.lipschitz,
    )


def power(a: Value, exponent: Value, precision: float) -> Value:
    """a to a constant power."""
    p = exponent.low
    if exponent.width:
        raise NoGuarantee("it has a power whose exponent varies")
    if p in (0, 1):
        return a if p else constant(1)
    if p > 0 and p % 1 == 0:
        half = power(a, constant(p // 2), precision)
        even = multiply(half, half, precision)
        return multiply(even, a, precision) if p % 2 else even
    if p > 1 and a.low <= 0 < a.high:
        # The bend may be infinite at 0, so the curve starts just above. The formula's own base is
        # not negative, or g would have no value.
        start = min(precision ** (1 / p), a.high / 2)
        raised = power(maximum(a, constant(start)), exponent, precision)
        return replace(raised, low=0, error=raised.error + start**p)
    if p < 1 and a.low <= 0 <= a.high:
        raise NoGuarantee(f"it takes the power {p:g} of a value that may be 0")
    return curve(a, lambda x: x**p, lambda x: p * (p - 1) * x ** (p - 2), precision)


def curve(a: Value, f: Callable, bend: Callable, precision: float) -> Value:
    """f(a) by straight pieces, with a new error of at most `precision`.

    On any interval, |f″| must be at most the larger of |bend| at the two ends. A piece of length h
    then lies within |f″|·h²/8 of f, and its slope within |f″|·h/2 of f′.
    """
    ends = np.array([a.low, a.high], float)
    with np.errstate(all="ignore"):
        if not (np.isfinite(f(ends)).all() and np.isfinite(bend(ends)).all()):
            raise NoGuarantee(f"one of its functions is not smooth from {a.low:g} to {a.high:g}")
    if not a.width:
        return constant(float(f(ends)[0]))
    knots, curvatures = _knots(ends, bend, precision)
    heights, lengths = f(knots), np.diff(knots)
    slopes, error = np.diff(heights) / lengths, float((curvatures * lengths**2).max()) / 8
    ramps = circuits.sum_of_ramps(
        [a.unit],
        np.full((len(slopes), 1), a.width),
        a.low - knots[:-1],
        np.diff(slopes, prepend=0),
    )
    steepest = float((np.abs(slopes) + curvatures * lengths / 2).max())
    low, high = float(heights.min()) - error, float(heights.max()) + error
    return Value(ramps + heights[0], low, high, steepest * a.error + error, steepest * a.lipschitz)


def _knots(knots: np.ndarray, bend: Callable, precision: float) -> tuple[np.ndarray, np.ndarray]:
    """Knots that lie closer where the function bends more, and a bound on |f″| between them."""
    while len(knots) <= MOST_PIECES:
        bends = np.broadcast_to(np.abs(bend(knots)), knots.shape)
        most, least = np.maximum(bends[:-1], bends[1:]), np.minimum(bends[:-1], bends[1:])
        parts = np.ceil(np.diff(knots) * np.sqrt(most / (8 * precision))).clip(1, MOST_PIECES)
        if parts.max() == 1:
            return knots, most
        # Where the bend varies, halving first saves pieces on the flatter side.
        parts = np.where(most > 2 * least, parts.clip(max=2), parts)
        places = np.r_[0, parts.cumsum()]
        knots = np.interp(np.arange(min(places[-1], MOST_PIECES) + 1), places, knots)
    raise NoGuarantee(f"one of its functions would take over {MOST_PIECES:,} straight pieces")

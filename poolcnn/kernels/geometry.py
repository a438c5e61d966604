"""Which input meets which output under which tap of a filter."""

from functools import lru_cache
from itertools import groupby
from math import gcd
from typing import NamedTuple

import numpy as np

from ..checks import Shape

# The three things that a correlation joins.
INPUT, WEIGHTS, OUTPUT = range(3)

# In a table of positions, this marks one that lies outside the map and so holds zero.
OUTSIDE = -1


class Runs(NamedTuple):
    """Runs of positions along an axis, at each of which the same taps lie inside the map.

    Starts and steps have three columns: the index of the input, of the tap and of the output.
    """

    starts: np.ndarray
    positions: np.ndarray  # how many
    position_steps: np.ndarray
    taps: np.ndarray  # how many
    tap_steps: np.ndarray


class Axis(NamedTuple):
    """A correlation along one axis: output i and tap u meet input stride·i + dilation·u."""

    inputs: int
    outputs: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1

    @property
    def padding(self) -> int:
        """How far the last tap of the last output lies past the input; negative if short of it."""
        return (self.outputs - 1) * self.stride + (self.taps - 1) * self.dilation + 1 - self.inputs

    def window(self, tap: int) -> slice:
        """The inputs that one tap meets."""
        start = tap * self.dilation
        return slice(start, start + (self.outputs - 1) * self.stride + 1, self.stride)

    def sources(self) -> np.ndarray:
        """The input for each tap and output."""
        taps, outputs = np.ogrid[: self.taps, : self.outputs]
        inputs = self.dilation * taps + self.stride * outputs
        return np.where(inputs < self.inputs, inputs, OUTSIDE)

    def targets(self) -> np.ndarray:
        """The output for each tap and input."""
        taps, inputs = np.ogrid[: self.taps, : self.inputs]
        outputs, remainder = np.divmod(inputs - self.dilation * taps, self.stride)
        return np.where(
            (remainder == 0) & (outputs >= 0) & (outputs < self.outputs), outputs, OUTSIDE
        )

    @lru_cache(1024)  # noqa: B019 - an Axis is five integers
    def runs(self, by: int) -> Runs:
        """Runs that hold every OUTPUT once, or every INPUT."""
        if by == OUTPUT:
            table, period = self.sources(), 1
            steps = (self.stride, 0, 1), (self.dilation, 1, 0)
        else:
            table, period = self.targets(), self.stride
            common = gcd(self.stride, self.dilation)
            steps = (self.stride, 0, 1), (0, self.stride // common, -self.dilation // common)
        is_inside = table != OUTSIDE
        taps = list(zip(is_inside.argmax(0).tolist(), is_inside.sum(0).tolist(), strict=True))
        rows = []
        for phase in range(min(period, len(taps))):
            for (tap, count), run in groupby(range(phase, len(taps), period), taps.__getitem__):
                first, *others = run
                met = max(table[tap, first], 0)
                start = (met, tap, first) if by == OUTPUT else (first, tap, met)
                # A position that no tap meets has nothing to step through on the other side.
                along = steps[0] if count else np.multiply(steps[0], np.arange(3) == by)
                rows.append((start, 1 + len(others), along, count, steps[1]))
        return Runs(*map(np.array, zip(*rows, strict=True)))


class Geometry(NamedTuple):
    """Everything about a correlation that is known when it is compiled."""

    rows: Axis
    columns: Axis

    @classmethod
    def of_windows(cls, shape: Shape, window: Shape) -> "Geometry":
        """Windows that tile a map. One that is larger than the map is cut to it."""
        sides = map(min, shape, window)
        return cls(*(Axis(n, -(-n // s), s, s) for n, s in zip(shape, sides, strict=True)))

    @property
    def is_dense(self) -> bool:
        """Whether the filter is square, skips no input, and has no output past the map."""
        return self.rows.taps == self.columns.taps and all(
            axis.stride == axis.dilation == 1 and 0 <= axis.padding < axis.taps for axis in self
        )

    def rectangles(self, by: int) -> tuple[Runs, Runs]:
        """Every pair of a run of rows and a run of columns."""
        rows, columns = self.rows.runs(by), self.columns.runs(by)
        i, j = np.indices((len(rows.starts), len(columns.starts))).reshape(2, -1)
        return Runs(*(each[i] for each in rows)), Runs(*(each[j] for each in columns))

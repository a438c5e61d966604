"""Measured excess risks and L₂ errors, with their means, slopes, table and plot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .intervals import Estimate, log_log_slope, mean

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AXIS_NAMES = {"n": "n", "image_size": "image side"}
Quantity = Literal["excess risk", "L₂ error"]


@dataclass(frozen=True, eq=False, repr=False)
class Risks:
    """What `measure_risk` found. It prints as a table.

    A method's `learner`, `n` or `image_size` can be left out where only one was measured.

    Attributes:
        n: The sample sizes.
        image_size: The sides of the images.
        values: For each learner, the excess risks (runs, n, image_size). NaN is a missing fit.
        l2_values: The same for E(η_n − η)². It is NaN for a learner that gives only labels.
        quantity: What `values` holds.
    """

    n: tuple[int, ...]
    image_size: tuple[int, ...]
    values: Mapping[str, np.ndarray]
    l2_values: Mapping[str, np.ndarray] = field(default_factory=dict)
    quantity: Quantity = "excess risk"

    @property
    def l2(self) -> "Risks":
        """The L₂ errors, which Lemma 17 bounds, with the same means, slopes, table and plot."""
        return Risks(self.n, self.image_size, self.l2_values, self.l2_values, "L₂ error")

    @property
    def varied(self) -> Literal["n", "image_size"]:
        """The size along which slopes, rows and curves run: n, unless only the side varies."""
        return "image_size" if len(self.n) == 1 < len(self.image_size) else "n"

    def mean(
        self, learner: str | None = None, *, n: int | None = None, image_size: int | None = None
    ) -> Estimate:
        """The mean over runs, with its 95% interval."""
        i, j = _index("n", self.n, n), _index("image_size", self.image_size, image_size)
        return _mean(self._of(learner)[:, i, j])

    def slope(self, learner: str | None = None, *, image_size: int | None = None) -> Estimate:
        """The slope of log(mean) against the logarithm of the `varied` size."""
        return self._slope(self._curve(learner, image_size))

    def samples_needed(
        self, risk: float, learner: str | None = None, *, image_size: int | None = None
    ) -> float:
        """The n from which the mean stays at most `risk`, interpolated on logarithmic axes.

        It is infinite if the largest n falls short, and the smallest n if that suffices.
        """
        means = [self.mean(learner, n=n, image_size=image_size).value for n in self.n]
        last = max((i for i, value in enumerate(means) if not value <= risk), default=None)
        if last is None or last == len(means) - 1:
            return float(self.n[0] if last is None else np.inf)
        above, below = np.log(np.maximum(means[last : last + 2], np.finfo(float).tiny))
        share = (above - np.log(risk)) / (above - below)
        return float(self.n[last] * (self.n[last + 1] / self.n[last]) ** share)

    def rows(self) -> list[list[str]]:
        """A header, and for each curve its cells "mean ± interval [runs]" and its slope."""
        sizes = [f"{AXIS_NAMES[self.varied]} = {size}" for size in getattr(self, self.varied)]
        return [["Learner", *sizes, "Log-log slope"]] + [
            [name, *(_mean(point).cell(4) for point in curve.T), self._slope(curve).cell(2)]
            for name, curve in self._curves().items()
        ]

    def plot(self, axes: "Axes | None" = None, smoothness: float = 1) -> Any:
        """Draw the means and their intervals, on new axes or on these, and return the figure.

        A dashed line has the shape of Theorem 1's bound for this smoothness. The bound's constant
        is unknown, so the line starts at the first curve.
        """
        from matplotlib.figure import Figure  # only a plot waits for it

        from ..bounds.theorem import rate_exponent

        axes = axes or Figure(figsize=(6, 4.2), layout="constrained").subplots()
        x, starts = np.array(getattr(self, self.varied)), []
        for name, curve in self._curves().items():
            y, margin, _ = np.array([_mean(point) for point in curve.T]).T
            axes.errorbar(x, y, margin, fmt="o-", capsize=3, label=name)
            starts.append(y[0])
        # By Lemma 16 the bound on the excess risk is the root of that on the L₂ error.
        power = 2 if self.quantity == "L₂ error" else 1
        exponent = power * rate_exponent(smoothness)
        shape, formula = {
            "n": (x**-exponent, f"$n^{{-{exponent:.2f}}}$"),
            "image_size": (np.log(x) ** (power / 2), rf"$(\log d_1 d_2)^{{{power / 2:g}}}$"),
        }[self.varied]
        start = next((y for y in starts if not np.isnan(y)), np.nan)
        axes.plot(x, start * shape / shape[0], "k--", label=f"Theorem 1: {formula}")
        positive = any((values > 0).any() for values in self.values.values())
        axes.set(xscale="log", yscale="log" if positive else "linear")
        axes.set(xlabel=AXIS_NAMES[self.varied], ylabel=f"mean {self.quantity}, with 95% intervals")
        axes.set_xticks(x, map(str, x))
        axes.set_xticks([], minor=True)
        axes.legend(fontsize=9)
        return axes.figure

    def __repr__(self) -> str:
        rows = self.rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([f"Mean {self.quantity} ± 95% interval [runs]", *lines])

    def _of(self, learner: str | None) -> np.ndarray:
        names = list(self.values)
        return self.values[names[_index("learner", names, learner)]]

    def _curve(self, learner: str | None, image_size: int | None) -> np.ndarray:
        if self.varied == "image_size":
            return self._of(learner)[:, 0]
        return self._of(learner)[:, :, _index("image_size", self.image_size, image_size)]

    def _curves(self) -> dict[str, np.ndarray]:
        if min(len(self.n), len(self.image_size)) == 1:
            return {name: self._curve(name, None) for name in self.values}
        return {
            f"{name}, side {side}": self._curve(name, side)
            for name in self.values
            for side in self.image_size
        }

    def _slope(self, curve: np.ndarray) -> Estimate:
        finished = curve[~np.isnan(curve).any(axis=1)]
        return log_log_slope(getattr(self, self.varied), finished.tolist())


def _mean(runs: np.ndarray) -> Estimate:
    return mean(runs[~np.isnan(runs)].tolist())


def _index(name: str, measured: Sequence[Any], wanted: Any) -> int:
    if wanted is None and len(measured) == 1:
        return 0
    if wanted not in measured:
        raise ValueError(f"{name} must be one of those measured, {list(measured)}; got {wanted!r}")
    return measured.index(wanted)

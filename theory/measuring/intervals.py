"""Estimates with 95% intervals, where the unit of chance is the run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.stats

MISSING = "–"


class Estimate(NamedTuple):
    """A value, half the width of its 95% interval (NaN from one run), and the number of runs."""

    value: float
    margin: float
    runs: int

    def cell(self, digits: int = 3) -> str:
        """Return "value ± margin [runs]"."""
        if np.isnan(self.value):
            return MISSING
        margin = f" ± {self.margin:.{digits}f}" if np.isfinite(self.margin) else ""
        return f"{self.value:.{digits}f}{margin} [{self.runs}]".replace("-", "−")


def mean(values: Sequence[float]) -> Estimate:
    """Return the mean of one value a run, with Student's interval."""
    if len(values) < 2:
        return Estimate(values[0] if values else np.nan, np.nan, len(values))
    margin = scipy.stats.t.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / len(values) ** 0.5
    return Estimate(float(np.mean(values)), float(margin), len(values))


def log_log_slope(x: Sequence[float], runs: Sequence[Sequence[float]]) -> Estimate:
    """Return the least-squares slope of log(mean over runs) against log(x).

    Theorem 1 bounds an expectation, so the mean comes before the logarithm. The interval is the
    jackknife's over whole runs, which allows for the test set that a run's points share.

    Args:
        x: The positions.
        runs: For each run, a value at each position.
    """

    def slope(rows: np.ndarray) -> float:
        means = rows.mean(axis=0)
        return float(np.polyfit(np.log(x), np.log(means), 1)[0]) if means.all() else np.nan

    values, count = np.array(runs), len(runs) if len(x) > 1 else 0
    if count < 2:
        return mean([slope(values)] if count else [])
    left_out = [slope(np.delete(values, run, axis=0)) for run in range(count)]
    return Estimate(slope(values), (count - 1) * mean(left_out).margin, count)

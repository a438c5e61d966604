"""The classifier's default fit on all that the machine has, beside the same fit on two cores."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax

import poolcnn
from benchmarks import processes
from benchmarks.tables import Table

from .bench import OURS, Bench
from .report import times
from .timing import seconds_of

SECTION = "fits"
LEGEND = (
    "Seconds for one `PoolCNNClassifier().fit` in a fresh process, compiling included. The ratio "
    "is the time on two cores of the CPU over that on the whole machine."
)


@dataclass(frozen=True)
class Fit:
    """A fit to the paper's shapes, on a canvas of `side` pixels. None is the default steps."""

    images: int
    side: int
    steps: int | None = None


FITS, QUICK_FITS = (Fit(1000, 31), Fit(200, 224)), (Fit(40, 31, steps=5),)


def measure(bench: Bench) -> None:
    """Time the fits that are missing."""
    for fit in QUICK_FITS if bench.quick else FITS:
        job = bench.job(time_fit, fit=fit)
        if OURS in bench.frameworks and bench.lacks(SECTION, OURS, job):
            seconds = time_fit(fit)
            bench.store(SECTION, OURS, job, seconds, sum(seconds.values()))
            print(f"{SECTION}: {fit}: {sum(seconds.values()):.1f} s", file=sys.stderr)


def time_fit(fit: Fit) -> dict[str, float]:
    """The seconds on the whole machine, and then on two cores."""
    (cores,), seconds = processes.all_cores(), {}
    for name, lane, function in ("whole", cores, _fit), ("two_cores", cores[:2], _fit_on_cpu):
        with processes.fresh([lane]) as in_process:
            (seconds[name],) = in_process(function, [fit])
    return seconds


def table(lines: Sequence[dict[str, Any]]) -> Table:
    """A row for each fit. Of two lines for one, the later counts."""
    rows = {}
    for line in lines:
        fit, seconds = Fit(**line["job"]["settings"]["fit"]["Fit"]), line["result"]
        whole, two_cores = seconds["whole"], seconds["two_cores"]
        name = f"{fit.images:,} images of {fit.side}²"
        rows[fit] = [name, f"{whole:.1f}", f"{two_cores:.1f}", times(two_cores / whole)]
    return Table(SECTION, ["Fit", "Whole machine (s)", "Two cores (s)", "Ratio"], [*rows.values()])


def _fit(fit: Fit) -> float:
    data = poolcnn.datasets.shapes(fit.images, image_size=fit.side, supersampling=2)
    return seconds_of(poolcnn.PoolCNNClassifier(steps=fit.steps, random_state=0).fit, *data)


def _fit_on_cpu(fit: Fit) -> float:
    jax.config.update("jax_platforms", "cpu")
    return _fit(fit)

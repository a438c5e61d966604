"""Theorem 1, measured: excess risk against the sample size and against the image size."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import theory
from benchmarks import plots
from benchmarks.intervals import log_log_slope, mean
from benchmarks.learners import (
    MODELS,
    DenseNetwork,
    Learner,
    MaxPoolNetwork,
    NearestNeighbours,
    fit_learner,
)
from benchmarks.options import Parser, collect, finish
from benchmarks.protocol import QUICK_STEPS
from benchmarks.results import Job, Record, select
from benchmarks.tables import Table, cost
from poolcnn.classifier.protocol import PAPER_RECIPE

RUNS = 6
RESTARTS = 4  # in place of the protocol's race among candidates
LEARNERS = ("F₁", "Dense network", "Nearest neighbours")
EXPONENT = theory.rate_exponent(1)  # both models' g's are Lipschitz and no smoother
GUESSING = 0.25  # the excess risk of ignoring the image, since η is uniform


class Sweep(NamedTuple):
    """One size that varies while the other stays fixed."""

    varied: str
    values: tuple[int, ...]
    fixed: dict[str, int]

    @property
    def columns(self) -> list[str]:
        """A table's heading for each value."""
        return [f"{AXIS_NAMES[self.varied]} = {value}" for value in self.values]

    def risks(self, records: Sequence[Record], model: str, learner: str) -> list[dict[int, float]]:
        """Return, for each value, the excess risk of each finished run by its seed."""
        found = select(records, model=model, learner=learner, **self.fixed)
        return [
            {r["seed"]: r["excess_risk"] for r in select(found, **{self.varied: value})}
            for value in self.values
        ]

    def slope(self, risks: list[dict[int, float]]) -> str:
        """Return the log-log slope, from the runs that finished every value."""
        seeds = [seed for seed in risks[0] if all(seed in point for point in risks)]
        return log_log_slope(self.values, [[point[s] for point in risks] for s in seeds]).cell(2)


SWEEPS = (
    Sweep("n", (100, 200, 400, 800, 1600, 3200), {"image_size": 31}),
    Sweep("image_size", (31, 63, 127), {"n": 400}),
)
QUICK_SWEEPS = Sweep("n", (100, 200), {"image_size": 23}), Sweep("image_size", (23, 31), {"n": 100})
AXIS_NAMES = {"n": "n", "image_size": "image side"}
BOUND_SHAPES = {
    "n": (lambda n: n**-EXPONENT, "$n^{-1/6}$"),
    "image_size": (lambda side: np.log(side) ** 0.5, r"$\sqrt{\log d_1 d_2}$"),
}


def jobs(runs: int, sweeps: Sequence[Sweep], *, quick: bool) -> list[Job]:
    """Return the jobs run by run. A point on both sweeps is fitted once."""
    steps = QUICK_STEPS if quick else PAPER_RECIPE.steps
    recipe = dataclasses.replace(PAPER_RECIPE, steps=steps, restarts=RESTARTS)
    learners: list[Learner] = [MaxPoolNetwork(recipe), DenseNetwork(), NearestNeighbours()]
    sizes = [sweep.fixed | {sweep.varied: value} for sweep in sweeps for value in sweep.values]
    points = [
        {"model": model, "n": n, "image_size": image_size, "seed": seed}
        for seed in range(runs)
        for model in MODELS
        for n, image_size in sorted({(size["n"], size["image_size"]) for size in sizes})
    ]
    test = {"test_size": 200 if quick else 2000}
    return [
        Job(fit_learner, point | test | {"learner": learner}, point | {"learner": name})
        for point in points
        for name, learner in zip(LEARNERS, learners, strict=True)
    ]


def sweep_table(sweep: Sweep, records: Sequence[Record]) -> Table:
    """Return the mean excess risk at each value, and the fitted slope."""
    rows = []
    for model in MODELS:
        for learner in LEARNERS:
            risks = sweep.risks(records, model, learner)
            means = [mean(list(point.values())).cell(4) for point in risks]
            rows.append([model, learner, *means, sweep.slope(risks)])
    return Table(
        f"rate_{sweep.varied}", ["Model", "Learner", *sweep.columns, "Log-log slope"], rows
    )


def objective_table(sweep: Sweep, records: Sequence[Record]) -> Table:
    """Return how far F₁'s squared error on its own sample lies above that of η."""
    rows = []
    for model in MODELS:
        found = select(records, model=model, learner=LEARNERS[0], **sweep.fixed)
        points = (select(found, **{sweep.varied: value}) for value in sweep.values)
        rows.append([model, *(mean([r["excess_objective"] for r in p]).cell() for p in points)])
    return Table(f"rate_{sweep.varied}_objective", ["Model", *sweep.columns], rows)


def sweep_plot(folder: Path, sweep: Sweep, records: Sequence[Record]) -> str:
    """Draw the means with their intervals and the shape of the theorem's bound."""
    figure = Figure(figsize=(9, 5), layout="constrained")
    x = np.array(sweep.values)
    shape, formula = BOUND_SHAPES[sweep.varied]
    for axis, model in zip(figure.subplots(1, len(MODELS), sharey=True), MODELS, strict=True):
        axis.set(xscale="log", yscale="log", title=f"Planted {model}")
        axis.axhline(GUESSING, color="0.6", linestyle=":", label="guessing")
        for learner in LEARNERS:
            risks = sweep.risks(records, model, learner)
            y, margin, _ = np.array([mean(list(point.values())) for point in risks]).T
            if learner == LEARNERS[0]:  # the bound's constant is unknown: start it at F₁
                axis.plot(x, y[0] * shape(x) / shape(x[0]), "k--", label=f"Theorem 1: {formula}")
            label = f"{learner}: slope {sweep.slope(risks)}"
            axis.errorbar(x, y, margin, fmt="o-", capsize=3, label=label)
        axis.set_xticks(x, map(str, x))
        axis.set_xticks([], minor=True)
        axis.set_xlabel(AXIS_NAMES[sweep.varied])
        axis.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), fontsize=9, frameon=False)
    figure.axes[0].set_ylabel("mean excess risk, with 95% intervals")
    description = f"Excess risk against {AXIS_NAMES[sweep.varied]}"
    return plots.save(figure, folder / f"rate_{sweep.varied}.png", description)


def main(argv: Sequence[str] | None = None) -> None:
    """Run the experiment and write its report."""
    options = Parser("rate", __doc__, RUNS).parse(argv)
    sweeps = QUICK_SWEEPS if options.quick else SWEEPS
    wanted = jobs(options.runs, sweeps, quick=options.quick)
    records = collect(wanted, options)

    parts: list[str | Table] = [
        "A cell is the mean excess risk ± a 95% interval [finished runs]. The Bayes risk is 0.25, "
        f"and guessing has an excess risk of {GUESSING}. For these models Theorem 1 promises a "
        f"slope in n of −{EXPONENT:.3f}, up to logarithms. {cost(records)}"
    ]
    for sweep in sweeps:
        ((fixed, value),) = sweep.fixed.items()
        parts += [
            f"With {AXIS_NAMES[fixed]} = {value}:",
            sweep_table(sweep, records),
            sweep_plot(options.out, sweep, records),
            "F₁'s squared error on its own sample, minus that of η. A value well above 0 means "
            "that the fit is not the minimiser of which the theorem speaks.",
            objective_table(sweep, records),
        ]
    finish(wanted, records, options, *parts)


if __name__ == "__main__":
    main()

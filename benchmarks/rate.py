"""Planted patterns: excess risk against the sample size and against the image size."""

import dataclasses
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import theory
from benchmarks import plots
from benchmarks.learners import MODELS, DenseNetwork, MaxPoolNetwork, NearestNeighbours, fit_learner
from benchmarks.options import Parser, collect, finish, positive
from benchmarks.protocol import QUICK, QUICK_STEPS
from benchmarks.results import Job, Record, select
from benchmarks.tables import Table, cost
from poolcnn import PoolCNNClassifier
from poolcnn.classifier.fitting.protocol import PAPER_RECIPE
from theory.measuring.intervals import mean
from theory.measuring.risks import AXIS_NAMES

RUNS = 6
RESTARTS = 4  # in place of the protocol's race among candidates
LEARNERS = {
    "network": "F₁",
    "dense": "Dense network",
    "neighbours": "Nearest neighbours",
    "protocol": "F₁ by the protocol",
}
DEFAULT_LEARNERS = ("network", "dense", "neighbours")
GUESSING = 0.25  # the excess risk of ignoring the image, since η is uniform
TARGET_RISKS = (0.05, 0.02)


class Sweep(NamedTuple):
    """Sample sizes and image sides, each with each. `name` is the stem of its files."""

    name: str
    n: tuple[int, ...]
    sides: tuple[int, ...]

    def risks(self, records: Sequence[Record], learners: Sequence[str]) -> theory.Risks:
        """Return the finished fits of one model as `theory.measure_risk` would."""
        runs = max((record["seed"] for record in records), default=0) + 1
        values = {name: np.full((runs, len(self.n), len(self.sides)), np.nan) for name in learners}
        for (i, n), (j, side) in product(enumerate(self.n), enumerate(self.sides)):
            for record in select(records, n=n, image_size=side):
                values[record["learner"]][record["seed"], i, j] = record["excess_risk"]
        return theory.Risks(self.n, self.sides, values)


SWEEPS = (
    Sweep("rate_n", (100, 200, 400, 800, 1600, 3200), (31,)),
    Sweep("rate_image_size", (400,), (31, 63, 127, 255)),
)
QUICK_SWEEPS = Sweep("rate_n", (100, 200), (23,)), Sweep("rate_image_size", (100,), (23, 31))


def jobs(
    runs: int,
    sweeps: Sequence[Sweep],
    models: Sequence[str] = tuple(MODELS),
    learners: Sequence[str] = DEFAULT_LEARNERS,
    *,
    quick: bool,
) -> list[Job]:
    """Return the jobs run by run. A point on two sweeps is fitted once."""
    recipe = dataclasses.replace(PAPER_RECIPE, steps=QUICK_STEPS) if quick else PAPER_RECIPE
    available = {
        "network": MaxPoolNetwork(dataclasses.replace(recipe, restarts=RESTARTS)),
        "dense": DenseNetwork(),
        "neighbours": NearestNeighbours(),
        "protocol": PoolCNNClassifier.paper(recipe=recipe, n_jobs=1, **QUICK if quick else {}),
    }
    sizes = sorted({size for sweep in sweeps for size in product(sweep.n, sweep.sides)})
    points = [
        {"model": model, "n": n, "image_size": side, "seed": seed}
        for seed, model, (n, side) in product(range(runs), models, sizes)
    ]
    test = {"test_size": 200 if quick else 2000}
    return [
        Job(
            fit_learner,
            point | test | {"learner": available[key]},
            point | {"learner": LEARNERS[key]},
        )
        for point, key in product(points, learners)
    ]


def risk_table(name: str, by_model: dict[str, theory.Risks]) -> Table:
    """Return the mean excess risk at each size, and the fitted slopes."""
    tables = {model: risks.rows() for model, risks in by_model.items()}
    rows = [[model, *row] for model, (_, *lines) in tables.items() for row in lines]
    return Table(name, ["Model", *next(iter(tables.values()))[0]], rows)


def needed_table(sweep: Sweep, by_model: dict[str, theory.Risks]) -> Table:
    """Return the sample size at which each side reaches each of the target risks."""

    def cell(needed: float) -> str:
        if needed <= sweep.n[0] or needed > sweep.n[-1]:
            return f"≤ {sweep.n[0]}" if needed <= sweep.n[0] else f"> {sweep.n[-1]}"
        return f"{needed:.0f}"

    rows = [
        [model, name, str(target)]
        + [cell(risks.samples_needed(target, name, image_size=side)) for side in sweep.sides]
        for model, risks in by_model.items()
        for name, target in product(risks.values, TARGET_RISKS)
    ]
    header = ["Model", "Learner", "Excess risk", *(f"side {side}" for side in sweep.sides)]
    return Table(f"{sweep.name}_needed", header, rows)


def objective_table(sweep: Sweep, records: Sequence[Record], models: Sequence[str]) -> Table:
    """Return how far F₁'s squared error on its own sample lies above that of η."""
    rows = []
    for model, side in product(models, sweep.sides):
        found = select(records, model=model, learner=LEARNERS["network"], image_size=side)
        points = ([r["excess_objective"] for r in select(found, n=n)] for n in sweep.n)
        rows.append([model, str(side), *(mean(point).cell() for point in points)])
    return Table(f"{sweep.name}_objective", ["Model", "Side", *(f"n = {n}" for n in sweep.n)], rows)


def plot(path: Path, by_model: dict[str, theory.Risks]) -> str:
    """Draw each model's curves in a panel of its own."""
    figure = Figure(figsize=(2 + 4 * len(by_model), 4.4), layout="constrained")
    panels = figure.subplots(1, len(by_model), sharey=True, squeeze=False)[0]
    for axes, (model, risks) in zip(panels, by_model.items(), strict=True):
        axes.axhline(GUESSING, color="0.6", linestyle=":", label="guessing")
        risks.plot(axes)
        axes.set_title(f"Planted {model}")
        axes.label_outer()
    return plots.save(figure, path, f"Excess risk against {AXIS_NAMES[risks.varied]}")


def main(argv: Sequence[str] | None = None) -> None:
    """Run the experiment and write its report."""
    parser = Parser("rate", __doc__, RUNS)
    add = parser.add_argument
    add("--sizes", nargs="+", type=positive, default=[], metavar="N", help="training images")
    add("--sides", nargs="+", type=positive, default=[], metavar="D", help="sides of the images")
    add("--models", nargs="+", choices=MODELS, default=tuple(MODELS), help="default both")
    add("--learners", nargs="+", choices=LEARNERS, default=DEFAULT_LEARNERS)
    options = parser.parse(argv)
    sweeps: Sequence[Sweep] = QUICK_SWEEPS if options.quick else SWEEPS
    if options.sizes or options.sides:
        sizes, sides = options.sizes or sweeps[1].n, options.sides or sweeps[0].sides
        sweeps = [Sweep("rate", tuple(sorted(sizes)), tuple(sorted(set(sides))))]
    models, learners = (list(dict.fromkeys(each)) for each in (options.models, options.learners))
    wanted = jobs(options.runs, sweeps, models, learners, quick=options.quick)
    records = collect(wanted, options)

    parts: list[str | Table] = [
        "A cell is the mean excess risk ± a 95% interval [finished runs]. The Bayes risk is 0.25, "
        f"and guessing has an excess risk of {GUESSING}. These models are small ReLU networks, so "
        "the slopes are no test of Theorem 1's exponent; benchmarks.exponent is.",
        cost(records),
    ]
    names = [LEARNERS[key] for key in learners]
    for sweep in sweeps:
        by_model = {model: sweep.risks(select(records, model=model), names) for model in models}
        parts += [
            f"With n in {list(sweep.n)} and sides in {list(sweep.sides)}:",
            risk_table(sweep.name, by_model),
            plot(options.out / f"{sweep.name}.png", by_model),
        ]
        if len(sweep.n) > 1:
            parts += ["The n from which a mean risk is reached:", needed_table(sweep, by_model)]
        if "network" in learners:
            parts += [
                "F₁'s squared error on its own sample, minus that of η. A value well above 0 means "
                "that the fit is not the minimiser of which the theorem speaks.",
                objective_table(sweep, records, models),
            ]
    finish(wanted, records, options, *parts)


if __name__ == "__main__":
    main()

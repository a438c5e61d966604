"""Theorem 1's exponent, measured: the L₂ error against n, for g's of a known smoothness p."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from sklearn.dummy import DummyRegressor

import theory
from benchmarks import plots
from benchmarks.learners import DenseNetwork, TheoremNetwork
from benchmarks.options import Parser, collect, finish, positive
from benchmarks.results import Job, Record, select
from benchmarks.runner import prepare_jax
from benchmarks.tables import Table, cost
from theory.hypotheses import padded_shape
from theory.measuring.intervals import mean
from theory.measuring.trials import Learner

RUNS = 4
SIZES, SIDES, LEVELS, SMOOTHNESSES = (400, 1600, 6400, 25600), (3, 7, 15), (1, 2), (1, 2)
QUICK = {"sizes": (50, 100), "sides": (3,), "levels": (1,)}
LEARNERS = {"network": "F₁", "dense": "Dense network"}
TEST_SIZE = 4000


class Curve(NamedTuple):
    """The settings that a curve's points share."""

    level: int
    image_size: int
    smoothness: int
    learner: str

    def risks(self, records: Sequence[Record], sizes: Sequence[int]) -> theory.Risks:
        """Return the curve's finished fits as `theory.measure_risk` would."""
        own = select(records, **self._asdict())
        shape = max((record["seed"] for record in own), default=0) + 1, len(sizes), 1
        risks, errors = np.full((2, *shape), np.nan)
        for record in own:
            place = record["seed"], sizes.index(record["n"])
            risks[place], errors[place] = record["excess_risk"], record["l2_error"]
        return theory.Risks(tuple(sizes), (self.image_size,), {"": risks}, {"": errors})


def fit_texture(
    learner: Learner, level: int, image_size: int, smoothness: int, n: int, seed: int
) -> dict[str, Any]:
    """Return the excess risk and the L₂ error of one fit, and the L₂ error of the mean label."""
    prepare_jax()
    risks = theory.measure_risk(
        partial(theory.planted_texture, smoothness=smoothness, level=level),
        {"fit": learner, "constant": DummyRegressor()},
        n=n,
        image_size=image_size,
        runs=1,
        test_size=TEST_SIZE,
        seed=seed,
        logits=False,
    )
    return {
        "excess_risk": risks.mean("fit").value,
        "l2_error": risks.l2.mean("fit").value,
        "constant_l2_error": risks.l2.mean("constant").value,
    }


def jobs(runs: int, curves: Sequence[Curve], sizes: Sequence[int]) -> list[Job]:
    """Return the jobs run by run."""
    found = []
    for seed, curve, n in product(range(runs), curves, sizes):
        point = curve._asdict() | {"n": n, "seed": seed}
        network = TheoremNetwork(curve.smoothness, curve.level)
        learner = network if curve.learner == LEARNERS["network"] else DenseNetwork()
        found.append(Job(fit_texture, point | {"learner": learner}, point))
    return found


def table(records: Sequence[Record], by_curve: dict[Curve, theory.Risks]) -> Table:
    """Return each curve's L₂ errors, and its slopes beside those of the theorem."""
    rows = []
    for curve, risks in by_curve.items():
        (_, *sizes, _), (_, *errors, slope) = risks.l2.rows()
        constant = [r["constant_l2_error"] for r in select(records, **curve._asdict())]
        promised = (f"−{k * theory.rate_exponent(curve.smoothness):.2f}" for k in (2, 1))
        slopes = slope, next(promised), risks.slope().cell(2), next(promised)
        rows.append([*map(str, curve), f"{mean(constant).value:.3f}", *errors, *slopes])
    header = ["Level", "Side", "p", "Learner", "A constant", *sizes]
    return Table("exponent", [*header, "Slope", "Theorem", "Excess risk's slope", "Theorem"], rows)


def plot(path: Path, by_curve: dict[Curve, theory.Risks]) -> str:
    """Draw a panel for each level and side, with a colour for each p."""
    levels, sides = (sorted({curve[axis] for curve in by_curve}) for axis in range(2))
    figure = Figure(figsize=(9, 1 + 2.8 * len(levels)), layout="constrained")
    panels = figure.subplots(len(levels), len(sides), sharex=True, sharey=True, squeeze=False)
    figure.supylabel("mean L₂ error")
    for (level, side, p, learner), risks in by_curve.items():
        axes, n = panels[levels.index(level), sides.index(side)], np.array(risks.n)
        errors, margins, _ = np.array([risks.l2.mean(n=size) for size in risks.n]).T
        style: dict[str, Any] = {"color": f"C{p - 1}", "label": f"{learner}, p = {p}"}
        if learner == LEARNERS["network"]:
            axes.errorbar(n, errors, margins, fmt="o-", capsize=3, **style)
            bound = errors[-1] * (n / n[-1]) ** (-2 * theory.rate_exponent(p))
            axes.plot(n, bound, "--", lw=1, **style | {"label": f"Theorem 1's slope, p = {p}"})
        else:
            axes.plot(n, errors, "s:", markersize=4, **style)
        axes.set(xscale="log", yscale="log", xlabel="n")
        axes.set_title(f"Level {level}, {side}×{side} pixels")
        axes.set_xticks(n, map(str, n))
        axes.set_xticks([], minor=True)
        axes.tick_params(labelbottom=True, labelleft=True)
    for axes in panels.flat:
        axes.set_visible(axes.has_data())
    plots.shared_legend(figure, columns=3)
    return plots.save(figure, path, "L₂ error against n")


def main(argv: Sequence[str] | None = None) -> None:
    """Run the experiment and write its report."""
    parser = Parser("exponent", __doc__, RUNS)
    add = partial(parser.add_argument, nargs="+", default=[])
    add("--sizes", type=positive, metavar="N", help="training images")
    add(
        "--sides",
        type=positive,
        metavar="D",
        help="sides; a level takes those under (18)",
    )
    add("--levels", type=positive, metavar="L", help="levels of the models")
    add("--learners", choices=LEARNERS)
    options = parser.parse(argv)
    usual: dict[str, Any] = {"sizes": SIZES, "sides": SIDES, "levels": LEVELS, "learners": LEARNERS}
    usual |= QUICK if options.quick else {}
    sizes, sides, levels, learners = (
        sorted(set(getattr(options, name) or values)) for name, values in usual.items()
    )
    names = [name for key, name in LEARNERS.items() if key in learners]
    curves = [
        Curve(level, side, p, name)
        for level, side, p, name in product(levels, sides, SMOOTHNESSES, names)
        if padded_shape((side, side), level) == (side, side)
    ]
    if not curves:
        parser.error("no side is 2^l·m − 1 with m ≥ 2 for one of the levels l, as (18) asks")
    wanted = jobs(options.runs, curves, sizes)
    records = collect(wanted, options)
    by_curve = {curve: curve.risks(records, sizes) for curve in curves}
    finish(
        wanted,
        records,
        options,
        "A cell is the mean L₂ error ± a 95% interval [finished runs]. The theorem's slopes are "
        "−2p/(2p + 4) and half of that; they leave out its logarithms.",
        cost(records),
        table(records, by_curve),
        plot(options.out / "exponent.png", by_curve),
    )


if __name__ == "__main__":
    main()

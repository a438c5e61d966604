"""Lemma 18, measured: the error of `theory.approximate` against the depth of its networks."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import theory
from benchmarks import plots
from benchmarks.options import QUICK_WARNING, default_folder
from benchmarks.tables import Table, write_report
from theory.models.hierarchy import Combiner


def _wave(a: Any, b: Any, c: Any, d: Any) -> Any:
    return np.sin(a + b - c * d) ** 2


FINE, ROUGH = 4.0 ** -np.arange(2, 12), 0.16 / 2 ** np.arange(5)
CASES: dict[str, tuple[Combiner, np.ndarray]] = {
    "a·b·c·d": (lambda a, b, c, d: a * b * c * d, FINE),
    "sin²(a + b − c·d)": (_wave, FINE),
    # Turning its arguments into plain arrays hides the formula.
    "the same, known only by its values": (lambda *x: _wave(*np.asarray(x, float)), ROUGH),
}
SMOOTHNESSES = (1, 2, 4)


def measured(g: Combiner, tolerances: np.ndarray) -> np.ndarray:
    """Return rows of depths, widths, stated errors and the largest errors at fresh points."""
    points = np.random.default_rng(1).beta(0.5, 0.5, (4, 50_000))
    found = []
    for tolerance in tolerances:
        close = theory.approximate(theory.HierarchicalModel([[theory.Feature(g)]], ()), tolerance)
        assert isinstance(close.model, theory.HierarchicalModel)
        seen = np.abs(close.model.levels[0][0].g(*points) - g(*points)).max()
        found.append((close.hidden_layers, close.neurons, close.error, seen))
    return np.unique(found, axis=0).T


def main(argv: Sequence[str] | None = None) -> None:
    """Run the experiment and write its report."""
    parser = argparse.ArgumentParser("python -m benchmarks.approximation", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the roughest tolerances")
    parser.add_argument("--out", type=Path, help="default results/[quick/]approximation")
    options = parser.parse_args(argv)
    options.out = options.out or default_folder("approximation", options.quick)

    figure, rows = Figure(figsize=(8, 4.4), layout="constrained"), []
    axes = figure.subplots()
    for name, (g, tolerances) in CASES.items():
        depths, widths, stated, seen = measured(g, tolerances[: 3 if options.quick else None])
        (line,) = axes.loglog(depths, stated, "-", label=name)
        axes.loglog(depths, seen, ".", color=line.get_color())
        slope = f"{np.polyfit(np.log(depths), np.log(seen), 1)[0]:.1f}".replace("-", "−")
        rows.append([name, f"{widths.max():.0f}", f"{depths[-1]:.0f}", f"{seen[-1]:.1e}", slope])
    ends = np.array([3, 300])
    for p in SMOOTHNESSES:
        bound = 0.2 * (ends / ends[0]) ** (-p / 2)
        axes.loglog(ends, bound, "--", color="0.5", linewidth=1)
        axes.text(ends[1], bound[1], f" Lemma 18, p = {p}", color="0.3", va="center")
    axes.set(xlabel="hidden layers H", ylabel="largest error", xlim=(2, 1500))
    plots.shared_legend(figure)
    header = ["g", "Neurons", "Most hidden layers", "Error there", "Log-log slope"]
    write_report(
        options.out,
        *([QUICK_WARNING] if options.quick else []),
        "Lines are the stated errors, and dots the largest at 50,000 fresh points. Lemma 18's "
        "error is a multiple of H^(−p/2), so the dashed lines show only slopes.",
        plots.save(figure, options.out / "approximation.png", "Error against depth"),
        Table("approximation", header, rows),
    )


if __name__ == "__main__":
    main()

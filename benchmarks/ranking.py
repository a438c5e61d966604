"""Is the paper's ranking of the families due to the class, the weight cap or the optimiser?"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from benchmarks import results, shapes
from benchmarks.data import RealImages
from benchmarks.options import RESULTS_FILE, Parser, collect, finish, positive
from benchmarks.protocol import (
    CELL_LEGEND,
    SYMBOLS,
    add_grid_options,
    add_own_images_option,
    fit_and_rewrite,
    protocol_job,
)
from benchmarks.results import Job, Record, select
from benchmarks.tables import MISSING, Table, cost, median_iqr
from poolcnn import FAMILIES
from poolcnn.networks.families import Family
from theory.measuring.intervals import mean

RUNS = 10
N = shapes.SIZES[0]
# Without the cap the whole grid has 342 networks of F₁ and F₂. This part of it is the same for
# every family and leaves the pools to the selection.
GRID: dict[str, Any] = {"levels": (4,), "channels": (4,), "depths": (1,)}
F1, F2, F3, F4 = FAMILIES


def uncapped_jobs(
    runs: int,
    n: int = N,
    families: Sequence[Family] = FAMILIES,
    *,
    quick: bool,
    whole_grid: bool,
    images: RealImages | None = None,
) -> list[Job]:
    """Return Table 2's jobs without the cap; F₁ and F₂ are also rewritten as F₃."""
    settings = {"max_weights": None} | ({} if whole_grid else GRID)
    source = images or shapes.source(quick)
    jobs = [
        protocol_job(source, family, n, seed, {"cap": "none"}, quick=quick, **settings)
        for seed in range(runs)
        for family in families
    ]
    return [
        dataclasses.replace(job, function=fit_and_rewrite)
        if job.labels["family"] in (F1, F2)
        else job
        for job in jobs
    ]


def family_table(arms: dict[str, list[Record]], families: Sequence[Family]) -> Table:
    """Return each family's test error in each arm of the experiment."""
    rows = [
        [arm, *(median_iqr([r["error"] for r in select(found, family=f)]) for f in families)]
        for arm, found in arms.items()
    ]
    return Table("ranking_families", ["Optimiser, cap", *(SYMBOLS[f] for f in families)], rows)


def origin_table(capped: list[Record], uncapped: list[Record]) -> Table:
    """Return networks of F₃ by how they were found, with their objective and size."""
    origins = {
        "Trained as F₃, capped": [r.result for r in select(capped, family=F3)],
        "Trained as F₃, no cap": [r.result for r in select(uncapped, family=F3)],
        "Trained as F₂, rewritten": [r["rewritten"] for r in select(uncapped, family=F2)],
        "Trained as F₁, rewritten": [r["rewritten"] for r in select(uncapped, family=F1)],
    }
    rows = [
        [
            origin,
            median_iqr([fit["error"] for fit in fits]),
            median_iqr([fit["objective"] for fit in fits]),
            f"{np.median([fit['weights'] for fit in fits]):,.0f}" if fits else MISSING,
        ]
        for origin, fits in origins.items()
    ]
    header = ["Network of F₃", "Test error", "Squared error in training", "Median weights"]
    return Table("ranking_origins", header, rows)


def gap_table(plain: list[Record], capped: list[Record], uncapped: list[Record]) -> Table:
    """Return the gap between F₃ and F₁ under each condition, and what each change removes."""
    rewritten = {r["seed"]: r["rewritten"]["error"] for r in select(uncapped, family=F1)}
    gaps = {
        "Plain optimiser, capped": _gap(plain),
        "Change the optimiser": _gap(capped),
        "Then lift the cap": _gap(uncapped),
        "Then get F₃ by rewriting F₁": paired_differences(rewritten, _errors(uncapped, F1)),
    }
    rows, before = [], dict[int, float]()
    for step, gap in gaps.items():
        removed = paired_differences(before, gap)
        rows.append([step, *(mean(list(column.values())).cell() for column in (gap, removed))])
        before = gap
    return Table("ranking_gap", ["Step", "Error of F₃ − error of F₁", "Removed by the step"], rows)


def _errors(records: list[Record], family: str) -> dict[int, float]:
    return {record["seed"]: record["error"] for record in select(records, family=family)}


def _gap(records: list[Record]) -> dict[int, float]:
    return paired_differences(_errors(records, F3), _errors(records, F1))


def paired_differences(first: Mapping[int, float], second: Mapping[int, float]) -> dict[int, float]:
    """Return first − second for each seed that both have."""
    return {seed: first[seed] - second[seed] for seed in first if seed in second}


def main(argv: Sequence[str] | None = None) -> None:
    """Run the experiment and write its report."""
    parser = Parser("ranking", __doc__, RUNS)
    parser.add_argument(
        "--whole-grid", action="store_true", help="lift the cap on all of the grid (slow)"
    )
    parser.add_argument("--size", type=positive, default=N, help=f"training images; default {N}")
    add_grid_options(parser, sizes=None)
    add_own_images_option(parser)
    options = parser.parse(argv)
    runs, n, families = options.runs, options.size, options.families
    if not {F1, F3} <= set(families):
        parser.error(f"--families must include {F1} and {F3}, whose gap is the subject")
    common = {"quick": options.quick, "images": options.images}
    capped_fits = (
        options.out.parent / ("real_images" if options.images else "shapes") / RESULTS_FILE
    )
    wanted = shapes.jobs(runs, [n], families, **common)
    wanted += uncapped_jobs(runs, n, families, whole_grid=options.whole_grid, **common)
    wanted.sort(key=lambda job: job.settings["seed"])
    records = collect(wanted, options, reuse=[capped_fits])

    capped = [record for record in records if "cap" not in record.job.labels]
    uncapped = [record for record in records if "cap" in record.job.labels]
    plain_jobs = shapes.jobs(runs, [n], families, plain=True, **common)
    plain = results.load(plain_jobs, capped_fits, code=options.report_only)
    subject = (
        f"Your images in `{options.images.name}` at n = {n}."
        if options.images
        else f"Shapes at n = {n}, on the samples of Table 2, whose fits are the capped rows."
    )
    grid = "the whole grid" if options.whole_grid else "l = 4, k = 4, z = 1 and any pools"
    finish(
        wanted,
        records,
        options,
        f"{subject} Without the cap the candidates are {grid}. {CELL_LEGEND} "
        f"Uncapped fits: {cost(uncapped)}",
        family_table(
            {"Plain, capped": plain, "poolcnn, capped": capped, "poolcnn, none": uncapped}, families
        ),
        "Four ways to a network of F₃. Lemma 3 keeps k and z, so a rewritten F₂ lies in a class "
        "that F₃ searches without the cap. A rewritten F₁ is wider and deeper (Lemma 1). Weights "
        "include the zeros of dilated filters.",
        origin_table(capped, uncapped),
        "The gap, step by step: means of differences on the same sample ± a 95% interval [runs]. "
        "Rewriting keeps the function (Lemma 5), so the last step removes the cost of learning "
        "within F₃, and nothing is left that F₃ cannot express at some size.",
        gap_table(plain, capped, uncapped),
    )


if __name__ == "__main__":
    main()

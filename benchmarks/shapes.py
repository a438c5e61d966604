"""Table 2: the four families on the synthetic shapes, and plain Glorot + Adam beside them."""

import math
from collections.abc import Sequence

from benchmarks import plots
from benchmarks.data import RealImages
from benchmarks.options import Parser, collect, count, finish
from benchmarks.protocol import (
    CELL_LEGEND,
    Shapes,
    add_grid_options,
    draw,
    error_table,
    protocol_job,
    published,
)
from benchmarks.results import Job, select
from benchmarks.tables import cost
from poolcnn import FAMILIES, Recipe
from poolcnn.networks.families import Family

RUNS = 25
SIZES = (200, 400)
PLAIN_EPOCHS = 2000
PUBLISHED = published(
    SIZES,
    ((0.15, 0.06), (0.04, 0.05)),
    ((0.18, 0.19), (0.06, 0.03)),
    ((0.49, 0.05), (0.27, 0.17)),
    ((0.43, 0.08), (0.29, 0.20)),
)


def source(quick: bool) -> Shapes:
    """Return the data of Table 2."""
    return Shapes(test_size=200) if quick else Shapes()


def jobs(
    runs: int,
    sizes: Sequence[int],
    families: Sequence[Family] = FAMILIES,
    *,
    quick: bool,
    plain: bool = False,
    images: RealImages | None = None,
) -> list[Job]:
    """Return the jobs run by run, so that an experiment cut short has a balanced table."""
    labels = {"optimiser": "plain" if plain else "default"}
    return [
        protocol_job(
            images or source(quick),
            family,
            n,
            seed,
            labels,
            quick=quick,
            **(_plain(n) if plain else {}),
        )
        for seed in range(runs)
        for n in sizes
        for family in families
    ]


def _plain(n: int) -> dict:
    batches = math.ceil(4 * n // 5 / Recipe.batch_size)  # an epoch of the learning part
    return {"recipe": Recipe.plain(PLAIN_EPOCHS * batches), "race": False}


def main(argv: Sequence[str] | None = None) -> None:
    """Run the experiment and write its report."""
    parser = Parser("shapes", __doc__, RUNS)
    add_grid_options(parser, SIZES)
    parser.add_argument(
        "--plain-runs",
        type=count,
        nargs="+",
        metavar="RUNS",
        help="runs of the far slower plain baseline at each size; default 2 at the first",
    )
    options = parser.parse(argv)
    sizes, families = options.sizes, options.families
    plain_runs = options.plain_runs or [2] + [0] * (len(sizes) - 1)
    if len(plain_runs) != len(sizes):
        parser.error(f"--plain-runs takes one number for each of the {len(sizes)} sizes")
    wanted = jobs(options.runs, sizes, families, quick=options.quick)
    for n, runs in zip(sizes, plain_runs, strict=True):
        wanted += jobs(runs, [n], families, quick=options.quick, plain=True)
    records = collect(wanted, options)

    default, plain = (select(records, optimiser=name) for name in ("default", "plain"))
    images, labels, *_ = draw(source(quick=True), SIZES[0], seed=0)
    finish(
        wanted,
        records,
        options,
        plots.example_sheet(
            options.out / "shapes_examples.png", images, labels, {0: "Class 0", 1: "Class 1"}
        ),
        f"The paper's protocol with poolcnn's optimiser. {CELL_LEGEND} {cost(default)}",
        error_table("shapes", default, sizes, PUBLISHED, families),
        plots.error_plot(options.out / "shapes_errors.png", default, sizes, PUBLISHED, families),
        f"The same samples with Glorot weights and default Adam, {PLAIN_EPOCHS:,} epochs for "
        f"every candidate. {cost(plain)}",
        error_table("shapes_plain", plain, sizes, PUBLISHED, families),
    )


if __name__ == "__main__":
    main()

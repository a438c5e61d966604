"""Table 3: the four families on CIFAR-10's cats and dogs, and on SVHN's digits 4 and 9."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import data, plots
from benchmarks.data import RealImages
from benchmarks.options import Parser, collect, finish
from benchmarks.protocol import CELL_LEGEND, draw, error_table, protocol_job
from benchmarks.results import select
from benchmarks.tables import Table, cost
from poolcnn import FAMILIES, datasets
from poolcnn.datasets import Dataset

RUNS = 10
SIZES = (500, 1000)
CLASSES = {"cifar10_cat_dog": {3: "Cat", 5: "Dog"}, "svhn_4_9": {4: "Digit 4", 9: "Digit 9"}}
TITLES = {"cifar10_cat_dog": "CIFAR-10, cat against dog", "svhn_4_9": "SVHN, 4 against 9"}
PUBLISHED = {
    "cifar10_cat_dog": (
        ((0.48, 0.02), (0.47, 0.03)),
        ((0.50, 0.02), (0.48, 0.03)),
        ((0.48, 0.03), (0.47, 0.03)),
        ((0.47, 0.04), (0.45, 0.03)),
    ),
    "svhn_4_9": (
        ((0.31, 0.08), (0.25, 0.07)),
        ((0.35, 0.05), (0.28, 0.04)),
        ((0.40, 0.03), (0.38, 0.04)),
        ((0.39, 0.02), (0.39, 0.03)),
    ),
}


def stand_in(name: str) -> RealImages:
    """Return shapes in the layout of a real set, so that `--quick` needs no download."""
    images, labels = datasets.shapes(400, image_size=32)
    x, y = np.rint(255 * images).astype(np.uint8), np.array(list(CLASSES[name]))[labels]
    return RealImages(name, "stand-in", Dataset(x[:200], y[:200], x[200:], y[200:]))


def main(argv: Sequence[str] | None = None) -> None:
    """Run the experiment and write its report."""
    parser = Parser("real_images", __doc__, RUNS)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help=data.DATA_HELP)
    options = parser.parse(argv)
    offline = options.quick and options.data is None
    sources = [stand_in(name) if offline else data.load(name, options.data) for name in CLASSES]
    wanted = [
        protocol_job(source, family, n, seed, {"data": source.name}, quick=options.quick)
        for seed in range(options.runs)
        for source in sources
        for n in SIZES
        for family in FAMILIES
    ]
    records = collect(wanted, options)

    parts: list[str | Table] = [CELL_LEGEND]
    for source in sources:
        name, found = source.name, select(records, data=source.name)
        images, labels, *_ = draw(source, SIZES[0], seed=0)
        origin = "a supplied file" if options.data else "the official archives"
        parts += [
            f"**{TITLES[name]}**, from {'stand-in shapes' if offline else origin}: "
            f"{len(source.arrays.y_train):,} images to draw from and "
            f"{len(source.arrays.y_test):,} to test on. {cost(found)}",
            plots.example_sheet(
                options.out / f"{name}_examples.png", images / 255, labels, CLASSES[name]
            ),
            error_table(name, found, SIZES, PUBLISHED[name]),
            plots.error_plot(options.out / f"{name}_errors.png", found, SIZES, PUBLISHED[name]),
        ]
    finish(wanted, records, options, *parts)


if __name__ == "__main__":
    main()

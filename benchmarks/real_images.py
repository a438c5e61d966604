"""Table 3: the four families on CIFAR-10's cats and dogs, and on SVHN's digits 4 and 9.

With --images, the same experiment on your own data.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import data, plots
from benchmarks.data import RealImages
from benchmarks.options import Parser, collect, finish
from benchmarks.protocol import (
    CELL_LEGEND,
    Published,
    add_grid_options,
    add_own_images_option,
    draw,
    error_table,
    protocol_job,
    published,
)
from benchmarks.results import select
from benchmarks.tables import Table, cost
from poolcnn import datasets
from poolcnn.datasets import Dataset

RUNS = 10
SIZES = (500, 1000)
CLASSES = {"cifar10_cat_dog": {3: "Cat", 5: "Dog"}, "svhn_4_9": {4: "Digit 4", 9: "Digit 9"}}
TITLES = {"cifar10_cat_dog": "CIFAR-10, cat against dog", "svhn_4_9": "SVHN, 4 against 9"}
PUBLISHED = {
    "cifar10_cat_dog": published(
        SIZES,
        ((0.48, 0.02), (0.47, 0.03)),
        ((0.50, 0.02), (0.48, 0.03)),
        ((0.48, 0.03), (0.47, 0.03)),
        ((0.47, 0.04), (0.45, 0.03)),
    ),
    "svhn_4_9": published(
        SIZES,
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


class Subject(NamedTuple):
    """A data set, the stem of its files in the report, and all that the report says of it."""

    source: RealImages
    stem: str
    title: str
    classes: dict[Any, str]
    paper: Published


def subjects(options: argparse.Namespace) -> list[Subject]:
    """Return the data. Supplied files get the paper's names and figures only on the user's word."""
    if options.images:
        return [_supplied(options.images, "own_images", options.images.name)]
    if options.data and not options.beside_paper:
        return [_supplied(data.load(name, options.data), name, f"{name}.npz") for name in CLASSES]
    offline = options.quick and not options.data
    origin = "a supplied copy" if options.data else "the official archives"
    return [
        Subject(
            stand_in(name) if offline else data.load(name, options.data),
            name,
            f"**{TITLES[name]}**, from {'stand-in shapes' if offline else origin}",
            CLASSES[name],
            PUBLISHED[name],
        )
        for name in CLASSES
    ]


def _supplied(source: RealImages, stem: str, file: str) -> Subject:
    classes = {label: f"Class {label}" for label in np.unique(source.arrays.y_train)}
    return Subject(source, stem, f"Your images in `{file}`", classes, paper={})


def main(argv: Sequence[str] | None = None) -> None:
    """Run the experiment and write its report."""
    parser = Parser("real_images", __doc__, RUNS)
    add_grid_options(parser, SIZES)
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--data", type=Path, metavar="FOLDER", help=data.DATA_HELP)
    add_own_images_option(either)
    parser.add_argument(
        "--beside-paper",
        action="store_true",
        help="the files of --data are copies of the paper's sets: show its names and figures",
    )
    options = parser.parse(argv)
    if options.beside_paper and options.images:
        parser.error("--beside-paper is for --data; the paper has no figures for your own images")
    sizes, families, chosen = options.sizes, options.families, subjects(options)
    wanted = [
        protocol_job(source, family, n, seed, {"data": source.name}, quick=options.quick)
        for seed in range(options.runs)
        for source, *_ in chosen
        for n in sizes
        for family in families
    ]
    records = collect(wanted, options)

    parts: list[str | Table] = [CELL_LEGEND]
    for source, stem, title, classes, paper in chosen:
        found = select(records, data=source.name)
        images, labels, *_ = draw(source, SIZES[0], seed=0)
        parts += [
            f"{title}: {len(source.arrays.y_train):,} images to draw from and "
            f"{len(source.arrays.y_test):,} to test on. {cost(found)}",
            plots.example_sheet(options.out / f"{stem}_examples.png", images, labels, classes),
            error_table(stem, found, sizes, paper, families),
            plots.error_plot(options.out / f"{stem}_errors.png", found, sizes, paper, families),
        ]
    finish(wanted, records, options, *parts)


if __name__ == "__main__":
    main()

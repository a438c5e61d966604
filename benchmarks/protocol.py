"""One run of the paper's protocol as a job, and tables of such runs beside the paper's."""

import argparse
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

import theory
from benchmarks.data import OwnImages, RealImages, load_own
from benchmarks.options import positive
from benchmarks.results import Job, Record, select
from benchmarks.runner import prepare_jax
from benchmarks.tables import Table, median_iqr
from poolcnn import FAMILIES, PoolCNNClassifier, datasets
from poolcnn.datasets import Dataset
from poolcnn.networks.families import Family

SYMBOLS = dict(zip(FAMILIES, ("F₁", "F₂", "F₃", "F₄"), strict=True))
CELL_LEGEND = "A cell is the median test error (interquartile range) [finished runs]."
# One or two tiny candidates a family, and hardly any training.
QUICK: dict[str, Any] = {"levels": (2,), "channels": (2,), "depths": (1,)}
QUICK_STEPS = 20

# At the two n that we take to be the paper's, each family's (median, interquartile range).
Published = Mapping[int, Mapping[Family, tuple[float, float]]]


def published(sizes: Sequence[int], *rows: Sequence[tuple[float, float]]) -> Published:
    """Return a table of the paper, given a row for each family with a cell for each size."""
    columns = zip(sizes, zip(*rows, strict=True), strict=True)
    return {n: dict(zip(FAMILIES, column, strict=True)) for n, column in columns}


def add_grid_options(parser: argparse.ArgumentParser, sizes: Sequence[int] | None) -> None:
    """Add `--families`, and `--sizes` with these defaults if there are any."""
    add = parser.add_argument
    add("--families", nargs="+", choices=FAMILIES, default=FAMILIES, help="default all")
    if sizes:
        text = f"training images; default {' '.join(map(str, sizes))}"
        add("--sizes", nargs="+", type=positive, default=sizes, metavar="N", help=text)


def add_own_images_option(parser: argparse._ActionsContainer) -> None:
    """Add `--images`, whose value is an `OwnImages`."""

    def own_images(text: str) -> OwnImages:
        try:
            return load_own(Path(text))
        except (OSError, ValueError) as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    text = "your own images of two classes, with a test part: a folder or an .npz file"
    parser.add_argument("--images", type=own_images, metavar="DATA", help=text)


@dataclasses.dataclass(frozen=True)
class Shapes:
    """The synthetic images, with a fresh test set of this size for each run."""

    test_size: int = 10_000


def draw(source: Shapes | RealImages, n: int, seed: int) -> Dataset:
    """Return a run's n training images and its test set, which all families share."""
    if isinstance(source, Shapes):
        return Dataset(*datasets.shapes(n, 2 * seed), *_test_shapes(source.test_size, 2 * seed + 1))
    x_train, y_train, x_test, y_test = source.arrays
    rows = np.random.default_rng([seed, n]).integers(len(y_train), size=n)
    if not isinstance(source, OwnImages):  # the paper cuts its 32×32 images to 31×31
        x_train, x_test = x_train[:, :-1, :-1], x_test[:, :-1, :-1]
    return Dataset(x_train[rows], y_train[rows], x_test, y_test)


_test_shapes = functools.lru_cache(maxsize=2)(datasets.shapes)


def protocol_job(
    source: Shapes | RealImages,
    family: Family,
    n: int,
    seed: int,
    labels: dict[str, str],
    *,
    quick: bool,
    **settings: Any,
) -> Job:
    """Return the job for `PoolCNNClassifier.paper(family, **settings)` on one sample."""
    if quick:
        settings |= QUICK
    classifier = PoolCNNClassifier.paper(family, random_state=seed, n_jobs=1, **settings)
    if quick:
        classifier.set_params(steps=QUICK_STEPS)
    return Job(
        fit_protocol,
        {"source": source, "classifier": classifier, "n": n, "seed": seed},
        labels | {"family": family, "n": n, "seed": seed},
    )


def fit_protocol(
    source: Shapes | RealImages, classifier: PoolCNNClassifier, n: int, seed: int
) -> dict[str, Any]:
    """Select and train a network on one sample, and only then look at the test set."""
    prepare_jax()
    data = draw(source, n, seed)
    return measure(clone(classifier).fit(data.x_train, data.y_train), data)


def fit_and_rewrite(
    source: Shapes | RealImages, classifier: PoolCNNClassifier, n: int, seed: int
) -> dict[str, Any]:
    """As `fit_protocol`, and measure the network again after rewriting it as one of F₃."""
    prepare_jax()
    data = draw(source, n, seed)
    fitted = clone(classifier).fit(data.x_train, data.y_train)
    rewritten = fitted.map_networks(lambda network: theory.rewrite(network, "late-subsample"))
    return measure(fitted, data) | {"rewritten": measure(rewritten, data)}


def measure(fitted: PoolCNNClassifier, data: Dataset) -> dict[str, Any]:
    """Return the test error, the paper's objective on the training images, and the choice."""
    outputs = np.asarray(fitted.network_(fitted.prepare(data.x_train)))
    return {
        "error": 1 - fitted.score(data.x_test, data.y_test),
        "objective": np.mean((outputs - (data.y_train == fitted.classes_[1])) ** 2),
        "weights": theory.write_out_filters(fitted.network_).weight_count,
        "candidates": len(fitted.candidates_),
        "choice": next(candidate for candidate in fitted.candidates_ if candidate["chosen"]),
    }


def error_table(
    name: str,
    records: Sequence[Record],
    sizes: Sequence[int],
    paper: Published,
    families: Sequence[Family] = FAMILIES,
) -> Table:
    """Return each family's test errors at each n, beside the paper's where it has any."""
    header, rows = ["Family"], [[f"{SYMBOLS[family]} {family}"] for family in families]
    for n in sizes:
        header.append(f"n = {n}")
        if n in paper:
            header.append(f"Paper, {'smaller' if n == min(paper) else 'larger'} n")
        for row, family in zip(rows, families, strict=True):
            row.append(median_iqr([r["error"] for r in select(records, family=family, n=n)]))
            if n in paper:
                row.append("{:.2f} ({:.2f})".format(*paper[n][family]))
    return Table(name, header, rows)

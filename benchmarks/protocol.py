"""One run of the paper's protocol as a job, and tables of such runs beside the paper's."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

import theory
from benchmarks.data import RealImages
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

# For each family, the (median, interquartile range) at the smaller and at the larger n.
Published = Sequence[Sequence[tuple[float, float]]]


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
    return Dataset(x_train[rows, :-1, :-1], y_train[rows], x_test[:, :-1, :-1], y_test)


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
    name: str, records: Sequence[Record], sizes: Sequence[int], published: Published
) -> Table:
    """Return each family's test errors at the smaller and the larger n, beside the paper's."""
    header = ["Family"]
    for n, which in zip(sizes, ("smaller", "larger"), strict=True):
        header += [f"n = {n}", f"Paper, {which} n"]
    rows = []
    for family, cells in zip(FAMILIES, published, strict=True):
        rows.append([f"{SYMBOLS[family]} {family}"])
        for n, (median, iqr) in zip(sizes, cells, strict=True):
            errors = [record["error"] for record in select(records, family=family, n=n)]
            rows[-1] += [median_iqr(errors), f"{median:.2f} ({iqr:.2f})"]
    return Table(name, header, rows)

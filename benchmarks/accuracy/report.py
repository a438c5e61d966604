"""The tables of errors, calibration and fit times."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.results import Record, select
from benchmarks.tables import MISSING, Table, cost, median_iqr
from poolcnn.judging.evaluation import Evaluation, evaluate

from .jobs import COLD_SIZE, PRETRAINED_TEST_SIZE
from .methods import TITLES

RIVALS = ("hog", "cnn")
MEASURES = {
    "error": "Test error",
    "brier_score": "Brier score",
    "calibration_error": "Calibration error",
}


def errors(records: Sequence[Record]) -> list[str | Table]:
    """A table for each measure, with a row for each set and size, and the comparison of errors."""
    scores: dict[tuple[str, int], dict[str, list[Evaluation]]] = {}
    for record in records:
        row = scores.setdefault((record["set"], record["n"]), {name: [] for name in TITLES})
        row[record["name"]].append(_evaluate(record))

    parts: list[str | Table] = [
        "Median (interquartile range) [draws]. The pretrained peer is scored on the first "
        f"{PRETRAINED_TEST_SIZE} test images. {cost(records)}"
    ]
    for measure, title in MEASURES.items():
        rows = [
            [name, str(size), *map(median_iqr, _values(row, measure).values())]
            for (name, size), row in scores.items()
        ]
        parts += [f"## {title}", Table(measure, ["Set", "n", *TITLES.values()], rows)]
    rows = [[name, str(n), *standing(_values(row, "error"))] for (name, n), row in scores.items()]
    header = ["Set", "n", "Better peer", "poolcnn's error is", "Change with 4 networks"]
    return [*parts, "## Against HOG + SVM and the PyTorch CNN", Table("standing", header, rows)]


def standing(found: Mapping[str, Sequence[float]]) -> list[str]:
    """The better rival, our error beside its, and the change from it with four networks.

    The spread is the larger of the two methods' interquartile ranges.
    """
    if not all(found[name] for name in (*RIVALS, "poolcnn")):
        return [MISSING] * 3
    median = {name: np.median(values) for name, values in found.items() if values}
    rival = min(RIVALS, key=lambda name: median[name])
    spread = max(np.ptp(np.percentile(found[name], [25, 75])) for name in (rival, "poolcnn"))
    excess = median["poolcnn"] - median[rival]
    verdict = "no higher" if excess <= 0 else "within the spread" if excess <= spread else "higher"
    comparable = "poolcnn-4" in median and median[rival] > 0
    change = f"{median['poolcnn-4'] / median[rival] - 1:+.0%}" if comparable else MISSING
    return [TITLES[rival], f"{verdict} ({excess:+.3f})", change]


def times(records: Sequence[Record]) -> list[str | Table]:
    """A row for each method; the ratios pair its fits with the CNN's on the same draws."""
    if not records:
        return []
    cnn = {record["set"]: record for record in select(records, name="cnn")}
    rows = []
    for name, title in TITLES.items():
        found = select(records, name=name)
        pairs = [(record, cnn[record["set"]]) for record in found if record["set"] in cnn]
        columns = (
            [record["fit"] for record in found],
            [own["fit"] / other["fit"] for own, other in pairs],
            [record["imports"] for record in found],
            [(a["imports"] + a["fit"]) / (b["imports"] + b["fit"]) for a, b in pairs],
        )
        rows.append([title, *(median_iqr(column, digits=2) for column in columns)])
    cores = " or ".join(sorted({str(record["cores"]) for record in records}))
    header = ["Method", "Fit (s)", "Over the CNN's", "Imports (s)", "Both, over the CNN's"]
    return [
        f"## A cold fit on {COLD_SIZE} images",
        f"Median (interquartile range) [sets], in a fresh process with {cores} core(s) and no "
        "compilation cache.",
        Table("cold_fit", header, rows),
    ]


def _evaluate(record: Record) -> Evaluation:
    probabilities = np.array(record["probabilities"])
    answers: Any = SimpleNamespace(
        classes_=np.arange(probabilities.shape[1]), predict_proba=lambda _: probabilities
    )
    return evaluate(answers, *record["draw"].test())


def _values(row: Mapping[str, Sequence[Evaluation]], measure: str) -> dict[str, list[float]]:
    return {name: [getattr(each, measure) for each in found] for name, found in row.items()}

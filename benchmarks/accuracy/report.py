"""The tables of errors, calibration and fit times."""

from collections import Counter
from collections.abc import Callable, Sequence
from operator import attrgetter, itemgetter
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.results import Record, select
from benchmarks.tables import Table, cost, median_iqr
from poolcnn.classifier.reports.evaluation import Evaluation, evaluate

from .jobs import COLD_SIZE, PRETRAINED_TEST_SIZE
from .methods import NORMAL, NORMAL_ALONE, TITLES
from .spoiling import OF_DEFECTS, OF_NORMAL_IMAGES

# Each of our methods, and the peers that start from what it starts from.
RIVALS = {
    "poolcnn": ("hog", "cnn"),
    "poolcnn-1": ("hog", "cnn"),
    "poolcnn-pretrained": ("pretrained", "dinov2", "resnet18"),
}
MEASURES = {
    "error": "Test error",
    "brier_score": "Brier score",
    "calibration_error": "Calibration error",
}

Rows = dict[tuple[str, int], dict[str, list[Any]]]  # for each set and size, each method's values


def errors(records: Sequence[Record]) -> list[str | Table]:
    """A table for each measure, with a row for each set and size, and the comparison of errors."""
    if not records:
        return []
    scores = _rows(records, _evaluate)
    parts: list[str | Table] = [
        "Median (interquartile range) [draws]. Pretrained methods are scored on the first "
        f"{PRETRAINED_TEST_SIZE} test images. {cost(records)}"
    ]
    for measure, title in MEASURES.items():
        parts += [f"## {title}", _table(measure, scores, attrgetter(measure))]
    return parts + _standings("standing", scores, "error")


def photos(records: Sequence[Record]) -> list[str | Table]:
    """The balanced errors on large images, the windows on the defect, the times and the choices."""
    if not records:
        return []
    scores, ours = _rows(records, _evaluate), [each for each in records if "choice" in each.result]
    decided = _rows([each for each in records if each["name"] != "neighbours"], _evaluate)
    alone = {
        key: found
        for key, row in scores.items()
        if (found := {method: row[method] for method in NORMAL_ALONE if method in row})
    }
    located = _rows(ours, _hits_among_the_caught)
    fixed = {each["set"]: each["draw"] for each in ours}
    places = [
        [
            name,
            TITLES[method],
            median_iqr([float(np.mean(each)) for each in hits if each], 2),
            f"{np.mean(point):.2f}",
        ]
        for (name, _), row in located.items()
        if (point := fixed[name].hits_of_a_fixed_point())
        for method, hits in row.items()
    ]
    choices = [
        [
            each["set"],
            TITLES[each["name"]],
            str(each["seed"]),
            each["choice"],
            f"{sum(each['unlike'])} of {len(each['centres'])}",
        ]
        for each in sorted(ours, key=lambda each: each["set"])
    ]
    return [
        "## Large images: balanced test error",
        f"Median (interquartile range) [seeds]. {cost(records)}",
        _table("photos", decided, attrgetter("balanced_error")),
        *_standings("photos_standing", scores, "balanced_error"),
        "## From good images alone: AUC",
        _table("photos_alone", alone, attrgetter("auc")),
        "## Test images that are labelled as defects or flagged",
        _stopped(_rows([each for each in ours if "stopped" in each.result], _stopped_shares)),
        "## Windows on the defects that are caught",
        Table("photos_windows", ["Set", "Method", "Share", "Best fixed point"], places),
        "## The threshold that catches nine in ten held-out defects",
        Table(
            "photos_promises",
            [
                "Set",
                "Method",
                "Seed",
                "Caught",
                "Printed interval",
                "False alarms",
                "Printed interval",
            ],
            sorted(_kept_promise(each) for each in ours if each.result.get("promise")),
        ),
        "## Core-seconds of a fit, without any features that were cached",
        _table("photos_times", _rows(records, itemgetter("core_seconds")), float, digits=0),
        "## What poolcnn chose",
        Table(
            "photos_choices",
            ["Set", "Method", "Seed", "Choice", "Test images flagged as unlike"],
            choices,
        ),
    ]


def _is_alarm(record: Record) -> np.ndarray:
    """For each test image, whether its label is another than the normal one."""
    classes = np.unique(record["draw"].training()[1])
    return classes[np.argmax(record["probabilities"], axis=1)] != NORMAL


def _hits_among_the_caught(record: Record) -> list[bool]:
    return record["draw"].hits(np.array(record["centres"]), _is_alarm(record))


def _stopped_shares(record: Record) -> dict[str, float]:
    classes = np.unique(record["draw"].training()[1])
    is_normal = classes[record["draw"].test()[1]] == NORMAL
    return {NORMAL: (_is_alarm(record) | record["unlike"])[is_normal].mean(), **record["stopped"]}


def _stopped(rows: Rows) -> Table:
    """Good images as they are and with plain new defects, and real defects badly photographed."""
    names = [NORMAL, *OF_NORMAL_IMAGES, *OF_DEFECTS]
    cells = [
        [data_set, *(f"{np.median([each[name] for each in seeds]):.2f}" for name in names)]
        for (data_set, _), row in rows.items()
        for seeds in row.values()
    ]
    return Table("photos_stopped", ["Set", *names], cells)


def _kept_promise(record: Record) -> list[str]:
    """What that threshold does on the test part, beside the intervals that the fit printed."""
    promise, labels = record["promise"], record["draw"].test()[1]
    alarms = np.array(record["probabilities"])[:, 1 - promise["normal"]] >= promise["threshold"]
    row = [record["set"], TITLES[record["name"]], str(record["seed"])]
    for name, own in (
        ("caught", labels != promise["normal"]),
        ("alarms", labels == promise["normal"]),
    ):
        row += [f"{alarms[own].mean():.2f}", "{:.2f} to {:.2f}".format(*promise[name])]
    return row


def standing(ours: Sequence[float], theirs: Sequence[float], standard_error: float) -> str:
    """Whether our median error wins, ties or loses.

    A difference counts if it exceeds the test set's standard error and both interquartile ranges.
    """
    spread = max(
        standard_error, *(np.ptp(np.percentile(each, [25, 75])) for each in (ours, theirs))
    )
    excess = np.median(ours) - np.median(theirs)
    return "win" if excess < -spread else "loss" if excess > spread else "tie"


def _standings(name: str, scores: Rows, measure: str) -> list[str | Table]:
    rows, counts = [], {method: Counter[str]() for method in RIVALS}
    for (data_set, size), row in scores.items():
        found = {method: [getattr(e, measure) for e in each] for method, each in row.items()}
        for method, rivals in RIVALS.items():
            if method in found and (present := [each for each in rivals if each in found]):
                rival = min(present, key=lambda each: np.median(found[each]))
                noise = max(_standard_error(row[each][0], measure) for each in (method, rival))
                verdict = standing(found[method], found[rival], noise)
                excess = np.median(found[method]) - np.median(found[rival])
                counts[method][verdict] += 1
                rows.append(
                    [
                        data_set,
                        str(size),
                        TITLES[method],
                        TITLES[rival],
                        f"{verdict} ({excess:+.3f})",
                    ]
                )
    totals = [
        f"{TITLES[method]}: {count['win']} won, {count['tie']} tied, {count['loss']} lost."
        for method, count in counts.items()
        if count
    ]
    header = ["Set", "n", "Ours", "Best peer", "Outcome"]
    return ["## Against the best peer", Table(name, header, rows), *totals] if rows else []


def _standard_error(evaluation: Evaluation, measure: str) -> float:
    """That of the error or of the balanced error, if the test images were drawn anew.

    Two hits and two misses are added (Agresti and Coull), or a perfect score would seem certain.
    """
    shares, sizes = np.array([evaluation.error]), np.array([evaluation.count])
    if measure != "error":
        shares, sizes = np.array([*evaluation.recall.values()]), evaluation.confusion.sum(axis=1)
        sizes = sizes[sizes > 0]
    shares = (shares * sizes + 2) / (sizes + 4)
    return float((shares * (1 - shares) / (sizes + 4)).sum() ** 0.5 / len(shares))


def _rows(records: Sequence[Record], value: Callable[[Record], Any]) -> Rows:
    rows: Rows = {}
    for record in records:
        row = rows.setdefault((record["set"], record["n"]), {})
        row.setdefault(record["name"], []).append(value(record))
    return rows


def _table(name: str, rows: Rows, measure: Callable[[Any], float], digits: int = 3) -> Table:
    """A column for each method that has a result."""
    methods = [method for method in TITLES if any(method in row for row in rows.values())]
    cells = [
        [
            data_set,
            str(size),
            *(median_iqr([*map(measure, row.get(m, []))], digits) for m in methods),
        ]
        for (data_set, size), row in rows.items()
    ]
    return Table(name, ["Set", "n", *(TITLES[method] for method in methods)], cells)


def times(records: Sequence[Record]) -> list[str | Table]:
    """A row for each method; the ratios pair its fits with the CNN's on the same draws."""
    if not records:
        return []
    cnn = {record["set"]: record for record in select(records, name="cnn")}
    rows = []
    for name, title in TITLES.items():
        if not (found := select(records, name=name)):
            continue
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

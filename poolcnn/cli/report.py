"""An evaluation as text."""

import io
import sys

import numpy as np
from rich.console import Console
from rich.table import Table

from ..data.labelled import some
from ..judging.scores import Evaluation
from ..text import printable
from .terminal import note

_MOST_ROWS = 10


def print_report(evaluation: Evaluation, kind: str) -> None:
    """Print the figures on stdout. `kind` says what images they were measured on."""
    if unknown := evaluation.classes[evaluation.confusion.shape[1] :]:
        note(f"The model has no class {some(unknown)}; those images count as errors.")

    low, high = evaluation.interval
    print(
        f"Error rate: {evaluation.error:.2%} on {evaluation.count:,} {kind} images "
        f"(95% interval {low:.2%} to {high:.2%})"
    )
    print(f"Specimens: {evaluation.specimen_count:,}")
    print(f"Balanced error: {evaluation.balanced_error:.2%}")
    print(f"Majority-class error: {evaluation.majority_error:.2%}")
    if evaluation.auc is not None:
        print(f"AUC: {evaluation.auc:.3f}")
    print(f"Brier score: {evaluation.brier_score:.4f}{_assumption(evaluation)}")
    print(f"Calibration error: {evaluation.calibration_error:.4f}{_assumption(evaluation)}\n")
    if len(evaluation.classes) <= _MOST_ROWS:
        _print_confusion(evaluation)
    else:
        _print_lowest_recalls(evaluation)


def _assumption(evaluation: Evaluation) -> str:
    if evaluation.class_frequencies is None:
        return ""
    if np.ptp(evaluation.class_frequencies):
        return " (at the class frequencies of training)"
    return " (if all classes are equally common)"


def _print_confusion(evaluation: Evaluation) -> None:
    names, known = evaluation.classes, evaluation.confusion.shape[1]
    recalls = _recalls(evaluation)
    rows = [
        [name, *counts, *recalls.get(name, ["-", "-"])]
        for name, counts in zip(names, evaluation.confusion.tolist(), strict=True)
    ]
    _print_table(["true \\ predicted", *names[:known], "recall", "95% interval"], rows)


def _print_lowest_recalls(evaluation: Evaluation) -> None:
    names, recall, recalls = evaluation.classes, evaluation.recall, _recalls(evaluation)
    rows = []
    for name in sorted(recall, key=recall.__getitem__)[:_MOST_ROWS]:
        counts = evaluation.confusion[place := names.index(name)]
        mistakes = np.where(np.arange(len(counts)) == place, 0, counts)
        usual_mistake = names[mistakes.argmax()] if mistakes.any() else "-"
        rows.append([name, counts.sum(), *recalls[name], usual_mistake])
    print(f"The {len(rows)} lowest of {len(recall):,} recalls:")
    _print_table(["class", "images", "recall", "95% interval", "most often taken for"], rows)


def _recalls(evaluation: Evaluation) -> dict[object, list[str]]:
    return {
        name: [f"{share:.1%}", "{:.1%} to {:.1%}".format(*evaluation.recall_intervals[name])]
        for name, share in evaluation.recall.items()
    }


def _print_table(header: list[object], rows: list[list[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(printable(title), justify="right" if index else "left")
    for row in rows:
        table.add_row(*map(printable, row))
    # Plain text of any width, so that no name is cut short or taken for markup.
    text = io.StringIO()
    Console(file=text, width=sys.maxsize, color_system=None, markup=False, emoji=False).print(table)
    print(text.getvalue(), end="", flush=True)

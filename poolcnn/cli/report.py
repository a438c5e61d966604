"""Figures as text on stdout."""

import io
import sys
from collections.abc import Iterable

import rich.table
from rich.console import Console

from ..classifier.data.labelled import some
from ..classifier.model.model import Model
from ..classifier.reports.scores import Evaluation
from ..classifier.reports.summary import Part, Table, describe_evaluation
from ..text import printable
from .terminal import note


def print_report(model: Model, evaluation: Evaluation, kind: str) -> None:
    """Print an evaluation. `kind` says what images it was measured on."""
    if unknown := evaluation.classes[evaluation.confusion.shape[1] :]:
        note(f"The model has no class {some(unknown)}; those images count as errors.")
    print_parts(describe_evaluation(model, evaluation, kind))


def print_parts(parts: Iterable[Part]) -> None:
    """Print lines, and tables with an empty line above each."""
    for part in parts:
        print(printable(part) if isinstance(part, str) else f"\n{_as_text(part)}", flush=True)


def _as_text(table: Table) -> str:
    grid = rich.table.Table(box=None, pad_edge=False)
    for index, title in enumerate(table.header):
        grid.add_column(printable(title), justify="right" if index else "left")
    for row in table.rows:
        grid.add_row(*map(printable, row))
    # Plain text of any width, so that no name is cut short or taken for markup.
    text = io.StringIO()
    Console(file=text, width=sys.maxsize, color_system=None, markup=False, emoji=False).print(grid)
    return f"{printable(table.title)}\n{text.getvalue()}".strip("\n")

"""Predictions as a CSV file in which a spreadsheet takes no name for a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

_FORMULA = re.compile(r"(?![+-]\d*\.?\d*\Z)(\s*[=+\-@]|[\t\r\n])")


def write_predictions(
    file: TextIO, rows: Iterable[Sequence[Any]], extra: Sequence[str] = ()
) -> None:
    """Write rows of path, label and probability, followed by a number for each `extra` column."""
    file.write(_line(["path", "label", "probability", *extra]))
    for path, label, probability, *numbers in rows:
        path = f"./{path}" if _FORMULA.match(path) else path
        label = f"'{label}" if isinstance(label, str) and _FORMULA.match(label) else label
        file.write(_line([path, label, f"{probability:.6f}", *numbers]))


def unescaped(label: str) -> str:
    """A label without the apostrophe that `write_predictions` may have put before it."""
    return label[1:] if label.startswith("'") and _FORMULA.match(label, 1) else label


def _line(cells: list[Any]) -> str:
    # The writer quotes only the line breaks that its own lines end in, so it gets the usual \r\n.
    # A carriage return outside quotes would start a new row, and there a formula.
    buffer = io.StringIO()
    csv.writer(buffer).writerow(cells)
    return buffer.getvalue().removesuffix("\r\n") + "\n"

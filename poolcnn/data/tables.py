"""CSV files: paths with labels as a spreadsheet saves them, and predictions for one to open."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ..endings import is_image_name
from .labelled import Data, Labelled, left_out

# Headers are compared by their letters alone, and earlier names win.
_HEADERS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "imagefile", "image", "photo"),
    "label": ("label", "labels", "class", "classname", "category", "target"),
    "group": ("group", "groups", "groupid", "specimen", "specimenid"),
}
_DELIMITERS = ",;\t"
_FORMULA = re.compile(r"(?![+-]\d*\.?\d*\Z)[=+\-@\t\r]")

Row = tuple[int, list[str]]


def read_table(path: Path) -> Data:
    """Read a CSV file with the columns path, label and optionally group."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f'{path}: the file is not UTF-8; save it as "CSV UTF-8".') from None
    header, columns, rows = _find_table(path, text)
    if repeated := [header[at] for at in columns.values() if header.count(header[at]) > 1]:
        raise ValueError(f"{path}: two columns are named {repeated[0]}; rename one.")
    if not rows:
        raise ValueError(f"{path}: there are no rows below the header.")

    images, labels, groups = [], [], []
    for line, cells in rows:
        if len(cells) > len(header):
            raise ValueError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} columns; put quotes "
                "around names that contain the separator."
            )
        row = {name: cells[at] if at < len(cells) else "" for name, at in columns.items()}
        if any("\n" in cell for cell in row.values()):
            raise ValueError(f"{path}, line {line}: a cell spans lines; is a quote not closed?")
        for name in ("path", "label"):
            if not row[name]:
                raise ValueError(f"{path}, line {line}: the {name} is empty.")
        listed = row["path"].replace("\\", "/")
        if not (image := _locate(path.parent, listed)):
            raise ValueError(
                f"{path}, line {line}: there is no file {path.parent / listed}; paths start from "
                "the CSV file's folder."
            )
        images.append(image)
        is_escaped = row["label"].startswith("'") and _FORMULA.match(row["label"], 1)
        labels.append(row["label"][1:] if is_escaped else row["label"])
        groups.append(row.get("group") or f" line {line}")  # no stripped cell can equal that

    unused = [name for at, name in enumerate(header) if name and at not in columns.values()]
    labelled = Labelled(
        np.array(images, object), np.array(labels), np.array(groups) if "group" in columns else None
    )
    notes = left_out("columns other than path, label and group", unused)
    return Data(labelled, None, (*notes, *_look_alikes(labels)))


def write_predictions(file: TextIO, rows: Iterable[tuple[str, Any, float]]) -> None:
    """Write path, label and probability so that a spreadsheet takes no name for a formula."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["path", "label", "probability"])
    for path, label, probability in rows:
        path = f"./{path}" if _FORMULA.match(path) else path
        label = f"'{label}" if isinstance(label, str) and _FORMULA.match(label) else label
        writer.writerow([path, label, f"{probability:.6f}"])


def _locate(folder: Path, name: str) -> Path | None:
    # macOS stores an accent apart from its letter, and a spreadsheet joins them.
    spellings = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
    return next(filter(Path.is_file, (folder / each for each in spellings)), None)


def _look_alikes(labels: list[str]) -> list[str]:
    spellings: dict[str, list[str]] = {}
    for label in sorted(set(labels)):
        key = "".join(unicodedata.normalize("NFKC", label).casefold().split())
        spellings.setdefault(key, []).append(label)
    alike = (names for names in spellings.values() if len(names) > 1)
    return [f"These labels look alike, but are separate classes: {names!a}" for names in alike]


def _find_table(path: Path, text: str) -> tuple[list[str], dict[str, int], list[Row]]:
    """The header, the places of the known columns, and the rows of data."""
    for delimiter in _DELIMITERS:
        rows = _rows(path, text, delimiter)
        for index, (_, cells) in enumerate(rows):
            columns = _columns(cells)
            if "path" in columns and "label" in columns:
                return cells, columns, rows[index + 1 :]
            if index == 0 and len(cells) == 2 and is_image_name(Path(cells[0])):
                return ["path", "label"], {"path": 0, "label": 1}, rows
            if any(is_image_name(Path(cell)) for cell in cells):
                break  # the data have begun, and no later row is their header
    raise ValueError(
        f"{path}: found no header with the columns path and label; name them so, and separate "
        "them by commas, semicolons or tabs."
    )


def _rows(path: Path, text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((reader.line_num, cells))
    except csv.Error as error:
        raise ValueError(f"{path}, line {reader.line_num}: {error}") from None
    return rows


def _columns(header: list[str]) -> dict[str, int]:
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    found = {key: [name for name in known if name in names] for key, known in _HEADERS.items()}
    return {key: names.index(present[0]) for key, present in found.items() if present}

"""A table's file as columns of text, however a spreadsheet or a labelling tool has saved it."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from typing import NamedTuple

from ...endings import is_image_name
from .labelled import some
from .locating import Locator

# Headers are compared by their letters alone, and earlier names win.
PATH_NAMES = ("path", "filepath", "imagepath", "file", "filename", "imagefile", "image", "photo")
LABEL_NAMES = ("label", "labels", "class", "classname", "category", "target", "choice")

_DELIMITERS = "\t;,"
_FIRST_ROWS = 100  # the separator, the header and the image column are told from these


class Row(NamedTuple):
    """The cells of a row, and the line on which it starts."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """The rows below a table's header.

    Attributes:
        path: The file.
        header: The name of each column.
        rows: Each with one cell for every column.
        image_column: The column whose cells name files.
        unread: The names of a workbook's other sheets.
    """

    path: Path
    header: list[str]
    rows: list[Row]
    image_column: int
    unread: list[str]

    def column(self, index: int) -> list[str]:
        """The cells of a column."""
        return [row.cells[index] for row in self.rows]

    def lines(self, chosen: Iterable[bool]) -> list[str]:
        """What to call each chosen row in a message."""
        rows = compress(self.rows, chosen)
        return [f"line {line} ({cells[self.image_column]})" for line, cells in rows]

    def error(self, row: int, cause: str) -> ValueError:
        """An error that names the line of a row."""
        return ValueError(f"{self.path}, line {self.rows[row].line}: {cause}")


def letters(name: str) -> str:
    """A column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def read_sheet(path: Path, locator: Locator) -> Sheet:
    """Read a CSV, JSON Lines or Excel file. No row below the header is lost."""
    if path.suffix.lower() != ".xlsx":
        return _sheet(path, _text_rows(path, locator), locator, [])
    rows, unread = _workbook_rows(path)
    try:
        return _sheet(path, rows, locator, unread)
    except ValueError as error:
        advice = f" Only the first sheet is read, not {some(unread)}." * bool(unread)
        raise ValueError(f"{error}{advice}") from None


def _sheet(path: Path, rows: list[Row], locator: Locator, unread: list[str]) -> Sheet:
    header, rows = _split_header(path, rows, locator)
    for line, cells in rows:
        if len(cells) > len(header):
            raise ValueError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} columns; put quotes "
                "around names that contain the separator."
            )
        cells += [""] * (len(header) - len(cells))
    return Sheet(path, header, rows, _image_column(path, header, rows, locator), unread)


def _workbook_rows(path: Path) -> tuple[list[Row], list[str]]:
    """The rows of the first sheet, and the names of the others."""
    import openpyxl  # slow to import, and only workbooks need it

    with path.open("rb") as file:
        try:
            first, *others = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            first.reset_dimensions()  # some programs state too few rows
            rows = [_row(line, cells) for line, cells in enumerate(first.values, 1)]
        except Exception as error:  # zip, XML and openpyxl each have their own
            raise ValueError(f"{path}: cannot read the workbook: {error}") from None
    return [row for row in rows if row.cells], [sheet.title for sheet in others]


def _text_rows(path: Path, locator: Locator) -> list[Row]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f'{path}: the file is not UTF-8; save it as "CSV UTF-8".') from None
    if path.suffix.lower() == ".jsonl":
        return _json_rows(path, text)
    delimiter = max(_DELIMITERS, key=lambda delimiter: _rows_divided(text, delimiter))
    delimiter = delimiter if _rows_divided(text, delimiter) else " "
    return [row for row in _csv_rows(path, text, delimiter, locator) if row.cells]


def _row(line: int, values: Iterable[object]) -> Row:
    cells = ["" if value is None else str(value).strip() for value in values]
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, cells)


def _rows_divided(text: str, delimiter: str) -> int:
    return sum(delimiter in line for line in islice(io.StringIO(text), _FIRST_ROWS))


def _csv_rows(path: Path, text: str, delimiter: str, locator: Locator) -> Iterator[Row]:
    text = re.sub(f'" +(?={delimiter}|$)', '"', text, flags=re.MULTILINE)  # `strict` refuses these
    # Unless it is strict, the reader takes an open quote to reach to the end of the file.
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for raw in reader:
            if any("\n" in cell and _holds_a_row(cell, delimiter, locator) for cell in raw):
                raise csv.Error("it takes in the following rows")
            yield _row(line, raw)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f'{path}, line {line}: a quote (") is not closed where its cell ends ({error}); remove '
            "it, or double it and put the cell in quotes."
        ) from None


def _holds_a_row(cell: str, delimiter: str, locator: Locator) -> bool:
    """Two stray quotes make one cell of the rows between them, which is valid CSV."""
    lines = [line.split(delimiter) for line in cell.split("\n") if delimiter in line]
    pieces = (piece.strip() for line in lines for piece in line)
    return any(_has_image_ending(piece) or locator.as_spelled(piece) for piece in pieces)


def _json_rows(path: Path, text: str) -> list[Row]:
    records = {}
    for line, content in enumerate(text.split("\n"), 1):
        try:
            records[line] = dict(json.loads(content.strip() or "{}"))
        except (ValueError, TypeError):
            raise ValueError(f"{path}, line {line}: this is no JSON object.") from None
    header = list(dict.fromkeys(name for record in records.values() for name in record))
    rows = [_row(n, map(r.get, header)) for n, r in records.items() if r]
    return [Row(0, header), *rows]


def _has_image_ending(cell: str) -> bool:
    return is_image_name(Path(cell))


def _split_header(path: Path, rows: list[Row], locator: Locator) -> tuple[list[str], list[Row]]:
    """The header and the rows below it. Titles above it are passed over."""

    def first(test: Callable[[str], object], among: list[Row]) -> int | None:
        return next((at for at, row in enumerate(among) if any(map(test, row.cells))), None)

    tests = _has_image_ending, locator.as_spelled, locator.matches
    start = next(
        (at for test in tests if (at := first(test, rows[:_FIRST_ROWS])) is not None), None
    )
    fewest = 1 if all(len(row.cells) == 1 for row in rows) else 2  # a title has one cell
    above = [at for at, row in enumerate(rows[:start][:_FIRST_ROWS]) if len(row.cells) >= fewest]
    if not above and start is not None and len(rows[start].cells) == 2:
        return ["", ""], rows[start:]
    if not above:
        raise ValueError(
            f"{path}: found no header above the rows; name the columns, such as path and label, "
            "and separate them by commas, semicolons or tabs."
        )

    def likeness(at: int) -> tuple[int, int]:
        names = set(map(letters, rows[at].cells))
        return bool(names & set(PATH_NAMES)) + bool(names & set(LABEL_NAMES)), len(names)

    at = max(above, key=likeness)
    if at + 1 == len(rows):
        raise ValueError(f"{path}: there are no rows below the header.")
    return rows[at].cells, rows[at + 1 :]


def _image_column(path: Path, header: list[str], rows: list[Row], locator: Locator) -> int:
    """The column whose cells name files. Whole paths go first, which spares a search."""
    names = [letters(name) for name in header]
    usual = [names.index(name) for name in PATH_NAMES if name in names]
    for find in (locator.exact, locator.as_spelled, locator.matches):
        scores = {}
        for at in range(len(header)):
            if found := {row.cells[at] for row in rows[:_FIRST_ROWS] if find(row.cells[at])}:
                rank = -usual.index(at) if at in usual else -len(usual)
                scores[at] = (
                    rank,
                    bool(names[at]) or not any(names),  # pandas and R do not name row numbers
                    names[at] not in LABEL_NAMES,
                    any(map(_has_image_ending, found)),
                    len(found),
                )
        if best := [at for at, score in scores.items() if score == max(scores.values())]:
            files = {tuple(tuple(find(row.cells[at])) for row in rows[:_FIRST_ROWS]) for at in best}
            if len(files) > 1:
                both = " and ".join(header[at] for at in best)
                raise ValueError(f"{path}: {both} each name images; rename one to path.")
            return best[0]
    if usual:
        return usual[0]  # its rows then say which files are missing
    raise ValueError(f"{path}: no column names image files in or below the table's folder.")

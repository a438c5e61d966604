"""Tables that list images with their labels."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .cells import flag_of, own_group, value_of
from .columns import (
    UnclearLabels,
    Wanted,
    group_columns,
    label_columns,
    other_columns,
    parts_in,
    split_column,
)
from .label_checks import check_no_kind_is_unlabelled, check_one_label_each
from .labelled import Data, Labelled, left_out, some
from .locating import Locator
from .parts import are_parts, are_same_part, testing_names
from .predictions import unescaped
from .sheets import LABEL_NAMES, Sheet, letters, read_sheet


@dataclass(frozen=True, eq=False)
class Table(Data):
    """The data of a table, and the names of its label columns. All usual names are `label`."""

    label_names: frozenset[str] = frozenset()


def read_table(path: Path, wanted: Wanted, parts_by_folder: bool = False) -> Table:
    """Read a table with a column of images, labels, and optionally groups and parts.

    With `parts_by_folder`, folders such as `train/` and `test/` stand in for a column of parts.
    """
    locator = Locator(path)
    sheet = read_sheet(path, locator)
    label_at, split_at = label_columns(sheet, wanted), split_column(sheet)
    labels = _labels(sheet, label_at)
    group_at = group_columns(sheet, wanted, label_at, labels)
    split_at = None if split_at in label_at else split_at
    parts = [""] * len(sheet.rows) if split_at is None else parts_in(sheet, split_at)
    files = _files(sheet, locator, parts)
    everything = Labelled(
        np.array(files, object),
        np.array([label or "" for label in labels]),
        np.array(_groups(sheet, group_at)) if group_at else None,
    )

    has_label = everything.labels != ""
    train, test = np.ones_like(has_label), np.zeros_like(has_label)
    if split_at is None and parts_by_folder:
        tops = ["".join(file.parts[len(path.parent.parts) : -1][:1]) for file in files]
        parts = tops if are_parts(tops) else parts
    if any(parts):
        train, test = _part_rows(np.array(parts), has_label)
    if not (train & has_label).any():
        marked = "" if split_at is None else f' and "train" under {sheet.header[split_at]}'
        raise UnclearLabels(f"{path}: no row has a label{marked}.")

    check_one_label_each(sheet, files, labels)
    check_no_kind_is_unlabelled(sheet, files, label_at, train, has_label)
    first_rows: dict[tuple, int] = {}
    keys = enumerate(zip(files, labels, train.tolist(), test.tolist(), strict=True))
    kept = has_label & np.array([first_rows.setdefault(key, row) == row for row, key in keys])
    train, test = train & kept, test & kept

    cells = sheet.column(sheet.image_column)
    near = [f"{c} as {f}" for c, f in zip(cells, files, strict=True) if not locator.as_spelled(c)]
    unused = [at for at in other_columns(sheet) if at not in (*label_at, *group_at, split_at)]
    notes = (
        *_label_choice(sheet, wanted, label_at),
        *_group_choice(sheet, wanted, group_at),
        *left_out("rows without a label", sheet.lines(~has_label)),
        *left_out(
            "rows in neither the training nor the test part", sheet.lines(kept & ~train & ~test)
        ),
        *left_out("rows that repeat a file and its label", sheet.lines(has_label & ~kept)),
        *left_out("other sheets", sheet.unread),
        *[f"Read names that nearly match a file ({len(near):,}): {some(near)}"] * bool(near),
        *left_out("other columns", [sheet.header[at] for at in unused]),
        *_look_alikes(everything.labels[has_label].tolist()),
    )
    names = (letters(sheet.header[at]) for at in label_at)
    label_names = frozenset("label" if name in LABEL_NAMES else name for name in names)
    return Table(everything[train], everything[test] if test.any() else None, notes, label_names)


def read_labels(path: Path) -> list[tuple[Path, str]]:
    """The images and labels of a table whose column of labels has a usual name, unchecked."""
    locator = Locator(path)
    sheet = read_sheet(path, locator)
    label_at = label_columns(sheet, Wanted())
    if letters(sheet.header[label_at[0]]) not in LABEL_NAMES:
        return []
    rows = zip(sheet.column(sheet.image_column), _labels(sheet, label_at), strict=True)
    return [(file, label) for cell, label in rows if label for file in locator.matches(cell)]


def read_groups(
    path: Path, wanted: Wanted, labels: dict[Path, str]
) -> tuple[dict[Path, str], list[str]]:
    """The groups that a table gives to images labelled elsewhere, and a note on the columns."""
    locator = Locator(path)
    sheet = read_sheet(path, locator)
    files = [locator.matches(cell) for cell in sheet.column(sheet.image_column)]
    row_labels = [labels.get(each[0]) if each else None for each in files]
    if not (group_at := group_columns(sheet, wanted, [], row_labels)):
        return {}, []
    found = zip(files, _groups(sheet, group_at), strict=True)
    groups = {file: group for each, group in found for file in each}
    return groups, _group_choice(sheet, wanted, group_at)


def _part_rows(parts: np.ndarray, has_label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows for training, and those of the preferred test part among the labelled ones."""
    names = set(parts[has_label].tolist())
    train, test = (
        np.isin(parts, [name for name in names if are_same_part(name, part)])
        for part in ("train", next(iter(testing_names(names)), ""))
    )
    return train, test


def _files(sheet: Sheet, locator: Locator, parts: list[str]) -> list[Path]:
    cells = sheet.column(sheet.image_column)
    found = [locator.matches(cell, part) for cell, part in zip(cells, parts, strict=True)]
    if missing := [row for row, files in enumerate(found) if not files]:
        cell, later = cells[missing[0]], [sheet.rows[row].line for row in missing[1:]]
        alike = locator.most_alike(cell)
        cause = f"there is no file {cell} in or below {locator.folder.absolute()}"
        cause += f", but there is {some(alike)}" * bool(alike)
        cause += "; correct the name, or delete the row."
        cause = cause if cell else "the path is empty."
        raise sheet.error(missing[0], cause + f" More such lines: {some(later)}" * bool(later))
    first: dict[Path, str] = {}
    for row, (cell, files) in enumerate(zip(cells, found, strict=True)):
        if len(files) > 1:
            raise sheet.error(row, f"{cell} may be any of {some(files)}; give its whole path.")
        # Paths from another machine can differ only in folders that do not exist here.
        if first.setdefault(files[0], cell) != cell and not locator.exact(cell):
            other = first[files[0]]
            raise sheet.error(row, f"{cell} and {other} both lead to {files[0]}; give whole paths.")
    return [files[0] for files in found]


def _labels(sheet: Sheet, columns: list[int]) -> list[str | None]:
    if len(columns) > 1:
        hot = ([at for at in columns if flag_of(row.cells[at])] for row in sheet.rows)
        names = (sheet.header[ones[0]] if ones else None for ones in hot)
        return [None if name == "Unlabeled" else name for name in names]  # Roboflow's column
    cells = sheet.column(columns[0])
    if broken := [row for row, cell in enumerate(cells) if "\n" in cell]:
        raise sheet.error(broken[0], "the label spans lines; is a quote not closed?")
    plain = (unicodedata.normalize("NFC", cell).replace("\xa0", " ") for cell in cells)
    return [value_of(unescaped(cell)) for cell in plain]


def _groups(sheet: Sheet, columns: list[int]) -> list[str]:
    """One name for all rows that are linked through any of the columns."""
    merged: dict[str, str] = {}

    def final(name: str) -> str:
        while name in merged:
            name = merged[name]
        return name

    groups = []
    for line, cells in sheet.rows:
        values = {sheet.header[at]: value_of(cells[at]) for at in columns}
        names = [f"{n} {v}" if len(columns) > 1 else v for n, v in values.items() if v is not None]
        first, *others = dict.fromkeys(map(final, names or [own_group(f"{sheet.path}:{line}")]))
        merged |= dict.fromkeys(others, first)
        groups.append(first)
    return [final(group) for group in groups]


def _label_choice(sheet: Sheet, wanted: Wanted, label_at: list[int]) -> list[str]:
    """A note on a column that was chosen without its name asking for it."""
    label = sheet.header[label_at[0]]
    if wanted.label is None and len(label_at) == 1 and letters(label) not in ("", *LABEL_NAMES):
        return [f"The labels are those of the column {label}."]
    return []


def _group_choice(sheet: Sheet, wanted: Wanted, group_at: list[int]) -> list[str]:
    groups = " or ".join(sheet.header[at] for at in group_at)
    if wanted.group is not None or letters(groups) in ("", "group"):
        return []
    return [
        f"Images with the same {groups} stay on one side of every split; --group names another "
        'column, or with "" none.'
    ]


def _look_alikes(labels: list[str]) -> list[str]:
    spellings: dict[str, list[str]] = {}
    for label in sorted(set(labels)):
        key = "".join(unicodedata.normalize("NFKC", label).casefold().strip('"').split())
        spellings.setdefault(key, []).append(label)
    alike = (names for names in spellings.values() if len(names) > 1)
    return [f"These labels look alike, but are separate classes: {names!a}" for names in alike]

"""Which columns of a table hold the labels, the groups and the parts."""

import re
from pathlib import Path
from typing import NamedTuple

from .cells import flag_of, value_of
from .parts import are_parts, testing_names, training_names
from .sheets import LABEL_NAMES, PATH_NAMES, Sheet, letters

_GROUP_NAMES = ("group", "groups", "groupid", "specimen", "specimenid")
_SPLIT_NAMES = ("split", "set", "subset", "dataset", "partition", "part", "phase", "usage")
_PART_FLAG = re.compile(r"is(?:(train)(?:ing)?|test(?:ing)?|val(?:id|idation)?)(?:image|set)?")
_SPECIMEN = re.compile(
    r"(patient|subject|subj|participant|person|donor|animal|case|lesion|slide)"
    r"(id|no|nr|num|number|code|name)?|pid"
)
_IDENTIFIER = re.compile(r"[\W_](?i:u?id)$|[a-z]U?I[dD]$")


class Wanted(NamedTuple):
    """The columns and the normal class that the user has named. An empty group stands for none."""

    label: str | None = None
    group: str | None = None
    normal: str | None = None

    def refuse_without_table(self, source: Path) -> None:
        """Raise if a column is named for a source that has no table."""
        if self.label or self.group:
            raise ValueError(f"{source}: --label and --group name columns, but this is no table.")


class UnclearLabels(ValueError):
    """A table has no labels, or several columns that may hold them."""


def label_columns(sheet: Sheet, wanted: Wanted) -> list[int]:
    """The column of the labels, or several if the labels are one-hot."""
    if wanted.label is not None:
        return [_named(sheet, wanted.label, UnclearLabels)]
    if (usual := _first_of(sheet, LABEL_NAMES)) is not None:
        return [usual]
    split_at = split_column(sheet)
    others = [at for at in other_columns(sheet) if at != split_at]
    others = [at for at in others if letters(sheet.header[at]) not in ("id", *PATH_NAMES)]
    binary = [at for at in others if None not in map(flag_of, sheet.column(at))]
    ones = [sum(bool(flag_of(row.cells[at])) for at in binary) for row in sheet.rows]
    if len(binary) > 1 and set(ones) == {1}:
        return binary
    taken = (*_GROUP_NAMES, letters(wanted.group or "group"))
    others = [at for at in others if letters(sheet.header[at]) not in taken]
    others = [at for at in others if not _SPECIMEN.fullmatch(letters(sheet.header[at]))]
    classes = sum(any(map(flag_of, sheet.column(at))) for at in binary)
    if classes > 1 and binary == others and max(ones) == 1:  # some rows have no label
        return binary
    if len(others) == 1:
        return others
    if not others:
        raise UnclearLabels(f"{sheet.path}: there is no column of labels; add one named label.")
    cause = "it is unclear which column holds the labels"
    if len(binary) > 1 and max(ones) > 1:
        cause += f", and line {sheet.rows[ones.index(max(ones))].line} has a 1 for several classes"
    raise UnclearLabels(
        f"{sheet.path}: {cause}; choose one of {', '.join(sheet.header[at] for at in others)} "
        "with --label (in Python, label=)."
    )


def group_columns(
    sheet: Sheet, wanted: Wanted, label_at: list[int], labels: list[str | None]
) -> list[int]:
    """The columns that say which images show one specimen."""
    if wanted.group is not None:
        return [_named(sheet, wanted.group, ValueError)] if wanted.group else []
    taken = (*label_at, split_column(sheet))
    others = [at for at in other_columns(sheet) if at not in taken]
    if (usual := _first_of(sheet, _GROUP_NAMES)) is not None and usual in others:
        return [usual]
    if specimens := [at for at in others if _SPECIMEN.fullmatch(letters(sheet.header[at]))]:
        return specimens

    def links_images(cells: list[str]) -> bool:
        restates_labels = len(set(zip(labels, cells, strict=True))) == len(set(labels))
        return len(set(cells)) < len(cells) and not restates_labels

    identifiers = [at for at in others if _IDENTIFIER.search(sheet.header[at])]
    return [at for at in identifiers if links_images(sheet.column(at))]


def split_column(sheet: Sheet) -> int | None:
    """The column that marks some rows for training, or some but not all for testing.

    One whose name does not say so counts only if it holds nothing but the names of parts.
    """
    for at in other_columns(sheet):
        if letters(sheet.header[at]) in _SPLIT_NAMES:
            names = set(sheet.column(at))
            if training_names(names) or 0 < len(testing_names(names)) < len(names):
                return at
    others = (at for at in other_columns(sheet) if letters(sheet.header[at]) not in LABEL_NAMES)
    return next((at for at in others if are_parts(filter(value_of, parts_in(sheet, at)))), None)


def parts_in(sheet: Sheet, at: int) -> list[str]:
    """The cells of a column, with the flags under a name such as `is_valid` as names of parts."""
    cells, named = sheet.column(at), _PART_FLAG.fullmatch(letters(sheet.header[at]))
    if not named or len(other_columns(sheet)) == 1:  # on its own, it is the label
        return cells
    parts: dict[bool | None, str] = {bool(named[1]): "train", not named[1]: "test"}
    return [parts.get(flag_of(cell), cell) for cell in cells]


def other_columns(sheet: Sheet) -> list[int]:
    """All but the images' column, and unnamed ones such as the row numbers of pandas and R."""
    named = [at for at, name in enumerate(sheet.header) if name or not any(sheet.header)]
    return [at for at in named if at != sheet.image_column]


def _first_of(sheet: Sheet, names: tuple[str, ...]) -> int | None:
    for name in names:
        if found := [at for at in other_columns(sheet) if letters(sheet.header[at]) == name]:
            return _only(sheet, found)
    return None


def _named(sheet: Sheet, name: str, error: type[ValueError]) -> int:
    exact = [at for at in other_columns(sheet) if sheet.header[at] == name]
    found = _only(sheet, exact) if exact else _first_of(sheet, (letters(name),))
    if found is None:
        columns = ", ".join(sheet.header[at] for at in other_columns(sheet))
        raise error(f"{sheet.path}: there is no column {name!r}; choose one of {columns}.")
    return found


def _only(sheet: Sheet, found: list[int]) -> int:
    if len(found) > 1:
        name = sheet.header[found[0]]
        raise ValueError(f"{sheet.path}: two columns are named {name}; rename one.")
    return found[0]

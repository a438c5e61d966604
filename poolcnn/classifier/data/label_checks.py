"""Refusing tables that do not give each image one class."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from .labelled import some
from .sheets import Sheet

# Rows without a label pass for slips while they are within either of these limits.
_STRAY_ROWS, _STRAY_SHARE = 2, 0.1
_ONE_CLASS = "A classifier needs one class for each image"


def check_one_label_each(sheet: Sheet, files: list[Path], labels: list[str | None]) -> None:
    """Raise if a cell holds several labels, or if the rows of one file differ in theirs."""
    if several := _lists_among(list(dict.fromkeys(filter(None, labels)))):
        raise sheet.error(
            labels.index(several[0]),
            f"the cell {several[0]!r} holds several labels. {_ONE_CLASS}; keep one, or give the "
            "combination a name without spaces or separators, such as a_and_b.",
        )
    first: dict[Path, int] = {}
    for row, (file, label) in enumerate(zip(files, labels, strict=True)):
        if label and labels[other := first.setdefault(file, row)] != label:
            raise sheet.error(
                row,
                f"{file.name} is {label!r} here and {labels[other]!r} on line "
                f"{sheet.rows[other].line}, as in a table with a row for each box or each "
                f"annotator. {_ONE_CLASS}; keep one of its rows.",
            )


def check_no_kind_is_unlabelled(
    sheet: Sheet, files: list[Path], label_at: list[int], train: np.ndarray, has_label: np.ndarray
) -> None:
    """Raise if so many training rows lack a label that they may be a class, such as good parts."""
    blank = train & ~has_label
    if blank.sum() <= max(_STRAY_ROWS, _STRAY_SHARE * train.sum()):
        return
    cause = f"{blank.sum():,} of {train.sum():,} rows have no label"
    if len(label_at) == 1 and (cell := sheet.rows[blank.argmax()].cells[label_at[0]]):
        cause += f", since {cell} marks a missing value"
    if len(set(files)) < len(files):
        cause = f"files repeat, as in a table with a row for each box, and {cause}"
    raise ValueError(
        f"{sheet.path}: {cause}: {some(sheet.lines(blank))}. To keep them as a class, give them a "
        "label such as good; otherwise delete them."
    )


def _lists_among(labels: list[str]) -> list[str]:
    """The labels that list others. `deep scratch` is one label, even beside `scratch`."""

    def pieces(label: str, separator: str) -> tuple[str, ...]:
        return tuple(filter(None, (piece.strip("[]'\" ") for piece in re.split(separator, label))))

    words = {label: pieces(label, r"[\s,;|+&/]") for label in labels}
    items = {label: pieces(label, "[,;|]") for label in labels}
    alone = {each[0] for each in items.values() if len(each) == 1}
    orders = Counter(map(frozenset, set(words.values())))

    def is_list(label: str) -> bool:
        own = frozenset(words[label])
        has_listed_label = len(items[label]) > 1 and not alone.isdisjoint(items[label])
        return has_listed_label or (len(own) > 1 and (own <= alone or orders[own] > 1))

    return list(filter(is_list, labels))

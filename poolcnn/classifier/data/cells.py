"""What the text of a label or a group stands for."""

import re

# As R, pandas, Python, SQL and Excel write a missing value.
_MISSING = {
    *("", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "nan", "-nan", "NaN", "NAN", "NaT"),
    *("None", "null", "NULL", "\\N"),
}
# A column of whole numbers gets decimals as soon as one of its values is missing. Three zeros are
# left alone, since they may be thousands.
_WHOLE = re.compile(r"([+-]?\d+)[.,](0|00|0{4,})(e\+00)?")
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_NO_GROUP = " no group: "  # cells are stripped, so none can start with this


def value_of(cell: str) -> str | None:
    """The text of a cell, with `1.0` as `1`. None if it marks a missing value."""
    if cell.strip() in _MISSING:
        return None
    return whole[1] if (whole := _WHOLE.fullmatch(cell)) else cell


def flag_of(cell: str) -> bool | None:
    """Whether a cell of a one-hot table is set. None if it is neither a yes, a no nor missing."""
    return _FLAGS.get((value_of(cell) or "0").lower())


def own_group(place: str) -> str:
    """A name for an image without a group, so that it is linked to no other."""
    return _NO_GROUP + place


def is_own_group(name: str) -> bool:
    """Whether `own_group` has made this name, so that it stands for no specimen."""
    return name.startswith(_NO_GROUP)

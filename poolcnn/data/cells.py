"""What the text of a label or a group stands for."""

import re

# As R, pandas, Python, SQL and Excel write a missing value.
_MISSING = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "nan", "NaN", "None", "null", "NULL"}
# A column of whole numbers gets decimals as soon as one of its values is missing.
_WHOLE = re.compile(r"([+-]?\d+)[.,]00?")


def value_of(cell: str) -> str | None:
    """The text of a cell, with `1.0` as `1`. None if it marks a missing value."""
    if cell.strip() in _MISSING:
        return None
    return whole[1] if (whole := _WHOLE.fullmatch(cell)) else cell


def own_group(place: str) -> str:
    """A name for an image without a group, so that it is linked to no other."""
    return f" {place}"  # cells are stripped, so none can equal this

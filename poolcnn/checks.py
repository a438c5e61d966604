"""Argument checks that every level of the package shares."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

Shape = tuple[int, int]


def whole(name: str, value: Any, least: int = 1) -> int:
    """Return `value` as an int, or raise a ValueError that names the argument."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(
            f"{name} must be a whole number of at least {least}, got {value!r}; try {name}={least}"
        )
    return int(value)


def wholes(name: str, values: Any, count: int) -> tuple[int, ...]:
    """Return `count` positive ints, or raise a ValueError that names the argument."""
    if not hasattr(values, "__len__") or len(values) != count:
        raise ValueError(
            f"{name} must hold {count} whole number{'s' * (count != 1)}, got {values!r}; "
            f"try {name}={(1,) * count}"
        )
    return tuple(whole(f"{name}[{index}]", value) for index, value in enumerate(values))


def pair(name: str, values: Any) -> Shape:
    """Return a height and a width."""
    height, width = wholes(name, values, 2)
    return height, width


def one_of(name: str, value: Any, choices: Sequence[str]) -> None:
    """Raise a ValueError that lists the choices, unless `value` is among them."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def bounds_within(bounds: Any, map_shape: Shape) -> Shape:
    """Return the bounds of a global maximum; None stands for the whole map."""
    if bounds is None:
        return map_shape
    rows, columns = pair("bounds", bounds)
    if rows > map_shape[0] or columns > map_shape[1]:
        raise ValueError(
            f"bounds={(rows, columns)} reach past the {map_shape[0]}×{map_shape[1]} feature map; "
            f"use larger images or bounds={(min(rows, map_shape[0]), min(columns, map_shape[1]))}"
        )
    return rows, columns


def check_limit(what: str, count: int, limit: int) -> None:
    """Raise a ValueError if a model has more of something than a file may hold."""
    if count > limit:
        raise ValueError(f"it has {count:,} {what}, and the limit is {limit:,}")

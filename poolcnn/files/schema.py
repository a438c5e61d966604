"""What the JSON of a model file may hold. This is part of the file format."""

import sys
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import msgspec
from msgspec import Meta

Index = Annotated[int, Meta(ge=0, le=sys.maxsize)]
Count = Annotated[int, Meta(ge=1, le=2**40)]
Pair = tuple[Count, Count]
Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Cell = bool | int | float | str | tuple[int | str, ...] | None


class Network(TypedDict):
    layers: list[tuple[str, Count]]
    bounds: Pair | None
    image_shape: Pair | None
    reduction: NotRequired[str]
    head_layers: NotRequired[Index]


class Link(TypedDict):
    scale: Finite
    offsets: tuple[Finite, ...]


class Scaled(TypedDict):
    factor: Annotated[float, Meta(gt=1e-9, lt=1e9)]
    grid: Pair
    least_area: Count
    most_area: Count
    standardize: bool
    shorter_sides: Pair
    blur: Annotated[int, Meta(ge=0, le=64)]


class View(TypedDict):
    kind: Literal["frame", "scaled", "patches"]
    standardize: NotRequired[bool]  # for a frame
    scaled: NotRequired[Scaled]  # for the others
    has_prototypes: NotRequired[bool]  # for patches


class Member(TypedDict):
    view: View
    networks: Annotated[list[Network], Meta(min_length=1)]
    link: Link
    background: Index | None
    augmentations: tuple[str, ...]
    alarm: NotRequired[Link | None]


class Values(TypedDict):
    white: Positive
    typed: NotRequired[bool]
    own_units: NotRequired[bool]
    signed: NotRequired[bool]
    dark_count: NotRequired[Index]
    dark_low: NotRequired[Finite]
    dark_high: NotRequired[Finite]


class Preprocessing(TypedDict):
    image_shape: Pair
    channels: Count
    values: Values
    peak: Positive
    row_length: Count | None
    columns: NotRequired[tuple[str, ...] | None]


class Backbone(TypedDict):
    name: str
    config: dict[str, Count | Positive]


class Threshold(TypedDict):
    normal: Index
    probability: float


class FocusCheck(TypedDict):
    view: Scaled
    least: Finite


class Classifier(TypedDict):
    members: Annotated[list[Member], Meta(min_length=1)]
    classes: Annotated[list[bool | int | float | str], Meta(min_length=2)]
    class_type: str
    class_frequencies: list[Annotated[float, Meta(gt=0, le=1)]] | None
    class_counts: list[Annotated[int, Meta(ge=0, le=2**40)]] | None
    preprocessing: Preprocessing
    backbone: Backbone | None
    normal: Index | None
    focus_check: NotRequired[FocusCheck | None]
    threshold: Threshold | None
    candidates: list[dict[str, Cell]]
    params: dict[str, Any]


class File(TypedDict):
    network: NotRequired[Network]
    classifier: NotRequired[Classifier]


def checked(record: dict[str, Any]) -> Any:
    """The record with the types above, or a ValueError that names the entry at fault."""
    try:
        return msgspec.convert(record, File)
    except msgspec.ValidationError as error:
        raise ValueError(f"its description is damaged ({error})") from None

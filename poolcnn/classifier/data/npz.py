"""NumPy's `.npz` files of images and labels."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from .cells import own_group, value_of
from .labelled import Data, Labelled, left_out

MAX_BYTES = 8 * 2**30


def read_archive(path: Path) -> Data:
    """Read `x_train`, `y_train`, `x_test` and `y_test`, or `x` and `y`, with optional groups."""
    arrays = _arrays(path)
    suffixes = [suffix for suffix in ("_train", "", "_test") if f"x{suffix}" in arrays]
    if not suffixes or suffixes[:2] == ["_train", ""]:
        raise _layout_error(path, arrays)
    parts, notes = [], []
    for suffix in suffixes:
        part = _take_part(path, arrays, suffix)
        if (missing := _missing(part.labels)).any():
            names = [f"x{suffix}[{index}]" for index in np.flatnonzero(missing)]
            notes += left_out("images without a label", names)
            part = _with_whole_labels(part[~missing])
        parts.append(part)
    train, *test = parts
    if not train:
        raise ValueError(f"{path}: no image in x{suffixes[0]} has a label.")
    notes += left_out("arrays", list(arrays))
    return Data(train, test[0] if test and len(test[0]) else None, tuple(notes))


def read_unlabelled(path: Path) -> tuple[str, np.ndarray]:
    """The name and the content of `x_test`, or else of `x` or `x_train`."""
    arrays = _arrays(path)
    for name in ("x_test", "x", "x_train"):
        if name in arrays:
            return name, arrays[name]
    raise _layout_error(path, arrays)


def _arrays(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                    raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GiB")
            file.seek(0)
            with np.load(file, allow_pickle=False) as stored:
                return {name.lower(): np.asarray(stored[name]) for name in stored.files}
        except Exception as error:  # zip, zlib and NumPy each have their own
            raise ValueError(f"{path}: cannot read the .npz file: {error}") from None


def _take_part(path: Path, arrays: dict[str, np.ndarray], suffix: str) -> Labelled:
    if f"y{suffix}" not in arrays:
        raise _layout_error(path, arrays)
    images = arrays.pop(f"x{suffix}")
    if images.ndim < 2 or images.size == 0:
        raise ValueError(f"{path}: x{suffix} has shape {images.shape}, so it holds no images.")

    def column(name: str) -> np.ndarray:
        values = arrays.pop(name)
        if values.shape not in ((len(images),), (len(images), 1)):
            raise ValueError(
                f"{path}: {name} has shape {values.shape}, but x{suffix} holds {len(images)} "
                "images; give one value for each."
            )
        return (np.strings.decode(values) if values.dtype.kind == "S" else values).ravel()

    groups = column(f"groups{suffix}") if f"groups{suffix}" in arrays else None
    if groups is not None:
        groups = _with_own_groups(groups, f"{path}:x{suffix}")
    return Labelled(images, column(f"y{suffix}"), groups)


def _missing(values: np.ndarray) -> np.ndarray:
    return np.array([value_of(str(value)) is None for value in values.tolist()])


def _with_whole_labels(part: Labelled) -> Labelled:
    """Whole numbers had to be stored as floats to have NaN among them."""
    if part.labels.dtype.kind == "f" and (part.labels % 1 == 0).all():
        return replace(part, labels=part.labels.astype(int))
    return part


def _with_own_groups(groups: np.ndarray, place: str) -> np.ndarray:
    """Give each image without a group a name of its own. Integers cannot lack one."""
    if groups.dtype.kind in "iu":
        return groups
    names = (value_of(str(group)) for group in groups.tolist())
    return np.array([name or own_group(f"{place}[{at}]") for at, name in enumerate(names)])


def _layout_error(path: Path, arrays: dict[str, np.ndarray]) -> ValueError:
    return ValueError(
        f"{path}: found the arrays {list(arrays)}; name them x and y, or x_train, y_train, "
        "x_test and y_test."
    )

"""NumPy's `.npz` files of images and labels."""

import zipfile
from pathlib import Path

import numpy as np

from .labelled import Data, Labelled, left_out

MAX_BYTES = 8 * 2**30


def read_archive(path: Path) -> Data:
    """Read `x_train`, `y_train`, `x_test` and `y_test`, or `x` and `y`, with optional groups."""
    arrays = _arrays(path)
    suffixes = [suffix for suffix in ("_train", "", "_test") if f"x{suffix}" in arrays]
    if not suffixes or suffixes[:2] == ["_train", ""]:
        raise _layout_error(path, arrays)
    train, *test = (_take_part(path, arrays, suffix) for suffix in suffixes)
    return Data(train, test[0] if test else None, tuple(left_out("arrays", list(arrays))))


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
    return Labelled(images, column(f"y{suffix}"), groups)


def _layout_error(path: Path, arrays: dict[str, np.ndarray]) -> ValueError:
    return ValueError(
        f"{path}: found the arrays {list(arrays)}; name them x and y, or x_train, y_train, "
        "x_test and y_test."
    )

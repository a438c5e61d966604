"""The real images of the benchmarks, the official archives, copies of them, or a user's own."""

import dataclasses
import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from poolcnn import datasets, read_data, read_image
from poolcnn.datasets import Dataset

NAMES = ("cifar10_cat_dog", "svhn_4_9", "cifar10_colour")
DATA_HELP = "a folder of NAME.npz files; by default the official archives are downloaded"


@dataclasses.dataclass(frozen=True)
class RealImages:
    """A data set as a job's setting: the results file records its checksum, not its pixels."""

    name: str
    checksum: str
    arrays: Dataset = dataclasses.field(repr=False, compare=False)


@dataclasses.dataclass(frozen=True)
class OwnImages(RealImages):
    """A user's images, under the name of their file or folder. They are used uncropped."""


def load(name: str, folder: Path | None = None) -> RealImages:
    """Load 32×32 `uint8` images with their original class ids.

    Args:
        name: One of `NAMES`. The two-class sets are grey.
        folder: Holds `<name>.npz` with `x_train`, `y_train`, `x_test` and `y_test`. By default
            the images come from the official archives.
    """
    if name not in NAMES:
        raise ValueError(f"There is no data set {name!r}. Choose one of {NAMES}.")
    if folder is None:
        arrays = _official(name)
    else:
        with np.load(folder / f"{name}.npz") as file:
            arrays = Dataset(*(file[field] for field in Dataset._fields))
    return RealImages(name, _checksum(arrays), arrays)


def load_own(path: Path) -> OwnImages:
    """Load two classes of equally large images, with a test part, as `read_data` finds them."""
    data = read_data(path)
    for note in data.notes:
        print(note, file=sys.stderr)
    if data.test is None:
        raise ValueError(f"{path} has no test part; add x_test and y_test, or a folder test/")
    classes = np.unique(data.train.labels).tolist()
    if len(classes) != 2 or not np.isin(data.test.labels, classes).all():
        raise ValueError(f"{path} must have two classes to train on, and no others to test on")
    x_train, x_test = (
        [read_image(file) for file in part.images] if part.images.ndim == 1 else part.images
        for part in (data.train, data.test)
    )
    shapes = sorted({image.shape for image in (*x_train, *x_test)})
    if len(shapes) > 1 or len(shapes[0]) == 1:
        raise ValueError(f"{path} must hold images of one shape, (H, W) or (H, W, C): {shapes[:3]}")
    # Labels as objects would put their addresses into the checksum.
    y_train, y_test = (np.array(part.labels.tolist()) for part in (data.train, data.test))
    arrays = Dataset(np.asarray(x_train), y_train, np.asarray(x_test), y_test)
    return OwnImages(path.resolve().name, _checksum([*arrays, np.array(shapes)]), arrays)


def _checksum(arrays: Iterable[np.ndarray]) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def _official(name: str) -> Dataset:
    if name == "cifar10_colour":
        return datasets.cifar10()
    data, classes = (
        (datasets.svhn(), (4, 9)) if name == "svhn_4_9" else (datasets.cifar10(), (3, 5))
    )
    return Dataset(*_grey_classes(*data[:2], classes), *_grey_classes(*data[2:], classes))


def _grey_classes(
    images: np.ndarray, labels: np.ndarray, classes: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    kept = np.isin(labels, classes)
    # Pillow's "L" is ITU-R 601 grey.
    grey = [np.asarray(Image.fromarray(image).convert("L")) for image in images[kept]]
    return np.stack(grey), labels[kept]

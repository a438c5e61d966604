"""The real images of the benchmarks, from a folder of `.npz` files or the official archives."""

import dataclasses
import hashlib
from pathlib import Path

import numpy as np
from PIL import Image

from poolcnn import datasets
from poolcnn.datasets import Dataset

NAMES = ("cifar10_cat_dog", "svhn_4_9", "cifar10_colour")
DATA_HELP = "a folder of NAME.npz files; by default the official archives are downloaded"


@dataclasses.dataclass(frozen=True)
class RealImages:
    """A data set as a job's setting: the results file records its checksum, not its pixels."""

    name: str
    checksum: str
    arrays: Dataset = dataclasses.field(repr=False, compare=False)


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
    digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays))
    return RealImages(name, digest.hexdigest()[:16], arrays)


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

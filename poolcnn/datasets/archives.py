"""CIFAR-10 and SVHN from their official archives."""

import os
import tarfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pooch
import scipy.io


class Dataset(NamedTuple):
    """The official training and test parts: `uint8` images and their class ids."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


class Archive(NamedTuple):
    """A file's address and its published checksum."""

    url: str
    md5: str


CIFAR10 = Archive(
    "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz", "c32a1d4ab5d03f1284b67883e8d87530"
)
SVHN_TRAIN = Archive(
    "http://ufldl.stanford.edu/housenumbers/train_32x32.mat", "e26dedcc434d2e4c54c9b2d4a06d8373"
)
SVHN_TEST = Archive(
    "http://ufldl.stanford.edu/housenumbers/test_32x32.mat", "eb5a983be6a315427106f1b164d9cef3"
)


def cifar10(folder: str | os.PathLike[str] | None = None) -> Dataset:
    """Load CIFAR-10 (Krizhevsky, 2009) as (N, 32, 32, 3) images. Cats are 3 and dogs are 5.

    Args:
        folder: A folder that holds `cifar-10-binary.tar.gz`. By default the archive is
            downloaded once into the user's cache. Either way its checksum is verified.
    """
    with tarfile.open(_locate(CIFAR10, folder)) as archive:
        # One pass in the archive's own order, since seeking back restarts the decompression.
        files = {
            Path(member.name).name: stream.read()
            for member in archive
            if (stream := archive.extractfile(member))
        }
    train = b"".join(files[f"data_batch_{batch}.bin"] for batch in range(1, 6))
    return Dataset(*_read_cifar10(train), *_read_cifar10(files["test_batch.bin"]))


def svhn(folder: str | os.PathLike[str] | None = None) -> Dataset:
    """Load SVHN's cropped digits (Netzer et al., 2011) as (N, 32, 32, 3) images.

    A label is the digit shown, 0 to 9. The data are for non-commercial use only.

    Args:
        folder: A folder that holds `train_32x32.mat` and `test_32x32.mat`. By default they are
            downloaded once into the user's cache. Either way their checksums are verified.
    """
    train, test = _locate(SVHN_TRAIN, folder), _locate(SVHN_TEST, folder)
    return Dataset(*_read_svhn(train), *_read_svhn(test))


def _locate(archive: Archive, folder: str | os.PathLike[str] | None) -> Path:
    name = archive.url.rpartition("/")[2]
    if folder is None:
        cache = pooch.os_cache("poolcnn") / "datasets"
        return Path(pooch.retrieve(archive.url, f"md5:{archive.md5}", name, cache))
    # The user's own folder is only read: pooch would replace a file that fails the check.
    path = Path(folder) / name
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} does not exist. Save {archive.url} there, or leave out `folder` to "
            "download it."
        )
    if pooch.file_hash(str(path), "md5") != archive.md5:
        raise ValueError(
            f"{path} does not have the official MD5 {archive.md5}, so it is damaged or another "
            f"file. Download {archive.url} again."
        )
    return path


def _read_cifar10(data: bytes) -> tuple[np.ndarray, np.ndarray]:
    records = np.frombuffer(data, [("label", np.uint8), ("planes", np.uint8, (3, 32, 32))])
    return records["planes"].transpose(0, 2, 3, 1).copy(), records["label"].copy()


def _read_svhn(path: Path) -> tuple[np.ndarray, np.ndarray]:
    arrays = scipy.io.loadmat(path)
    digits = arrays["y"].ravel() % 10  # the files call the digit 0 "10"
    return arrays["X"].transpose(3, 0, 1, 2).copy(), digits.astype(np.uint8)

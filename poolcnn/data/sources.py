"""Labelled images from a folder, a CSV file or an `.npz` file."""

from pathlib import Path

from ..atomic import PathLike
from .folders import read_folder
from .labelled import Data
from .npz import read_archive
from .tables import read_table

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def read_data(path: PathLike) -> Data:
    """Find labelled images. Image files are listed, not yet read.

    Args:
        path: A folder of class subfolders, with or without `train/` and `test/` above them; a CSV
            file with the columns path, label and optionally group; or an `.npz` file.
    """
    path = Path(path)
    path.stat()  # a missing path is reported as missing, whatever its ending
    if path.is_dir():
        return read_folder(path)
    if path.suffix.lower() == ".npz":
        return read_archive(path)
    if path.suffix.lower() in TABLE_SUFFIXES:
        return read_table(path)
    raise ValueError(f"{path}: data must be a folder of class folders, a .csv or an .npz file.")

"""Labelled images from folders, tables and `.npz` files."""

from pathlib import Path

import numpy as np

from ...atomic import PathLike
from .cells import own_group, value_of
from .columns import Wanted
from .folders import read_folder
from .labelled import Data, Labelled
from .npz import read_archive
from .tables import read_table

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".xlsx")


def read_data(
    path: PathLike,
    *more_paths: PathLike,
    label: str | None = None,
    group: str | None = None,
    normal: str | None = None,
) -> Data:
    """Find labelled images. Image files are listed, not yet read.

    Args:
        path: A folder of class subfolders, with or without parts such as `train/` and `test/`
            above them; a table of images and labels, or its folder; or an `.npz` file.
        *more_paths: Further sources. Their training parts are joined, and so are their test parts.
        label: The column of a table that holds the labels.
        group: The column that names the specimen in each image. With "", neither a column nor
            the subfolders of a class give groups.
        normal: The name of the normal class. A folder of this name is that class, even if it is
            alone or is `path` itself.
    """
    sources = [_read(Path(each), Wanted(label, group, normal)) for each in (path, *more_paths)]
    if not more_paths:
        return sources[0]
    tests = [data.test for data in sources if data.test]
    notes = tuple(note for data in sources for note in data.notes)
    train = _joined([data.train for data in sources], "training")
    return Data(train, _joined(tests, "test") if tests else None, notes)


def _read(path: Path, wanted: Wanted) -> Data:
    path.stat()  # a missing path is reported as missing, whatever its ending
    if path.is_dir():
        return read_folder(path, wanted)
    if path.suffix.lower() == ".npz":
        wanted.refuse_without_table(path)
        return read_archive(path)
    if path.suffix.lower() in TABLE_SUFFIXES:
        return read_table(path, wanted)
    raise ValueError(
        f"{path}: data must be a folder of class folders, a .csv, an .xlsx or an .npz file. If "
        "this is an archive, unpack it and give its folder."
    )


def _joined(parts: list[Labelled], name: str) -> Labelled:
    if len({(part.images.shape[1:], part.images.dtype) for part in parts}) == 1:
        images = np.concatenate([part.images for part in parts])
    else:
        images = np.fromiter((image for part in parts for image in part.images), object)
    labels = [part.labels for part in parts]
    if any(each.dtype.kind == "U" for each in labels):
        labels = [np.array([_text(label) for label in each.tolist()]) for each in labels]
    if all(part.groups is None for part in parts):
        return Labelled(images, np.concatenate(labels))
    given = [
        g for part in parts for g in ([None] * len(part) if part.groups is None else part.groups)
    ]
    groups = [own_group(f"{name} {at}") if g is None else _text(g) for at, g in enumerate(given)]
    return Labelled(images, np.concatenate(labels), np.array(groups))


def _text(value: object) -> str:
    return str(value if isinstance(value, str) else value_of(str(value)))

"""Folders of class subfolders, with or without `train/` and `test/`."""

from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path

import numpy as np

from ..endings import is_image_name
from ..inputs.pillow import FORMATS
from .labelled import Data, Labelled, left_out

_TRAIN_NAMES = ("train", "training")
_TEST_NAMES = ("test", "testing", "val", "valid", "validation")  # the first one present is used
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


def find_images(folder: Path) -> tuple[list[Path], list[str]]:
    """The image files at any depth in `folder`, sorted, and a note on each other kind."""
    files = list(_walk(folder, ()))
    images = [file for file in files if is_image_name(file)]
    others: dict[str, list[Path]] = {}
    for file in filterfalse(is_image_name, files):
        others.setdefault(file.suffix.lower() or "other", []).append(file)
    notes = []
    for ending, names in others.items():
        notes += left_out(f"{ending} files, since only {FORMATS} are read", names)
    if not images:
        raise ValueError(" ".join([f"{folder}: there are no images in this folder.", *notes]))
    return images, notes


def read_folder(folder: Path) -> Data:
    """Label each image with the subfolder of `folder`, `train/` or `test/` that it lies in."""
    images, notes = find_images(folder)
    places = {image: image.parts[len(folder.parts) : -1] for image in images}
    train_name, test_names = _part_names({place for place in places.values() if place})

    def part(*prefix: str) -> dict[Path, str]:
        depth = len(prefix)
        return {
            image: place[depth]
            for image, place in places.items()
            if len(place) > depth and place[:depth] == prefix
        }

    if train_name:
        root, train = folder / train_name, part(train_name)
    else:
        root, train = folder, {i: label for i, label in part().items() if label not in test_names}
    test = part(test_names[0]) if test_names else {}
    if not train:
        raise ValueError(
            f"{root}: the images are not in class folders; put them in one subfolder for each "
            "class, or list them with their labels in a CSV file."
        )
    unused = [image for image in images if image not in train and image not in test]
    where = " or ".join(f"{name}/" for name in (root.name, *test_names[:1]))
    notes += left_out(f"images in no class folder of {where}", unused)
    filled = {*train.values(), *test_names}
    empty = [entry for entry in _entries(root) if entry.is_dir() and entry.name not in filled]
    notes += left_out("folders without images", empty)
    return Data(_labelled(train), _labelled(test) if test else None, tuple(notes))


def _part_names(places: set[tuple[str, ...]]) -> tuple[str | None, list[str]]:
    """Among the top folders, the training part if there is one, and the test parts."""
    tops = {place[0].lower(): place[0] for place in sorted(places)}
    train = next((tops[name] for name in _TRAIN_NAMES if name in tops), None)
    tests = [tops[name] for name in _TEST_NAMES if name in tops]
    if train and (tests or len(tops) == 1):
        return train, tests
    # Beside car/ and bus/, train/ is a class. So is test/, unless it holds a car/ or a bus/.
    classes, inner = set(tops.values()) - set(tests), {place[:2] for place in places}
    return None, [test for test in tests if any((test, name) in inner for name in classes)]


def _labelled(labels: dict[Path, str]) -> Labelled:
    return Labelled(np.array(list(labels), object), np.array(list(labels.values())))


def _entries(folder: Path) -> list[Path]:
    return [entry for entry in sorted(folder.iterdir()) if not _is_clutter(entry)]


def _is_clutter(entry: Path) -> bool:
    if entry.name.startswith("."):
        return entry.name.startswith("._") or not is_image_name(entry)
    return entry.name.lower() in _CLUTTER


def _walk(folder: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) in ancestors:  # a symbolic link that leads back up
        return
    for entry in _entries(folder):
        if entry.is_dir():
            yield from _walk(entry, (*ancestors, real))
        else:
            yield entry

"""Folders of class subfolders, with or without `train/` and `test/`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..images import FORMATS
from .labelled import Data, Labelled, left_out

SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".gif"}

_TRAIN_NAMES = ("train", "training")
_TEST_NAMES = ("test", "testing", "val", "valid", "validation")  # the first one present is used
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


def find_images(folder: Path) -> tuple[list[Path], list[str]]:
    """The image files at any depth in `folder`, sorted, and a note about any other files."""
    files = list(_walk(folder, ()))
    images = [file for file in files if is_image_name(file)]
    others = [file for file in files if not is_image_name(file)]
    notes = left_out(f"files that are not named as one of {', '.join(FORMATS)}", others)
    if not images:
        raise ValueError(" ".join([f"{folder}: there are no images in this folder.", *notes]))
    return images, notes


def is_image_name(path: Path) -> bool:
    """Whether the name ends as an image file's does."""
    return path.suffix.lower() in SUFFIXES


def read_folder(folder: Path) -> Data:
    """Label each image with the subfolder of `folder`, `train/` or `test/` that it lies in."""
    images, notes = find_images(folder)
    places = {image: image.parts[len(folder.parts) : -1] for image in images}
    tops = {place[0].lower(): place[0] for place in places.values() if place}
    train_name = next((tops[name] for name in _TRAIN_NAMES if name in tops), None)
    test_name = next((tops[name] for name in _TEST_NAMES if name in tops), None)
    # Beside car/ and bus/, train/ is a class.
    is_split = train_name and (test_name or len(tops) == 1)

    def part(*prefix: str | None) -> dict[Path, str]:
        depth = len(prefix)
        return {
            image: place[depth]
            for image, place in places.items()
            if len(place) > depth and place[:depth] == prefix
        }

    train, test = (part(train_name), part(test_name)) if is_split else (part(), {})
    root = folder / train_name if train_name and is_split else folder
    if not train:
        raise ValueError(
            f"{root}: the images are not in class folders; put them in one subfolder for each "
            "class, or list them with their labels in a CSV file."
        )
    unused = [image for image in images if image not in train and image not in test]
    where = " or ".join(f"{name}/" for name in (train_name, test_name) if name)
    notes += left_out(f"images in no class folder{f' of {where}' if is_split else ''}", unused)
    classes = set(train.values())
    empty = [entry for entry in _entries(root) if entry.is_dir() and entry.name not in classes]
    notes += left_out("folders without images", empty)
    return Data(_labelled(train), _labelled(test) if test else None, tuple(notes))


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

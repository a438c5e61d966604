"""Finding the image files in a folder."""

from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path

from ...endings import is_image_name
from ..inputs.pillow import FORMATS
from .labelled import left_out
from .masks import find_masks

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


def find_images(folder: Path) -> tuple[list[Path], list[str]]:
    """The image files at any depth in `folder`, sorted, and a note on each other kind."""
    files = list(walk(folder))
    images, notes = images_among(folder, files)
    return images, notes + notes_on_other_files(files)


def images_among(folder: Path, files: list[Path]) -> tuple[list[Path], list[str]]:
    """The images among the files of a folder, without their masks, and a note on those."""
    images = [file for file in files if is_image_name(file)]
    if not images:
        notes = notes_on_other_files(files)
        raise ValueError(" ".join([f"{folder}: there are no images in this folder.", *notes]))
    masks = find_masks(images)
    notes = left_out("masks of other images", sorted(masks))
    return [image for image in images if image not in masks], notes


def notes_on_other_files(files: list[Path]) -> list[str]:
    """A note on each kind of file that is no image."""
    others: dict[str, list[Path]] = {}
    for file in filterfalse(is_image_name, files):
        others.setdefault(file.suffix.lower() or "other", []).append(file)
    return [
        note
        for ending, names in others.items()
        for note in left_out(f"{ending} files, since only {FORMATS} are read", names)
    ]


def walk(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files at any depth in `folder`, sorted, without what operating systems add."""
    if (real := folder.resolve()) in ancestors:  # a symbolic link that leads back up
        return
    for entry in entries(folder):
        if entry.is_dir():
            yield from walk(entry, (*ancestors, real))
        else:
            yield entry


def entries(folder: Path) -> list[Path]:
    """The files and folders in `folder`, sorted, without what operating systems add."""
    return [entry for entry in sorted(folder.iterdir()) if not _is_clutter(entry)]


def _is_clutter(entry: Path) -> bool:
    if entry.name.startswith("."):
        return entry.name.startswith("._") or not is_image_name(entry)
    return entry.name.lower() in _CLUTTER or entry.name.startswith("~$")  # Excel's lock file

"""Predicting for whatever lies under some paths, without stopping at a file that cannot be read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...text import describe_error
from ..data.listing import find_images
from ..data.npz import read_unlabelled
from .answers import Found, answers
from .model import Model


@dataclass
class Predictions:
    """The result of `predict_paths`.

    Attributes:
        names: Those of the images that could be read, in order.
        found: What was found in each of them.
        problems: A message for each path that could not be read.
        notes: A sentence about each kind of file that was not taken for an image.
    """

    names: list[str] = field(default_factory=list)
    found: list[Found] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def predict_paths(
    model: Model,
    paths: Sequence[Path],
    progress: Callable[[float], object] = lambda _: None,
    *,
    windows: bool = False,
    places: bool = False,
) -> Predictions:
    """Predict for image files, for the images at any depth in folders, and for `.npz` files."""
    result = Predictions()
    batches = _batches(paths, result)
    total = sum(len(names) for names, _ in batches)
    for names, images in batches:
        skipped: dict[int, str] = {}
        for found in answers(model, images, windows=windows, places=places, skipped=skipped):
            result.found.append(found)
            progress(len(result.found) / total)
        result.names += [name for index, name in enumerate(names) if index not in skipped]
        result.problems += [skipped[index] for index in sorted(skipped)]
    return result


def _batches(paths: Sequence[Path], result: Predictions) -> list[tuple[list[str], Any]]:
    """Names with their images, in the order given. Neighbouring files share a batch."""
    batches: list[tuple[list[str], Any]] = []
    for path in paths:
        try:
            if path.suffix.lower() == ".npz" and not path.is_dir():
                key, array = read_unlabelled(path)
                batches.append(([f"{path}:{key}[{index}]" for index in range(len(array))], array))
                continue
            files, notes = find_images(path) if path.is_dir() else ([path], [])
        except (OSError, ValueError) as error:
            result.problems.append(describe_error(error))
            continue
        result.notes += notes
        if not batches or not isinstance(batches[-1][1], list):
            batches.append(([], []))
        batches[-1][0].extend(map(str, files))
        batches[-1][1].extend(files)
    return batches

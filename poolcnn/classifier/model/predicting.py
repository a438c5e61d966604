"""Predicting for whatever lies under some paths, without stopping at a file that cannot be read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...text import describe_error
from ..data.listing import find_images
from ..data.npz import read_unlabelled
from ..inputs.forms import Source
from .answers import Answer, answers
from .model import Model


@dataclass
class Predictions:
    """The result of `predict_paths`.

    Attributes:
        names: Those of the images that could be read, in order.
        answers: One for each of them.
        sources: What each was read from.
        problems: A message for each path that could not be read.
        notes: A sentence about each kind of file that was not taken for an image.
    """

    names: list[str] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def predict_paths(
    model: Model,
    paths: Sequence[Path],
    progress: Callable[[float], object] = lambda _: None,
    *,
    windows: bool = False,
) -> Predictions:
    """Predict for image files, for the images at any depth in folders, and for `.npz` files."""
    found = Predictions()
    batches = _batches(paths, found)
    total = sum(len(names) for names, _ in batches)
    for names, images in batches:
        skipped: dict[int, str] = {}
        for answer, source in answers(model, images, windows=windows, skipped=skipped):
            found.answers.append(answer)
            found.sources.append(source)
            progress(len(found.answers) / total)
        found.names += [name for index, name in enumerate(names) if index not in skipped]
        found.problems += [skipped[index] for index in sorted(skipped)]
    return found


def _batches(paths: Sequence[Path], found: Predictions) -> list[tuple[list[str], Any]]:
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
            found.problems.append(describe_error(error))
            continue
        found.notes += notes
        if not batches or not isinstance(batches[-1][1], list):
            batches.append(([], []))
        batches[-1][0].extend(map(str, files))
        batches[-1][1].extend(files)
    return batches

"""What every source of data gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

NORMAL_NAMES = ("good", "ok", "normal")


@dataclass(frozen=True, eq=False)
class Labelled:
    """Images with their labels.

    Attributes:
        images: An array of pixels, or a one-dimensional array of paths.
        labels: One for each image.
        groups: The specimen that each image shows, if the source says so.
    """

    images: np.ndarray
    labels: np.ndarray
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, indices: np.ndarray) -> "Labelled":
        groups = None if self.groups is None else self.groups[indices]
        return Labelled(self.images[indices], self.labels[indices], groups)


@dataclass(frozen=True, eq=False)
class Data:
    """The result of `read_data`.

    Attributes:
        train: The training part, or all images if the source has no parts.
        test: The test part, if there is one.
        notes: A sentence about anything in the source that was left out.
    """

    train: Labelled
    test: Labelled | None = None
    notes: tuple[str, ...] = ()


def left_out(what: str, names: Sequence[object]) -> list[str]:
    """A note that counts what was left out and names the first few; none if there are no names."""
    return [f"Left out {what} ({len(names):,}): {some(names)}"] if names else []


def some(names: Sequence[object], most: int = 3) -> str:
    """The first few names."""
    return ", ".join(map(str, names[:most])) + (", …" if len(names) > most else "")

"""Sets of large images, each a folder with `train.csv`, `test.csv` and perhaps `masks`."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from poolcnn import read_data

# A window counts as on the defect if its centre is this close, as a share of the longer side.
NEAR = 0.05


@dataclass(frozen=True)
class Photos:
    """A set's whole training part, and the seed with which a method learns from it."""

    name: str
    checksum: str
    size: int
    seed: int
    folder: Path = field(repr=False, compare=False)

    def training(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The paths, the labels, and the specimens."""
        part = read_data(self.folder / "train.csv").train
        return part.images, part.labels, part.groups

    def test(self) -> tuple[np.ndarray, np.ndarray]:
        train, test = (read_data(self.folder / name).train for name in ("train.csv", "test.csv"))
        return test.images, np.searchsorted(np.unique(train.labels), test.labels)

    def hits(self, centres: np.ndarray, counted: np.ndarray) -> list[bool]:
        """For each counted test image with a mask, whether its (row, column) is near the marks."""
        return [
            bool(np.linalg.norm(marked - centres[index], axis=1).min() <= NEAR * max(shape))
            for marked, shape, index in self._masks()
            if counted[index]
        ]

    def hits_of_a_fixed_point(self) -> list[bool]:
        """The same for the place that would be best if it had to be one place in all images."""
        masks, steps = self._masks(), np.linspace(0, 1, 21)
        places = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 1, 2)
        near = [
            np.linalg.norm(marked - places * shape, axis=2).min(axis=1) <= NEAR * max(shape)
            for marked, shape, _ in masks
        ]
        return np.array(near)[:, np.sum(near, axis=0).argmax()].tolist() if near else []

    def _masks(self) -> list[tuple[np.ndarray, tuple[int, ...], int]]:
        """The marked pixels and the shape of each mask, and the index of its test image."""
        masks = []
        for index, path in enumerate(self.test()[0]):
            if (file := self.folder / "masks" / f"{Path(path).stem}.png").exists():
                with Image.open(file) as picture:
                    mask = np.asarray(picture.convert("L")) > 127
                if mask.any():
                    masks.append((np.argwhere(mask) + 0.5, mask.shape, index))
        return masks


def photo_sets(folder: Path, names: list[str] | None, seeds: int) -> list[Photos]:
    """Each set in the folder, or those named, with each seed. All sets precede a second seed."""
    sets = []
    for table in sorted(folder.glob("*/train.csv")):
        if names is None or table.parent.name in names:
            paths, digest = read_data(table).train.images, hashlib.sha256(table.read_bytes())
            for path in paths:
                digest.update(Path(path).read_bytes())
            sets.append((table.parent, digest.hexdigest()[:16], len(paths)))
    return [
        Photos(path.name, checksum, size, seed, path)
        for seed in range(seeds)
        for path, checksum, size in sets
    ]

"""What a classifier learns from, and what it has learned."""

from typing import Any, NamedTuple

import numpy as np

from ..data.splits import holdout_split
from ..networks.network import Network
from ..training.sample import Sample
from .link import Link

HELD_OUT = 0.2


class Task(NamedTuple):
    """Prepared images (N, H, W, C), with the index of each one's class and of its specimen."""

    images: np.ndarray
    labels: np.ndarray
    specimens: np.ndarray
    class_count: int

    @property
    def output_count(self) -> int | None:
        """Two classes need one output, as in the paper; more need one each."""
        return None if self.class_count == 2 else self.class_count

    @property
    def targets(self) -> np.ndarray:
        """Zeros and ones, shaped like the outputs."""
        return np.eye(self.output_count)[self.labels] if self.output_count else self.labels

    def sample(self) -> Sample:
        """The data as the training loop takes them."""
        return Sample.of(self.images, self.targets)

    def split_indices(
        self, rng: np.random.Generator, stratify: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the two parts of `split`."""
        seed = int(rng.integers(2**32))
        return holdout_split(self.labels, self.specimens, HELD_OUT, seed, stratify)

    def split(self, rng: np.random.Generator, stratify: bool) -> tuple["Task", "Task"]:
        """Four fifths to learn from and one held out, with each specimen on one side."""
        learning, held = (
            Task(self.images[part], self.labels[part], self.specimens[part], self.class_count)
            for part in self.split_indices(rng, stratify)
        )
        return learning, held


class Fitted(NamedTuple):
    """Networks, their link, and the table of any candidates that were compared."""

    networks: tuple[Network, ...]
    link: Link
    candidates: list[dict[str, Any]]

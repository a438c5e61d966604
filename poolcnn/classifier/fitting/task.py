"""What a classifier's networks learn from, and what they have learned."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...networks.network import Network
from ...training.sample import Sample
from ..backbones.backbone import Backbone
from ..data.frequencies import reweighted
from ..data.splits import HELD_OUT, holdout_split
from ..model.link import Link
from ..model.threshold import HeldOut
from ..views.scaling import Scaling
from .examples import Examples


@dataclass(frozen=True, eq=False)
class Task:
    """Images as the training loop takes them.

    Attributes:
        sample: The images, drawn so that the classes come with their frequencies.
        labels: The index of each image's class.
        specimens: The number of each image's specimen.
        frequencies: The share of the whole weight that each class has, in every subset too.
    """

    sample: Sample
    labels: np.ndarray
    specimens: np.ndarray
    frequencies: np.ndarray

    @classmethod
    def of(cls, examples: Examples, frequencies: np.ndarray) -> "Task":
        """Put the examples on the device."""
        images, labels, count = examples.images, examples.labels, len(frequencies)
        stored_labels = np.zeros(len(images.stored), int)
        stored_labels[images.rows] = labels
        targets = stored_labels if count == 2 else np.eye(count, dtype=np.float32)[stored_labels]
        scale, offset = images.scaling()
        sample = Sample.of(images.stored, targets, scale=scale, offset=offset)[images.rows]
        weights = reweighted(labels, frequencies, examples.weights)
        # Where all images count alike, an epoch is a plain shuffle.
        is_even = np.allclose(weights / weights[0], 1)
        sample = replace(sample, weights=None if is_even else weights)
        return cls(sample, labels, examples.specimens, frequencies)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, indices: np.ndarray) -> "Task":
        sample, labels = self.sample[indices], self.labels[indices]
        if sample.weights is not None:
            sample = replace(sample, weights=reweighted(labels, self.frequencies, sample.weights))
        return Task(sample, labels, self.specimens[indices], self.frequencies)

    @property
    def weights(self) -> np.ndarray:
        """How much each image counts."""
        return np.ones(len(self)) if self.sample.weights is None else self.sample.weights

    @property
    def output_count(self) -> int | None:
        """Two classes need one output, as in the paper; more need one each."""
        return None if len(self.frequencies) == 2 else len(self.frequencies)

    def places_of(self, part: "Task") -> np.ndarray:
        """The index of each of a subset's images among these."""
        order = np.argsort(self.sample.rows)
        return order[np.searchsorted(self.sample.rows, part.sample.rows, sorter=order)]

    def split(self, rng: np.random.Generator, stratify: bool) -> tuple["Task", "Task"]:
        """Four fifths to learn from and one held out, with each specimen on one side."""
        seed = int(rng.integers(2**32))
        learning, held = holdout_split(self.labels, self.specimens, HELD_OUT, seed, stratify)
        return self[learning], self[held]


class Fitted(NamedTuple):
    """Those fields of a `Model` that training decides."""

    networks: tuple[Network, ...]
    link: Link
    candidates: list[dict[str, Any]]
    moves: tuple[str, ...] = ()
    held_out: HeldOut | None = None
    scaling: Scaling | None = None
    backbone: Backbone | None = None
    background: int | None = None

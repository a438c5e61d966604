"""A fitted classifier as plain data. It imports none of what only training needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np

from ...networks.network import Network
from ...threads import in_threads
from ..backbones.backbone import Backbone
from ..data.fingerprints import Fingerprints
from ..inputs.forms import Source
from ..inputs.preprocessing import Chunk, Preprocessing
from ..inputs.reading import PIECE_VALUES
from ..views.scaling import Scaling
from ..views.scanning import PATCHES, scan
from .familiarity import Familiarity
from .link import Link, probabilities
from .threshold import HeldOut, Threshold

if TYPE_CHECKING:
    from ..estimator import PoolCNNClassifier

CLEAR_MAJORITY = 0.6
MOST_THREADS = 8  # each holds a decoded image


@dataclass(frozen=True, eq=False)
class Model:
    """All that a fit has learned. The estimator shows each field with a trailing underscore.

    Attributes:
        networks: The networks, whose outputs are averaged.
        classes: The labels, sorted.
        preprocessing: How images are read, and brought into a common frame.
        link: What turns the networks' mean output into decisions.
        candidates: One row for each architecture, or way to read the images, that was compared.
        class_frequencies: The share of each class that the probabilities assume, if it is known.
        fingerprints: Those of the training images, by which `evaluate` knows them again.
        class_counts: The number of training images in each class, if it is known.
        moves: How training varied the images.
        held_out: Predictions for training images by networks that had not seen them.
        scaling: If set, the networks read images at this scale, and not in the frame.
        backbone: If set, they read its features of those images.
        background: The index of a class that they do not look for, since it is the others' absence.
        familiarity: What the training images were like.
        threshold: If set, it decides the labels in place of the greatest probability.
    """

    networks: tuple[Network, ...]
    classes: np.ndarray
    preprocessing: Preprocessing
    link: Link
    candidates: list[dict[str, Any]] = field(default_factory=list)
    class_frequencies: np.ndarray | None = None
    fingerprints: Fingerprints = field(default_factory=Fingerprints)
    class_counts: np.ndarray | None = None
    moves: tuple[str, ...] = ()
    held_out: HeldOut | None = None
    scaling: Scaling | None = None
    backbone: Backbone | None = None
    background: int | None = None
    familiarity: Familiarity | None = None
    threshold: Threshold | None = None

    @property
    def normal(self) -> int | None:
        """The index of the class that raises no alarm, if one class stands out as such."""
        if self.threshold:
            return self.threshold.normal
        counts = self.class_counts
        if counts is not None and counts.max() >= CLEAR_MAJORITY * counts.sum():
            return int(counts.argmax())
        return self.background

    def decision_function(self, X: Any) -> np.ndarray:
        """(N,) for two classes, positive for the second; otherwise (N, classes)."""
        return np.concatenate([self.decide(chunk) for chunk in read(self.preprocessing, X)])

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, (N, classes)."""
        return probabilities(self.decision_function(X))

    def labels(self, shares: np.ndarray) -> np.ndarray:
        """The index of each image's class, from its probabilities."""
        return self.threshold.labels(shares) if self.threshold else shares.argmax(axis=1)

    def prepare(self, X: Any) -> np.ndarray | list[np.ndarray]:
        """The images as the networks take them: (N, H, W, C), or a list if their sizes differ."""
        chunks, scaling = read(self.preprocessing, X), self.scaling
        if not scaling:
            return np.concatenate([self.preprocessing.standardized(each.pixels) for each in chunks])
        images = [self._scaled(source, scaling) for chunk in chunks for source in chunk.sources]
        return np.stack(images) if len({image.shape for image in images}) == 1 else images

    def decide(self, chunk: Chunk) -> np.ndarray:
        """The decisions for one of the chunks that `read` yields."""
        if self.scaling:
            return self.decide_from(self.window_scores(chunk))
        images = self.preprocessing.standardized(chunk.pixels)
        return self.link.decisions(mean_output(self.networks, images))

    def decide_from(self, scores: list[list[np.ndarray]]) -> np.ndarray:
        """The decisions that follow from `window_scores`."""
        reduce: Any = np.mean if self.networks[0].reduction == "mean" else np.max
        each_image = [[reduce(own, axis=(0, 1)) for own in each] for each in scores]
        outputs = np.array(each_image, np.float64).mean(axis=1)
        return self.link.decisions(outputs[:, 0] if len(self.classes) == 2 else outputs)

    def window_scores(self, chunk: Chunk) -> list[list[np.ndarray]]:
        """For each image and each network, the score of every window: (rows, columns, outputs)."""
        if scaling := self.scaling:
            grid = PATCHES if self.backbone else scaling.grid

            def scores_of(source: Source) -> list[np.ndarray]:
                image = self._scaled(source, scaling)
                return [scan(net, image, grid) for net in self.networks]

            return map_images(scores_of, chunk.sources)
        images, maps = self.preprocessing.standardized(chunk.pixels), []
        for net in self.networks:
            rows, columns = net.bounds_for(self.preprocessing.image_shape)
            scores = np.asarray(net.score_map(images))[:, :rows, :columns]
            maps.append(scores.reshape(*scores.shape[:3], -1))
        return [list(each) for each in zip(*maps, strict=True)]

    def _scaled(self, source: Source, scaling: Scaling) -> np.ndarray:
        image = self.preprocessing.scaled(source, scaling)
        return self.backbone.features(image) if self.backbone else image


def read(
    preprocessing: Preprocessing, X: Any, skipped: dict[int, str] | None = None
) -> Iterator[Chunk]:
    """Yield the images of `X` in their frame, a few megabytes at a time."""
    fitting = PIECE_VALUES // (prod(preprocessing.image_shape) * preprocessing.channels)
    size = 2 ** max(fitting.bit_length() - 1, 0)  # a power of two fills the networks' tiles
    return preprocessing.chunks(X, size, skipped)


def map_images(function: Callable[[Any], Any], images: Sequence[Any]) -> list[Any]:
    """Work on several large images at once, each on one core."""
    from threadpoolctl import threadpool_limits  # small images should not pay for its import

    # BLAS's own threads spin after each resizing, which took a fifth of the time.
    with threadpool_limits(1, "blas"):
        return in_threads(function, images, min(joblib.cpu_count(), MOST_THREADS))


def mean_output(networks: tuple[Network, ...], images: np.ndarray) -> np.ndarray:
    """The average of the networks' outputs on prepared images."""
    return np.array([net(images) for net in networks], np.float64).mean(axis=0)


def model_of(classifier: "PoolCNNClassifier | Model") -> Model:
    """The model that a fitted classifier holds, or the model itself."""
    return classifier if isinstance(classifier, Model) else classifier.model_

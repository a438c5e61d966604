"""A fitted classifier as plain data. It imports none of what only training needs."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.fingerprints import Fingerprints
from ..inputs.preprocessing import Preprocessing
from ..inputs.reading import PIECE_VALUES
from ..networks.network import Network
from .link import Link, probabilities

if TYPE_CHECKING:
    from .estimator import PoolCNNClassifier


@dataclass(frozen=True, eq=False)
class Model:
    """All that a fit has learned. The estimator shows each field with a trailing underscore.

    Attributes:
        networks: The networks, whose outputs are averaged.
        classes: The labels, sorted.
        preprocessing: How images are prepared for the networks.
        link: What turns their mean output into decisions.
        candidates: One row for each architecture that a selection compared.
        class_frequencies: The share of each class that the probabilities assume, if it is known.
        fingerprints: Those of the training images, by which `evaluate` knows them again.
    """

    networks: tuple[Network, ...]
    classes: np.ndarray
    preprocessing: Preprocessing
    link: Link
    candidates: list[dict[str, Any]] = field(default_factory=list)
    class_frequencies: np.ndarray | None = None
    fingerprints: Fingerprints = field(default_factory=Fingerprints)

    def decision_function(self, X: Any) -> np.ndarray:
        """(N,) for two classes, positive for the second; otherwise (N, classes)."""
        return np.concatenate([self.decide(pixels) for pixels in read(self.preprocessing, X)])

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, (N, classes)."""
        return probabilities(self.decision_function(X))

    def prepare(self, X: Any) -> np.ndarray:
        """The images as the networks take them: float32, (N, H, W, C)."""
        chunks = read(self.preprocessing, X)
        return np.concatenate([self.preprocessing.standardized(pixels) for pixels in chunks])

    def decide(self, pixels: np.ndarray) -> np.ndarray:
        """The decisions for one of the chunks that `read` yields."""
        return self.link.decisions(
            mean_output(self.networks, self.preprocessing.standardized(pixels))
        )


def read(
    preprocessing: Preprocessing, X: Any, skipped: dict[int, str] | None = None
) -> Iterator[np.ndarray]:
    """Yield the images of `X` at the working size, not standardised, a few megabytes at a time."""
    fitting = PIECE_VALUES // (prod(preprocessing.image_shape) * preprocessing.channels)
    size = 2 ** max(fitting.bit_length() - 1, 0)  # a power of two fills the networks' tiles
    return replace(preprocessing, standardize=False).chunks(X, size, skipped)


def mean_output(networks: tuple[Network, ...], images: np.ndarray) -> np.ndarray:
    """The average of the networks' outputs on prepared images."""
    return np.array([net(images) for net in networks], np.float64).mean(axis=0)


def model_of(classifier: "PoolCNNClassifier | Model") -> Model:
    """The model that a fitted classifier holds, or the model itself."""
    return classifier if isinstance(classifier, Model) else classifier.model_

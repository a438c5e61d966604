"""Typical patches of normal images, and how far another patch lies from the nearest of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from ...onnx_graph import Graph


@dataclass(frozen=True, eq=False)
class Prototypes:
    """Centres of the features of normal patches, in a space where their scatter is round.

    Attributes:
        whitening: (channels, channels). It maps a patch's first channels into that space, so a
            distance there is a Mahalanobis distance.
        centres: (prototypes, channels).
    """

    whitening: np.ndarray
    centres: np.ndarray

    def distances(self, features: np.ndarray) -> np.ndarray:
        """From (h, w, k) to each patch's distance from the nearest centre, (h, w, 1)."""
        channels = len(self.whitening)
        points = features[..., :channels].reshape(-1, channels).astype(np.float32) @ self.whitening
        nearest = (points @ (-2 * self.centres.T) + self._lengths()[None]).min(axis=1)
        squares = np.square(points).sum(axis=1) + nearest
        return np.sqrt(squares.clip(0)).reshape(*features.shape[:2], 1)

    def nodes(self, graph: "Graph", features: str) -> str:
        """`distances` in ONNX, for (N, k, h, w)."""
        first = graph("Slice", features, [0], [len(self.whitening)], [1])
        points = graph("Conv", first, self.whitening.T[:, :, None, None])
        each = graph("Conv", points, -2 * self.centres[:, :, None, None], self._lengths())
        lengths = graph("ReduceSum", graph("Mul", points, points), [1])
        return graph("Sqrt", graph("Relu", graph("Add", lengths, graph("ReduceMin", each, [1]))))

    def _lengths(self) -> np.ndarray:
        return np.square(self.centres).sum(axis=1)

"""Tells an image that is unlike any in training, such as a black frame from a dead camera.

A network gives such an image some class, often with confidence. So the image is judged without the
network: by a few numbers for its brightness, colour and detail, and by how far those lie from the
training images' numbers, in units of their spread (the Mahalanobis distance).
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...checks import Shape
from ..inputs.preprocessing import Loaded

if TYPE_CHECKING:
    from ...onnx_graph import Graph

OCTAVES = 4
TRAIT_COUNT = 6 + 2 * OCTAVES
# Detail below a grey level counts as none, and so does a spread below these shares of a trait.
FAINTEST, LEAST_SPREAD = 1 / 255, 0.05
# An image is unlike the others at this multiple of the distance that 99% of them stay within.
TOLERANCE = 1.5
# Below the fewest images, a tenth of the new ones or more may be flagged for nothing.
FEWEST_IMAGES, ENOUGH_IMAGES, MOST_IMAGES = 5, 20, 2000


@dataclass(frozen=True, eq=False)
class OutlierCheck:
    """The traits of the usual images: `(traits - centre) @ whitening` is at most 1 long."""

    centre: np.ndarray
    whitening: np.ndarray

    @classmethod
    def of(cls, images: Loaded) -> "OutlierCheck | None":
        """Learn from the training images. Very few show no spread to go by."""
        if len(images) < FEWEST_IMAGES:
            return None
        some = images[:: -(-len(images) // MOST_IMAGES)]
        known = np.concatenate([traits(pixels) for pixels in some.pieces()])
        # The second pass leaves out any black frames that the training images held themselves.
        first = cls._around(known)
        return cls._around(known[~first.unlike(known)], for_new_images=True)

    def unlike(self, found: np.ndarray) -> np.ndarray:
        """For each row of traits, whether it is beyond those of the usual images."""
        return np.linalg.norm((found - self.centre) @ self.whitening, axis=1) > 1

    def nodes(self, graph: "Graph", pixels: str, shape: Shape) -> str:
        """`unlike` of the `traits` in ONNX, for frames (N, C, H, W) of this shape."""
        centred = graph("Sub", _trait_nodes(graph, pixels, shape), self.centre)
        whitened = graph("MatMul", centred, self.whitening)
        squares = graph("ReduceSum", graph("Mul", whitened, whitened), [1], keepdims=0)
        return graph("Greater", squares, 1.0)

    @classmethod
    def _around(cls, known: np.ndarray, for_new_images: bool = False) -> "OutlierCheck":
        centre = known.mean(axis=0)
        spread = np.cov(known.T) + LEAST_SPREAD**2 * np.eye(TRAIT_COUNT)
        whitening = np.linalg.cholesky(np.linalg.inv(spread))
        distances = np.linalg.norm((known - centre) @ whitening, axis=1)
        if for_new_images:  # each one's distance if it had been left out (Sherman and Morrison)
            distances /= np.sqrt(1 - len(known) * (distances / (len(known) - 1)) ** 2)
        reach = max(np.quantile(distances, 0.99, method="lower"), 1)
        if for_new_images:  # a few images show only a part of the usual variety
            reach *= np.sqrt(max(ENOUGH_IMAGES / len(known), 1))
        return cls(centre, whitening / (TOLERANCE * reach))


def traits(pixels: np.ndarray) -> np.ndarray:
    """(N, TRAIT_COUNT) for images (N, H, W, C) with white at 1."""
    grey = pixels.mean(axis=3)
    rows = grey.reshape(len(grey), -1)
    tints = pixels.mean(axis=(1, 2)) - rows.mean(axis=1, keepdims=True)
    levels = [rows.mean(axis=1), tints[:, 0], tints[:, -1]]
    sizes = [rows.std(axis=1), np.ptp(rows, axis=1), _mean_size(pixels - grey[..., None])]
    for step in 2 ** np.arange(OCTAVES):
        sizes.append(_mean_size(grey[:, step:] - grey[:, :-step]))
        sizes.append(_mean_size(grey[:, :, step:] - grey[:, :, :-step]))
    return np.stack([*levels, *np.log(np.add(sizes, FAINTEST))], axis=1).astype(np.float64)


def _trait_nodes(graph: "Graph", pixels: str, shape: Shape) -> str:
    def over_all(x: str, operator: str = "ReduceMean") -> str:
        return graph(operator, x, [1, 2, 3])

    def mean_gap(first: str, second: str) -> str:
        return over_all(graph("Abs", graph("Sub", first, second)))

    grey = graph("ReduceMean", pixels, [1])
    mean, colours = over_all(grey), graph("ReduceMean", pixels, [2, 3])
    ends = graph("Slice", colours, [0], [1], [1]), graph("Slice", colours, [-1], [2**31], [1])
    centred = graph("Sub", grey, mean)
    sizes = [
        graph("Sqrt", over_all(graph("Mul", centred, centred))),
        graph("Sub", over_all(grey, "ReduceMax"), over_all(grey, "ReduceMin")),
        mean_gap(pixels, grey),
    ]
    for step in 2 ** np.arange(OCTAVES):
        for axis, side in enumerate(shape, start=2):
            spans = ([step], [side]), ([0], [side - step])
            parts = [graph("Slice", grey, *span, [axis]) for span in spans] if step < side else []
            sizes.append(mean_gap(*parts or (grey, grey)))
    logs = graph("Log", graph("Add", graph("Concat", *sizes, axis=1), FAINTEST))
    tints = [graph("Sub", end, mean) for end in ends]
    return graph("Flatten", graph("Concat", mean, *tints, logs, axis=1))


def _mean_size(values: np.ndarray) -> np.ndarray:
    return np.abs(values).reshape(len(values), -1).sum(axis=1) / max(values[0].size, 1)

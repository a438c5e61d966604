"""What every kind of view provides, and the pieces that the kinds share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from ...checks import Shape
from ...networks.network import Network
from ..inputs.preprocessing import VARIANCE_FLOOR, Chunk, Preprocessing

if TYPE_CHECKING:  # it needs the onnx package
    from ...onnx_graph import Graph


class Placement(NamedTuple):
    """Where an image lies in its view. Each field is a pair of whole numbers, or a graph's node.

    Attributes:
        content: The height and width to which the image was resized.
        corner: The rows above it and the columns to its left.
    """

    content: Any
    corner: Any


class View(Protocol):
    """How an image becomes the array that a network scans."""

    def working_shape(self, shape: Shape) -> Shape | None:
        """The size to which an image of this size is brought; None if its frame is enough."""

    def prepare(self, preprocessing: Preprocessing, chunk: Chunk) -> Sequence[np.ndarray]:
        """An array (H, W, C) for each image."""

    def scores(self, networks: Sequence[Network], images: Any) -> list[list[np.ndarray]]:
        """For each prepared image and each network, the windows' (rows, columns, outputs)."""

    def outputs(self, networks: Sequence[Network], images: Any) -> np.ndarray:
        """The mean of the networks' outputs for each prepared image: (N,) or (N, classes)."""

    def windows(self, net: Network) -> tuple[int, int]:
        """The side and the stride of a network's windows, in pixels of the resized image."""

    def placement(self, preprocessing: Preprocessing, shape: Shape) -> Placement:
        """The way back to the pixels of an image of this size."""

    def nodes(
        self, graph: "Graph", x: str, preprocessing: Preprocessing, networks: Sequence[Network]
    ) -> tuple[list[str], Placement]:
        """`prepare`, `scores` and `placement` in ONNX, for (N, C, H, W) with white at 1."""

    def check(self, preprocessing: Preprocessing, networks: Sequence[Network]) -> Shape:
        """Raise unless these networks can read this view. Return the most that they will scan."""

    def record(self) -> dict[str, Any]:
        """What a model file says of this view."""

    def describe(self, preprocessing: Preprocessing, net: Network) -> str:
        """How this network reads an image, in words."""


def reduced(networks: Sequence[Network], scores: list[list[np.ndarray]]) -> np.ndarray:
    """`View.outputs`, from `View.scores`."""
    reduce: Any = np.mean if networks[0].reduction == "mean" else np.max
    outputs = np.array([[reduce(own, axis=(0, 1)) for own in each] for each in scores], np.float64)
    return outputs.mean(axis=1).reshape(len(scores), *networks[0].output_weights.shape[1:])


def size_node(graph: "Graph", x: str) -> str:
    """The height and width of images (N, C, H, W) in a graph."""
    return graph("Gather", graph("Shape", x), [2, 3])


def standardized_node(graph: "Graph", x: str) -> str:
    """Each image with mean 0 and variance 1."""
    x = graph("Sub", x, graph("ReduceMean", x, [1, 2, 3]))
    variance = graph("ReduceMean", graph("Mul", x, x), [1, 2, 3])
    return graph("Div", x, graph("Sqrt", graph("Add", variance, VARIANCE_FLOOR)))

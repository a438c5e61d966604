"""Tells an image that is out of focus, in which a fine defect would go unseen."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..inputs.preprocessing import Chunk, Preprocessing
from ..views.scaled import Scaled
from ..views.scanning import Grid

if TYPE_CHECKING:
    from ...onnx_graph import Graph

# Sharpness is the detail among blocks of the first side over that among blocks of the second.
# Single pixels would not do, since a camera's noise stays when its focus goes.
BLOCKS = 2, 8
GRID = Grid(3 * BLOCKS[1], BLOCKS[1])  # whole blocks, each with its neighbours
_LAPLACIAN = np.array([[0, -1, 0], [-1, 4, -1], [0, -1, 0]], float)
_NO_DETAIL = 1e-4


@dataclass(frozen=True)
class FocusCheck:
    """An image is out of focus if its sharpness in `view` is below `least`."""

    view: Scaled
    least: float

    def sharpness(self, preprocessing: Preprocessing, chunk: Chunk) -> np.ndarray:
        """A logarithm for each image of a chunk. It depends neither on light nor on contrast."""
        images = self.view.prepare(preprocessing, chunk)
        return np.log([_detail(image, BLOCKS[0]) / _detail(image, BLOCKS[1]) for image in images])

    def nodes(self, graph: "Graph", x: str) -> str:
        """Whether each image (N, C, H, W) is out of focus, in ONNX."""
        grey, details = graph("ReduceMean", self.view.image_nodes(graph, x)[0], [1]), []
        for side in BLOCKS:
            blocks = graph("AveragePool", grey, kernel_shape=[side] * 2, strides=[side] * 2)
            bends = graph("Abs", graph("Conv", blocks, _LAPLACIAN[None, None]))
            details.append(
                graph("Add", graph("ReduceMean", bends, [1, 2, 3], keepdims=0), _NO_DETAIL)
            )
        return graph("Less", graph("Log", graph("Div", *details)), self.least)


def _detail(image: np.ndarray, side: int) -> float:
    height, width, channels = image.shape
    rows = image.reshape(-1, side, width * channels).sum(axis=1)
    # NumPy's own mean along a short last axis is many times slower than this product.
    weights = np.full(side * channels, 1 / (side**2 * channels), np.float32)
    blocks = (rows.reshape(-1, len(weights)) @ weights).reshape(height // side, -1)
    around = blocks[2:, 1:-1] + blocks[:-2, 1:-1] + blocks[1:-1, 2:] + blocks[1:-1, :-2]
    return float(np.abs(4 * blocks[1:-1, 1:-1] - around).mean()) + _NO_DETAIL

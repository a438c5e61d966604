"""A network as ONNX nodes."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ..checks import Shape
from ..layers.head import head_to_onnx
from ..layers.output import REDUCTIONS
from .forward import map_shapes
from .network import Network

if TYPE_CHECKING:  # it needs the onnx package
    from ..onnx_graph import Graph

_ROWS_COLUMNS = [2, 3]
_LONGEST_SIDE = 2**16  # of a network's last map


def any_size(net: Network) -> Shape:
    """An image size whose graph is right for all smaller ones.

    On a side that is one more than a multiple of all strides, every pooling layer gets the most
    padding that it can need. On other sides the excess is too short for a further window.
    """
    side = _LONGEST_SIDE * math.prod(layer.stride for layer in net.layers) + 1
    return side, side


def network_scores(
    graph: "Graph", x: str, net: Network, image_shape: Shape, bounds: str | None = None
) -> str:
    """The scores within the network's bounds, or within these: (N, outputs, rows, columns)."""
    shapes = map_shapes(net.layers, image_shape)
    for layer, shape in zip(net.layers, shapes, strict=False):
        x = layer.to_onnx(graph, x, shape)
    x = graph("Slice", x, [0, 0], bounds or net.bounds or shapes[-1], _ROWS_COLUMNS)
    weights = np.reshape(net.output_weights, (len(net.output_weights), -1)).T[:, :, None, None]
    return graph("Conv", x, weights)


def network_outputs(graph: "Graph", scores: str, net: Network) -> str:
    """The network's outputs as (N, outputs), from its scores."""
    reduced = graph(REDUCTIONS[net.reduction].onnx_operator, scores, _ROWS_COLUMNS, keepdims=0)
    return head_to_onnx(net.head, graph, reduced)

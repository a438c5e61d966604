"""A network as ONNX nodes."""

import numpy as np

from ..checks import Shape
from ..layers.output import REDUCTIONS
from ..networks.forward import map_shapes
from ..networks.network import Network
from .onnx_graph import Graph

_ROWS_COLUMNS = [2, 3]


def network_outputs(graph: Graph, x: str, net: Network, image_shape: Shape) -> str:
    """The network's outputs as (N, outputs)."""
    shapes = map_shapes(net.layers, image_shape)
    for layer, shape in zip(net.layers, shapes, strict=False):
        x = layer.to_onnx(graph, x, shape)
    x = graph("Slice", x, [0, 0], net.bounds or shapes[-1], _ROWS_COLUMNS)
    weights = np.reshape(net.output_weights, (len(net.output_weights), -1)).T[:, :, None, None]
    operator = REDUCTIONS[net.reduction].onnx_operator
    return graph(operator, graph("Conv", x, weights), _ROWS_COLUMNS, keepdims=0)

"""A network as ONNX nodes."""

import numpy as np

from ..checks import Shape
from ..networks.forward import map_shapes
from ..networks.network import Network
from ..networks.parts import Conv, MaxPool
from .onnx_graph import Graph

_ROWS_COLUMNS = [2, 3]


def network_outputs(graph: Graph, x: str, net: Network, image_shape: Shape) -> str:
    """The network's outputs as (N, outputs)."""
    shapes = map_shapes(net.layers, image_shape)
    for layer, shape in zip(net.layers, shapes, strict=False):
        if isinstance(layer, Conv):
            kernel, reach = np.transpose(layer.kernel, (3, 2, 0, 1)), layer.filter_size - 1
            pads, dilations = [0, 0, reach, reach], [layer.dilation] * 2
            x = graph("Relu", graph("Conv", x, kernel, layer.bias, pads=pads, dilations=dilations))
        elif isinstance(layer, MaxPool):
            pads, window = [0, 0, *(-side % layer.size for side in shape)], [layer.size] * 2
            x = graph("MaxPool", x, kernel_shape=window, strides=window, pads=pads)
        else:
            x = graph("Slice", x, [0, 0], shape, _ROWS_COLUMNS, [layer.size] * 2)
    x = graph("Slice", x, [0, 0], net.bounds or shapes[-1], _ROWS_COLUMNS)
    weights = np.reshape(net.output_weights, (len(net.output_weights), -1)).T[:, :, None, None]
    return graph("ReduceMax", graph("Conv", x, weights), _ROWS_COLUMNS, keepdims=0)

"""Proving that a tensor has no negative entry, which saves a third of Lemma 1's ReLUs."""

import numpy as np
from onnx import NodeProto, TensorProto

from .graph import Graph
from .nodes import attribute, operator

_NEVER_NEGATIVE = {"Abs", "Exp", "HardSigmoid", "Relu", "Sigmoid", "Softmax", "Softplus", "Sqrt"}
_LIKE_FIRST_INPUT = {
    *("AveragePool", "DepthToSpace", "Dropout", "Expand", "Flatten", "Gather", "GlobalAveragePool"),
    *("GlobalMaxPool", "Identity", "LeakyRelu", "MaxPool", "ReduceMax", "ReduceMean", "Reshape"),
    *("Slice", "SpaceToDepth", "Split", "Squeeze", "Tanh", "Tile", "Transpose", "Unsqueeze"),
}
_LIKE_ALL_INPUTS = {"Add", "Concat", "Div", "Mean", "Min", "Mul", "Sum"}
_UNSIGNED = {TensorProto.BOOL, TensorProto.UINT8, TensorProto.UINT16}
FLOATS = {TensorProto.BFLOAT16, TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE}


def non_negative_tensors(graph: Graph) -> set[str]:
    """Tensors of the graph, and of those around it, that no input can make negative."""
    proven = non_negative_tensors(graph.outer) if graph.outer else set()
    proven -= {value.name for value in graph.proto.input}
    proven |= {v.name for v in graph.proto.input if graph.type(v.name).element in _UNSIGNED}
    for node in graph.nodes:
        if node.output and _is_non_negative(graph, node, proven):
            proven.update(node.output)
    return proven


def _is_non_negative(graph: Graph, node: NodeProto, proven: set[str]) -> bool:
    element = graph.type(node.output[0]).element
    if element not in FLOATS:  # signed whole numbers can wrap around
        return element in _UNSIGNED

    def known(name: str) -> bool:
        return name in proven or _at_least_zero(graph.constant(name))

    match operator(node):
        case op if op in _NEVER_NEGATIVE:
            return True
        case op if op in _LIKE_FIRST_INPUT or op == "Cast":
            return node.input[0] in proven
        case op if op in _LIKE_ALL_INPUTS:
            return not proven.isdisjoint(node.input) and all(map(known, node.input))
        case "Max":
            return any(map(known, node.input))
        case "Clip":
            raised = node.input[0] in proven or _at_least_zero(graph.argument(node, "min", 1))
            return raised and _at_least_zero(graph.argument(node, "max", 2, 0))
        case "Pad":
            return node.input[0] in proven and _at_least_zero(graph.argument(node, "value", 2, 0))
        case "LRN":
            divisor = attribute(node, "bias", 1), attribute(node, "alpha", 0)
            return node.input[0] in proven and min(divisor) >= 0
    return False


def _at_least_zero(value: np.ndarray | None) -> bool:
    return value is not None and bool(np.all(value >= 0))

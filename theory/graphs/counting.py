"""The sizes of a graph that matter to a verifier."""

from dataclasses import dataclass
from math import prod

from onnx import TensorProto

from .graph import Graph
from .nodes import GLOBAL_MAXIMA, find_all, operator
from .signs import FLOATS

_LAYERS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}


@dataclass(frozen=True)
class Sizes:
    """How large a model is. Each node of a subgraph counts once, however often it runs.

    Attributes:
        max_pools: MaxPool, GlobalMaxPool and ReduceMax nodes.
        layers: Conv, ConvTranspose, Gemm and MatMul nodes.
        relu_layers: Relu nodes.
        relus: The entries of their results, or None if a shape cannot be inferred.
        weights: Stored floating-point numbers.
    """

    max_pools: int
    layers: int
    relu_layers: int
    relus: int | None
    weights: int


def count(main: Graph) -> Sizes:
    """The sizes of a graph whose inputs have fixed shapes."""
    nodes = [(graph, node) for graph in main.inside_out() for node in graph.nodes]
    operators = [operator(node) for _, node in nodes]
    shapes = [graph.shape(node.output[0]) for graph, node in nodes if operator(node) == "Relu"]
    relus = [0 if shape is None else prod(size or 0 for size in shape) for shape in shapes]
    tensors = find_all(main.model, TensorProto)
    return Sizes(
        max_pools=sum(op in ("MaxPool", *GLOBAL_MAXIMA) for op in operators),
        layers=sum(op in _LAYERS for op in operators),
        relu_layers=len(relus),
        relus=sum(relus) if all(relus) else None,
        weights=sum(prod(tensor.dims) for tensor in tensors if tensor.data_type in FLOATS),
    )

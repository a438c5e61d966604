"""The types and shapes of a model's tensors, by ONNX's shape inference."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, shape_inference
from onnx.checker import ValidationError

from .constants import settle_arithmetic
from .nodes import attribute, changed, find_all, operator
from .windows import POOLINGS, pads, pads_to_same_size, rounded_up, stated_windows

Shape = tuple[int | None, ...]  # None is a symbolic or unknown size
InputShapes = Mapping[str, Sequence[int]]

_LONGEST_SHAPE = 1024  # a tensor with more entries holds weights, which inference does not read


class TensorType(NamedTuple):
    """A tensor's element type, as ONNX numbers them, and its shape. 0 and None are unknown."""

    element: int = 0
    shape: Shape | None = None


def tensor_type(value: ValueInfoProto) -> TensorType:
    """The type that a graph states for a value."""
    tensor = value.type.tensor_type
    shape = tuple(dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim)
    return TensorType(tensor.elem_type, shape if tensor.HasField("shape") else None)


def tensor_types(graph: GraphProto) -> dict[str, TensorType]:
    """The types that a graph states, by name."""
    types = {t.name: TensorType(t.data_type, tuple(t.dims)) for t in graph.initializer}
    for value in (*graph.output, *graph.value_info, *graph.input):
        if types.get(value.name, TensorType()).shape is None:
            types[value.name] = tensor_type(value)
    return types


def inferred(
    model: ModelProto, input_shapes: InputShapes | None = None, *, keep_stated: bool = False
) -> GraphProto:
    """A copy of the model's graph, without weights, that states every type that can be inferred.

    It has the same nodes in the same order, but those that compute fixed sizes have become
    constants. Shapes follow from the inputs alone unless `keep_stated`, because files whose inputs
    were made symbolic afterwards often still state the old sizes inside.
    """
    outline = ModelProto()
    outline.CopyFrom(model)
    for tensor in find_all(outline, TensorProto):
        if prod(tensor.dims) > _LONGEST_SHAPE and tensor.data_type != TensorProto.INT64:
            tensor.ClearField("raw_data")
    for node in find_all(outline, NodeProto):
        if operator(node) in POOLINGS and attribute(node, "ceil_mode"):
            node.CopyFrom(_without_ceil_mode(node))
    if not keep_stated:
        for graph in find_all(outline, GraphProto):
            del graph.value_info[:]
            for value in graph.output:
                if value.type.HasField("tensor_type"):
                    value.type.tensor_type.ClearField("shape")
    for value in outline.graph.input:
        sizes = (input_shapes or {}).get(value.name, ())
        for index, dim in enumerate(tensor_type(value).shape or ()):
            if sizes:
                value.type.tensor_type.shape.dim[index].dim_value = sizes[index]
            elif dim is None:  # some exporters write −1, which inference would compute with
                value.type.tensor_type.shape.dim[index].ClearField("dim_value")
    try:
        while True:  # a padding may follow from a size, and the next size from that padding
            typed = shape_inference.infer_shapes(outline, data_prop=True).graph
            shapes = {name: shape for name, (_, shape) in tensor_types(typed).items()}
            if not settle_arithmetic(outline, shapes):
                return typed
    except (shape_inference.InferenceError, ValidationError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise ValueError(f"this is not a valid ONNX model: {cause}") from None


def check_maps_exist(model: ModelProto) -> None:
    """Refuse a model in which a map shrinks below nothing, since onnxruntime can crash on it."""
    graph = inferred(model)
    for value in (*graph.value_info, *graph.output):
        if any(dim.dim_value < 0 for dim in value.type.tensor_type.shape.dim):
            raise ValueError(
                f"this is not a valid ONNX model: the tensor {value.name!r} has a negative size, "
                "so the input is too small for the filters"
            )


def _without_ceil_mode(node: NodeProto) -> NodeProto:
    # Before opset 22, inference counts a last window that starts in the padding. Runtimes drop it.
    if pads_to_same_size(node):
        return changed(node, list(node.input), ceil_mode=None)
    windows = list(map(rounded_up, stated_windows(node, attribute(node, "kernel_shape", ()))))
    return changed(node, list(node.input), ceil_mode=None, auto_pad=None, pads=pads(windows))

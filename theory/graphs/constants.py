"""Working out the values that exporters compute inside a graph, such as paddings from sizes."""

from collections.abc import Mapping
from math import prod

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from .nodes import attribute, operator, opset

# These give no more entries than they read, so they are safe to run on weights.
REARRANGING = {"Cast", "Concat", "Constant", "Identity", "Reshape", "Slice", "Squeeze"}
REARRANGING |= {"Transpose", "Unsqueeze"}
_ARITHMETIC = {"Add", "Ceil", "ConstantOfShape", "Div", "Equal", "Floor", "Gather", "Max", "Min"}
_ARITHMETIC |= {"Mod", "Mul", "Neg", "Sub", "Where"}
_LONGEST = 16  # entries: the paddings of eight axes
_SYMBOLIC = -1


def evaluate(node: NodeProto, inputs: Mapping[str, np.ndarray], version: int) -> np.ndarray | None:
    """The result of one node of opset `version`, or None if it cannot be computed."""
    if operator(node) == "Constant" and (value := attribute(node, "value")):
        return numpy_helper.to_array(value)
    if operator(node) == "Identity":
        return inputs[node.input[0]]
    from onnx.reference import ReferenceEvaluator  # slow to import, and seldom needed

    values = [helper.make_empty_tensor_value_info(name) for name in (*inputs, node.output[0])]
    alone = helper.make_graph([node], "constant", values[:-1], values[-1:])
    try:
        with np.errstate(all="raise"):
            [result] = ReferenceEvaluator(alone, opsets={"": version}).run(None, dict(inputs))
    except Exception:  # whatever NumPy raises; the check will show whether the node runs at all
        return None
    return np.asarray(result)


def is_replaceable(model: ModelProto, tensor: TensorProto) -> bool:
    """From IR version 4, an initializer that is also an input is only that input's default."""
    return model.ir_version >= 4 and any(value.name == tensor.name for value in model.graph.input)


def settle_arithmetic(
    model: ModelProto, shapes: Mapping[str, tuple[int | None, ...] | None]
) -> bool:
    """Turn the short vectors that follow from constants and from `shapes` into Constant nodes.

    Returns whether there were any. ONNX's shape inference cannot compute most of them.
    """
    known = {
        tensor.name: numpy_helper.to_array(tensor)
        for tensor in model.graph.initializer
        if prod(tensor.dims) <= _LONGEST and not is_replaceable(model, tensor)
    }
    partly_known: dict[str, np.ndarray] = {}  # shapes with symbolic sizes
    settled = False
    for node in model.graph.node:
        op, names, value = operator(node), list(filter(None, node.input)), None
        if op == "Shape" and (shape := shapes.get(names[0])) is not None:
            sizes = shape[attribute(node, "start") : attribute(node, "end")]
            value = np.array([size or _SYMBOLIC for size in sizes], np.int64)
        elif op in REARRANGING | _ARITHMETIC:
            inputs = {name: known[name] for name in names if name in known}
            if op in ("Gather", "Slice") and names[0] in partly_known:
                inputs[names[0]] = partly_known[names[0]]
            if len(inputs) == len(set(names)) and _is_short(node, inputs):
                value = evaluate(node, inputs, opset(model))
        if value is None or value.size > _LONGEST:
            continue
        if (op == "Shape" or not partly_known.keys().isdisjoint(names)) and _SYMBOLIC in value:
            partly_known[node.output[0]] = value
            continue
        known[node.output[0]] = value
        if op != "Constant" or not attribute(node, "value"):
            tensor, settled = numpy_helper.from_array(value), True
            node.CopyFrom(helper.make_node("Constant", [], node.output, value=tensor))
    return settled


def _is_short(node: NodeProto, inputs: Mapping[str, np.ndarray]) -> bool:
    if operator(node) == "ConstantOfShape":
        return prod(inputs[node.input[0]].ravel().tolist()) <= _LONGEST
    tensor = attribute(node, "value") if operator(node) == "Constant" else None
    return tensor is None or prod(tensor.dims) <= _LONGEST

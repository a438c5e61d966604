"""Builds an ONNX graph node by node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

Ports = Mapping[str, tuple[DTypeLike, Sequence[str | int]]]  # a type and a shape for each name

_OPSET, _IR_VERSION = 18, 8
_MOST_COMPARED = 4096  # values in a constant; larger ones are weights, which do not repeat


class Graph:
    """Collects nodes. `graph("Add", x, 1.0)` adds one, and returns the name of its result.

    A node that is there already is not added again, so callers need not share their steps.
    """

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names: dict[bytes, str] = {}  # of nodes and constants, by their content

    def __call__(self, op: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        node = helper.make_node(op, names, [], **attributes)
        if not name:
            name = f"{op}_{len(self.nodes)}"
            if (first := self._names.setdefault(node.SerializeToString(), name)) != name:
                return first
        node.name, node.output[:] = name, [name]
        self.nodes.append(node)
        return name

    def model(
        self, inputs: Ports, outputs: Ports, metadata: dict[str, str] | None = None
    ) -> ModelProto:
        """The finished graph, with these inputs and outputs."""
        model = helper.make_model(
            helper.make_graph(
                self.nodes, "poolcnn", _described(inputs), _described(outputs), self.constants
            ),
            producer_name="poolcnn",
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", _OPSET)],
        )
        helper.set_model_props(model, metadata or {})
        return model

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant_{len(self.constants)}"
        array = array.astype({"f": np.float32, "i": np.int64}.get(array.dtype.kind, array.dtype))
        tensor = numpy_helper.from_array(array)
        if array.size <= _MOST_COMPARED:
            first = self._names.setdefault(tensor.SerializeToString(), name)
            if first != name:
                return first
        tensor.name = name
        self.constants.append(tensor)
        return name


def _described(ports: Ports) -> list[ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, (dtype, shape) in ports.items()
    ]

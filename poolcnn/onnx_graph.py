"""Builds an ONNX graph node by node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

Ports = Mapping[str, tuple[DTypeLike, Sequence[str | int]]]  # a type and a shape for each name

_OPSET, _IR_VERSION = 18, 8


class Graph:
    """Collects nodes. `graph("Add", x, 1.0)` adds one, and returns the name of its result."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, op: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        name = name or f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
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
        self.constants.append(numpy_helper.from_array(array, name))
        return name


def _described(ports: Ports) -> list[ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, (dtype, shape) in ports.items()
    ]

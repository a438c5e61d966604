"""What a rewrite asks of a graph: who writes and reads a tensor, its type, and its value."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, numpy_helper

from .constants import REARRANGING, evaluate, is_replaceable
from .nodes import attribute, names_read, operator, opset, optional_input, subgraphs
from .shapes import InputShapes, Shape, TensorType, inferred, tensor_types


class Graph:
    """A model's graph, or a subgraph, as it was when this view of it was made."""

    def __init__(
        self, model: ModelProto, proto: GraphProto, typed: GraphProto, outer: "Graph | None" = None
    ) -> None:
        self.model, self.proto, self.outer = model, proto, outer
        self.opset = opset(model)
        self.nodes = list(proto.node)
        self.outputs = {value.name for value in proto.output}
        self.readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in names_read(node):
                self.readers[name].append(node)
        self._writers = {name: node for node in self.nodes for name in node.output if name}
        self._stored = {tensor.name: tensor for tensor in proto.initializer}
        self._inputs = {value.name for value in proto.input}
        self._types = tensor_types(typed)
        self._settled = {
            node.output[0]: node
            for node, own in zip(typed.node, self.nodes, strict=True)
            if node.op_type != own.op_type
        }
        self._constants: dict[str, np.ndarray | None] = {}
        self.inner = [
            Graph(model, *pair, self)
            for node, typed_node in zip(self.nodes, typed.node, strict=True)
            for pair in zip(subgraphs(node), subgraphs(typed_node), strict=True)
        ]

    @classmethod
    def of(cls, model: ModelProto, input_shapes: InputShapes | None = None) -> "Graph":
        """The model's main graph. `input_shapes` fixes the sizes that are symbolic."""
        return cls(model, model.graph, inferred(model, input_shapes))

    def inside_out(self) -> Iterator["Graph"]:
        """All subgraphs, each before the graph that holds it, and then this graph."""
        for graph in self.inner:
            yield from graph.inside_out()
        yield self

    def is_read(self, name: str) -> bool:
        """Whether a node or the graph's caller reads a tensor."""
        return name in self.outputs or bool(self.readers[name])

    def unread(self) -> set[str]:
        """The initializers and the results of nodes that nothing reads."""
        return {name for name in (*self._stored, *self._writers) if not self.is_read(name)}

    def writer(self, name: str) -> NodeProto | None:
        """The node that computes a tensor."""
        return self._home(name)._writers.get(name)

    def type(self, name: str) -> TensorType:
        """A tensor's type, as far as it follows from the inputs."""
        return self._home(name)._types.get(name, TensorType())

    def shape(self, name: str) -> Shape | None:
        """A tensor's shape, or None if not even its rank is known."""
        return self.type(name).shape

    def stated_type(self, name: str) -> TensorType:
        """A tensor's type according to the file, for where inference loses track."""
        return self._home(name)._stated_types.get(name, TensorType())

    def constant(self, name: str) -> np.ndarray | None:
        """A tensor's value, if nothing that a caller passes can change it."""
        home = self._home(name)
        if name not in home._constants:
            home._constants[name] = home._evaluate(name)
        return home._constants[name]

    def argument(
        self, node: NodeProto, name: str, index: int, default: object = None
    ) -> np.ndarray | None:
        """A constant that old opsets give as the attribute `name`, and new ones as an input."""
        if source := optional_input(node, index):
            return self.constant(source)
        value = attribute(node, name, default)
        return None if value is None else np.asarray(value)

    def padding(self, node: NodeProto, rank: int) -> np.ndarray | None:
        """What a Pad adds before and after each axis, as (2, rank), if it fills with one value."""
        amounts, axes = self.argument(node, "pads", 1), self.argument(node, "axes", 3, range(rank))
        if amounts is None or axes is None or attribute(node, "mode", b"constant") != b"constant":
            return None
        padding = np.zeros((2, rank), int)
        padding[:, axes] = amounts.reshape(2, -1)
        return padding

    def _home(self, name: str) -> "Graph":
        own = name in self._writers or name in self._stored or name in self._inputs
        return self if own or not self.outer else self.outer._home(name)

    @cached_property
    def _stated_types(self) -> dict[str, TensorType]:
        return tensor_types(self.proto if self.outer else inferred(self.model, keep_stated=True))

    def _evaluate(self, name: str) -> np.ndarray | None:
        if tensor := self._stored.get(name):
            return None if is_replaceable(self.model, tensor) else numpy_helper.to_array(tensor)
        node = self._settled.get(name) or self._writers.get(name)
        if node is None or operator(node) not in REARRANGING:
            return None
        inputs = {}
        for source in filter(None, node.input):
            if (value := self.constant(source)) is None:
                return None
            inputs[source] = value
        return evaluate(node, inputs, self.opset)

"""Putting new nodes in the place of old ones, and clearing away what only the old ones read."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, helper, numpy_helper

from .files import check_size
from .graph import Graph
from .nodes import find_all, names_read


class Editor:
    """Collects changes to a graph and its subgraphs. The nodes stay as they are until `apply`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.patches: dict[int, Patch] = {}  # by the id of the node that each replaces
        self._added_bytes = 0
        self._taken = {
            name
            for scope in find_all(graph.model, GraphProto)
            for name in (
                *(value.name for value in (*scope.input, *scope.initializer, *scope.value_info)),
                *(name for node in scope.node for name in (node.name, *node.output)),
            )
        }

    def replace(self, node: NodeProto) -> "Patch":
        """Take a node out, and return the list to which its replacement is added."""
        patch = self.patches[id(node)] = Patch(self, node.name or node.output[0])
        return patch

    def fresh_name(self, wish: str) -> str:
        """`wish`, with a number after it if the model already uses that name."""
        names = (f"{wish}_{number}" if number else wish for number in count())
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        return name

    def reserve(self, size: int) -> None:
        """Refuse weights of `size` bytes before they are built, if the file could not hold them."""
        check_size(self._added_bytes + size, "the rewritten model")

    def store(self, value: np.ndarray, wish: str) -> str:
        """Add a constant to the main graph, where subgraphs see it too, and return its name."""
        self.reserve(value.nbytes)
        self._added_bytes += value.nbytes
        tensor = numpy_helper.from_array(value, self.fresh_name(wish))
        self.graph.proto.initializer.append(tensor)
        if self.graph.model.ir_version < 4:  # until then, every initializer had to be an input
            listed = helper.make_tensor_value_info(tensor.name, tensor.data_type, value.shape)
            self.graph.proto.input.append(listed)
        return tensor.name

    def apply(self) -> None:
        """Make the changes. What nothing read before them is left alone."""
        for graph in self.graph.inside_out():
            proto = graph.proto
            needed = graph.unread() | {value.name for value in proto.output}
            kept = []
            for old in reversed(graph.nodes):
                patch = self.patches.get(id(old))
                for node in reversed(patch.nodes if patch else [old]):
                    if needed.intersection(node.output):
                        needed |= names_read(node)
                        kept.append(node)

            gone = {tensor.name for tensor in proto.initializer} - needed
            if graph.model.ir_version >= 4:
                gone -= {value.name for value in proto.input}
            gone |= _written(graph.nodes) - _written(kept)
            del proto.node[:]
            proto.node.extend(reversed(kept))
            for entries in (proto.initializer, proto.input, proto.value_info):
                _remove(entries, gone)


class Patch:
    """The nodes that replace one node. `patch("Relu", x)` adds one, and names its result."""

    def __init__(self, editor: Editor, prefix: str) -> None:
        self.editor, self.prefix = editor, prefix
        self.nodes: list[NodeProto] = []

    def __call__(self, op: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        name = self.editor.fresh_name(f"{self.prefix}/{op}")
        self.nodes.append(helper.make_node(op, self.named(inputs), [name], name, **attributes))
        return name

    def named(self, inputs: Iterable[str | np.ndarray]) -> list[str]:
        """The names of inputs, of which those that are arrays are stored first."""
        wish = f"{self.prefix}/constant"
        return [x if isinstance(x, str) else self.editor.store(x, wish) for x in inputs]

    def finish(self, name: str) -> None:
        """Let the last node write the tensor `name`, which the rest of the graph reads."""
        self.nodes[-1].output[0] = name


def _written(nodes: list[NodeProto]) -> set[str]:
    return {name for node in nodes for name in node.output}


def _remove(entries: Any, names: set[str]) -> None:
    for index in reversed(range(len(entries))):
        if entries[index].name in names:
            del entries[index]

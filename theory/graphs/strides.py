"""Lemmas 3 and 4 on a graph: all strides move to one subsampling, after the last local node."""

import numpy as np
from onnx import ModelProto, NodeProto, helper

from ..hypotheses import HypothesisError
from .editing import Editor, Patch
from .graph import Graph
from .lattices import DenseMap, subsample
from .local import LocalNode, plain_axis
from .nodes import attribute, changed, label, names_read, operator


def defer_strides(model: ModelProto, *, dense_filters: bool, dense_map: bool) -> list[str]:
    """Move the strides of the model's main graph in place, and say where each subsampling is.

    Args:
        model: A model without max-pooling.
        dense_filters: Whether to do without grouped convolutions.
        dense_map: Whether each map that is subsampled becomes an extra output.
    """
    graph = Graph.of(model)
    editor = Editor(graph)
    maps: dict[str, DenseMap] = {}
    patches: dict[str, Patch] = {}  # for each tensor that is now picked from a dense map
    beyond: set[str] = set()  # what is computed from a subsampled map, and stays as it is
    stops: dict[str, list[NodeProto]] = {}  # the nodes that read each subsampled map

    for node in graph.nodes:
        read, form = names_read(node), None
        if operator(node) == "Shape" and read <= patches.keys():  # it reads no entries
            if _reads_no_strided_size(graph, node, maps[node.input[0]]):
                editor.replace(node).nodes.append(changed(node, [maps[node.input[0]].name]))
            continue
        if beyond.isdisjoint(read):
            inputs = [maps.get(name) or _as_it_is(graph, name) for name in node.input]
            form = LocalNode(graph, node, inputs, dense_filters).dense_form()
        if form:
            name = node.output[0]
            maps[name] = DenseMap(name, form.axes)
            if maps[name].is_strided:
                patches[name] = editor.replace(node)
                maps[name] = DenseMap(form.build(patches[name]), form.axes)
            continue
        for name in read & patches.keys():
            stops.setdefault(name, []).append(node)
        if not (beyond.isdisjoint(read) and patches.keys().isdisjoint(read)):
            beyond.update(node.output)

    notes = []
    for name, patch in patches.items():
        subsample(patch, maps[name], graph.opset)  # the editor drops those that nothing reads
        patch.finish(name)
        if name not in stops and name not in graph.outputs:
            continue
        reader = label(stops[name][0]) if name in stops else f"the output {name!r}"
        steps = "×".join(str(stride) for stride in maps[name].strides if stride > 1)
        notes.append(f"A subsampling by {steps} comes before {reader}.")
        if dense_map:
            output = _add_output(patch, maps[name], graph.type(name).element)
            notes.append(f"Its dense map is the output {output!r}.")
    if dense_map and not notes:
        raise HypothesisError("there is no dense map to add: the model has no stride to move")
    editor.apply()
    return notes


def _reads_no_strided_size(graph: Graph, node: NodeProto, dense: DenseMap) -> bool:
    """Whether a Shape serves only for sizes that the dense map shares, such as the batch's."""
    strides = np.array(dense.strides[attribute(node, "start") : attribute(node, "end")])
    if node.output[0] not in graph.outputs:
        readers = graph.readers[node.output[0]]
        picks = [graph.constant(r.input[1]) if operator(r) == "Gather" else None for r in readers]
        if all(pick is not None and np.all(strides[pick] == 1) for pick in picks):
            return True
    return bool(np.all(strides == 1))


def _as_it_is(graph: Graph, name: str) -> DenseMap | None:
    if not name or (shape := graph.shape(name)) is None:
        return None
    return DenseMap(name, tuple(plain_axis(name, *entry) for entry in enumerate(shape)))


def _add_output(patch: Patch, dense: DenseMap, element: int) -> str:
    name = patch.editor.fresh_name("dense_map")
    patch("Identity", dense.name)
    patch.finish(name)
    shape = [None if axis.symbol else axis.length for axis in dense.axes]
    patch.editor.graph.proto.output.append(helper.make_tensor_value_info(name, element, shape))
    return name

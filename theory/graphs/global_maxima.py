"""GlobalMaxPool and ReduceMax as max-poolings with one window, which Lemma 1 then replaces."""

import numpy as np
from onnx import ModelProto, NodeProto

from .editing import Editor, Patch
from .graph import Graph
from .nodes import GLOBAL_MAXIMA, attribute, find_all, label, operator
from .signs import FLOATS

_MOST_AXES = 5  # a batch, channels and three sides


def pool_global_maxima(model: ModelProto, *, strided: bool) -> bool:
    """Turn each global maximum of known size into a MaxPool, and return whether there was one.

    Args:
        model: A model whose functions hold no global maximum.
        strided: Whether the poolings may have strides, which save ReLUs.
    """
    if not any(operator(node) in GLOBAL_MAXIMA for node in find_all(model.graph, NodeProto)):
        return False
    editor = Editor(Graph.of(model))
    for graph in editor.graph.inside_out():
        for node in graph.nodes:
            if operator(node) in GLOBAL_MAXIMA and (axes := _known_axes(graph, node)):
                _pool(editor.replace(node), graph, node, axes, strided)
    editor.apply()
    return bool(editor.patches)


def remaining_maxima(model: ModelProto) -> list[str]:
    """A note on each kind of maximum that is still in the model."""
    reasons = {
        GLOBAL_MAXIMA: "since their sizes are not fixed, or they are not over a map of floats",
        ("Max",): "since they compare tensors and pool nothing",
    }
    notes = []
    for operators, reason in reasons.items():
        if nodes := [node for node in find_all(model, NodeProto) if operator(node) in operators]:
            others = f" and {len(nodes) - 1:,} more" * (len(nodes) > 1)
            notes.append(f"These maxima stay, {reason}: {label(nodes[0])}{others}.")
    return notes


def _known_axes(graph: Graph, node: NodeProto) -> list[int]:
    """The axes that the node reduces, if a MaxPool can do that."""
    element, shape = graph.type(node.input[0])
    if element not in FLOATS or not shape:
        return []
    every = range(2 if operator(node) == "GlobalMaxPool" else 0, len(shape))
    given = graph.argument(node, "axes", 1, ())
    if given is None or (not given.size and attribute(node, "noop_with_empty_axes")):
        return []
    axes = sorted({int(axis) % len(shape) for axis in given.ravel()}) or list(every)
    kept = [size for axis, size in enumerate(shape) if axis not in axes]
    sizes = [*(shape[axis] for axis in axes), *kept[1:2]]  # the filters need the channels too
    return axes if all(sizes) and max(len(kept), 2) + len(axes) <= _MOST_AXES else []


def _pool(patch: Patch, graph: Graph, node: NodeProto, axes: list[int], strided: bool) -> None:
    def along(op: str, source: str, axes: list[int]) -> str:
        if not axes:
            return source
        if graph.opset < 13:
            return patch(op, source, axes=axes)
        return patch(op, source, np.array(axes, np.int64))

    def transposed(source: str, order: list[int]) -> str:
        return source if order == sorted(order) else patch("Transpose", source, perm=order)

    # The first two axes that are kept serve as batch and channels. Missing ones are added.
    shape = graph.shape(node.input[0]) or ()
    leading = [axis for axis in range(len(shape)) if axis not in axes][:2]
    sides = [axis for axis in range(len(shape)) if axis not in leading]
    added = list(range(len(leading), 2))
    window = [shape[axis] if axis in axes else 1 for axis in sides]
    source = along("Unsqueeze", transposed(node.input[0], leading + sides), added)
    source = patch("MaxPool", source, kernel_shape=window, strides=window if strided else None)
    source = transposed(along("Squeeze", source, added), np.argsort(leading + sides).tolist())
    along("Squeeze", source, [] if attribute(node, "keepdims", 1) else axes)
    patch.finish(node.output[0])

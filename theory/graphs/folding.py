"""The sum is free: the layers after a max-pooling can add its parts as they read them."""

from math import prod
from typing import NamedTuple

import numpy as np
from onnx import NodeProto

from .editing import Editor
from .graph import Graph
from .nodes import attribute, changed, operator, optional_input
from .shapes import Shape


class _Reader(NamedTuple):
    """A linear layer that reads the pooled map, with its axes in `order` and perhaps flattened."""

    node: NodeProto
    weights: np.ndarray
    axis: int  # of the weights, along which they meet the map's entries
    order: tuple[int, ...]
    flattened_from: int | None = None


def fold_sum(
    editor: Editor, graph: Graph, pooled: str, parts: str, signs: np.ndarray, into_flat: bool
) -> None:
    """Let the readers of `pooled` read `parts` in its place, provided that all of them can.

    Args:
        editor: Takes the changes.
        graph: The graph that holds the pooling.
        pooled: The pooling's output.
        parts: A tensor with `len(signs)` channels for each channel of `pooled`.
        signs: The factors by which the parts add up.
        into_flat: Whether a Gemm or MatMul on the flattened map counts, or only a Conv.
    """
    shape = graph.shape(pooled)
    readers = shape and _readers(graph, pooled, shape, tuple(range(len(shape))), False)
    if not (shape and readers and (into_flat or all(r.flattened_from is None for r in readers))):
        return
    for node, weights, axis, order, start in readers:
        patch, source, run = editor.replace(node), parts, 1
        if start is not None:
            if order != tuple(sorted(order)):
                source = patch("Transpose", source, perm=order)
            if len(graph.shape(node.input[0]) or ()) == 1:
                source = patch("Reshape", source, np.array([-1], np.int64))
            else:
                source = patch("Flatten", source, axis=start)
            run = prod(shape[index] or 0 for index in order[order.index(1) + 1 :])
        inputs = patch.named([source, _once_for_each_part(weights, axis, run, signs)])
        patch.nodes.append(changed(node, [*inputs, *node.input[2:]]))


def _once_for_each_part(weights: np.ndarray, axis: int, run: int, signs: np.ndarray) -> np.ndarray:
    """Repeat the weights of each channel, which come in runs of `run` along `axis`."""
    before, after = weights.shape[:axis], weights.shape[axis + 1 :]
    runs = weights.reshape(-1, 1, run * prod(after))
    return (runs * signs.astype(weights.dtype)[:, None]).reshape(*before, -1, *after)


def _readers(
    graph: Graph, name: str, shape: Shape, order: tuple[int, ...], flat: bool
) -> list[_Reader] | None:
    """The layers that read a rearranged pooled map, or None if anything else reads it too."""
    if name in graph.outputs:
        return None
    readers = []
    for node in graph.readers[name]:
        op = operator(node)
        if op == "Shape":  # usually for a Reshape, which goes when its reader is folded
            continue
        if name not in node.input[:1] or name in node.input[1:]:
            return None
        if _changes_nothing(graph, node):
            found = _readers(graph, node.output[0], shape, order, flat)
        elif op in ("Flatten", "Reshape"):
            found = _readers(graph, node.output[0], shape, order, True)
        elif op == "Transpose" and not flat:
            moved = tuple(order[axis] for axis in attribute(node, "perm", range(len(order))[::-1]))
            found = _readers(graph, node.output[0], shape, moved, False)
        else:
            reader = _flat_reader(graph, node, shape, order) if flat else _conv(graph, node, order)
            found = [reader] if reader else None
        if found is None:
            return None
        readers += found
    return readers


def _changes_nothing(graph: Graph, node: NodeProto) -> bool:
    if operator(node) == "Cast":
        return attribute(node, "to") == graph.type(node.input[0]).element
    is_training = optional_input(node, 2)
    return operator(node) == "Identity" or (operator(node) == "Dropout" and not is_training)


def _conv(graph: Graph, node: NodeProto, order: tuple[int, ...]) -> _Reader | None:
    if operator(node) != "Conv" or order != tuple(sorted(order)):
        return None
    weights = graph.constant(node.input[1])
    return None if weights is None else _Reader(node, weights, 1, order)


def _flat_reader(
    graph: Graph, node: NodeProto, shape: Shape, order: tuple[int, ...]
) -> _Reader | None:
    rank = 2 if operator(node) == "Gemm" else len(graph.shape(node.input[0]) or ())
    if operator(node) not in ("Gemm", "MatMul") or attribute(node, "transA") or rank not in (1, 2):
        return None
    weights, axis = graph.constant(node.input[1]), int(bool(attribute(node, "transB")))
    if weights is None or weights.ndim != 2:
        return None
    # Each row that the layer reads has to consist of whole axes, the channels among them.
    for start in reversed(range(order.index(1) + 1)):
        if prod(shape[index] or 0 for index in order[start:]) == weights.shape[axis]:
            return _Reader(node, weights, axis, order, start)
    return None

"""Lemma 1 on a graph: every MaxPool becomes Conv and Relu nodes."""

from dataclasses import replace

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto

from .editing import Editor
from .filters import Filter
from .folding import fold_sum
from .graph import Graph
from .maximum import maximum_filters
from .nodes import attribute, operator, refusal
from .shapes import Shape
from .signs import FLOATS, non_negative_tensors
from .windows import Window, read_windows


def replace_max_pools(model: ModelProto, *, dense_filters: bool, whole_maps: bool) -> list[str]:
    """Replace the model's max-poolings in place, in subgraphs too, and return notes for the user.

    Args:
        model: A model whose functions hold no max-pooling.
        dense_filters: Whether to do without groups and dilation.
        whole_maps: Whether Lemma 3 follows. Its dense map has use for the rows that no window
            reads, and should hold the pooled values and not their parts.
    """
    editor = Editor(Graph.of(model))
    elements = set()
    for graph in editor.graph.inside_out():
        if pools := [node for node in graph.nodes if operator(node) == "MaxPool"]:
            non_negative = non_negative_tensors(graph)
            for node in pools:
                _replace(editor, graph, node, non_negative, dense_filters, whole_maps)
                elements.add(graph.type(node.input[0]).element)
    editor.apply()
    if TensorProto.DOUBLE in elements:
        return ["onnxruntime runs no Conv in float64, so the check ran those nodes in float32."]
    return []


def _replace(
    editor: Editor,
    graph: Graph,
    node: NodeProto,
    non_negative: set[str],
    dense_filters: bool,
    whole_maps: bool,
) -> None:
    if any(map(graph.is_read, node.output[1:])):
        raise refusal(node, "its Indices output is used, and Conv and Relu give only the values")
    element, channels = _element_and_channels(graph, node)
    source, windows, lengths = _pooling(graph, node)
    filters, signs = maximum_filters(
        windows, [None] * len(windows) if whole_maps else lengths, source not in non_negative
    )
    patch = editor.replace(node)
    # Conv takes no whole numbers. Those that MaxPool takes have 8 bits, and are exact as floats.
    working = element if element in FLOATS else TensorProto.FLOAT
    if working != element:
        source = patch("Cast", source, to=working)

    def convolve(source: str, layer: Filter) -> str:
        layer = layer.written_out([0] * len(windows)) if dense_filters else layer
        return layer.add_to(patch, source, channels, working, grouped=not dense_filters)

    for layer in filters:
        source = convolve(source, layer)
    if len(signs) > 1:  # if the sum is folded, nothing reads this one, and the editor drops it
        fold_sum(editor, graph, node.output[0], source, signs, into_flat=not whole_maps)
        source = convolve(source, Filter.along(0, len(windows), signs[None, :, None], Window(1)))
    if working != element:
        patch("Cast", source, to=element)
    patch.finish(node.output[0])


def _element_and_channels(graph: Graph, node: NodeProto) -> tuple[int, int]:
    for look_up in (graph.type, graph.stated_type):
        element, shape = look_up(node.input[0])
        if element and shape and len(shape) > 2 and shape[1]:
            return element, shape[1]
    raise refusal(
        node,
        "its filters need the number of channels, which the file neither fixes nor states; "
        "export the model with fixed sizes",
    )


def _pooling(graph: Graph, node: NodeProto) -> tuple[str, list[Window], Shape]:
    """The tensor that the node pools, the windows, and the sides of that tensor."""
    source, sizes = node.input[0], attribute(node, "kernel_shape")
    windows = read_windows(node, sizes, _sides(graph, source, len(sizes)))
    if padded := _padded_with_lowest(graph, source, len(sizes)):
        source, padding = padded
        windows = [
            replace(window, before=window.before + before, after=window.after + after)
            for window, (before, after) in zip(windows, padding, strict=True)
        ]
    lengths = _sides(graph, source, len(sizes))
    for axis, (window, length) in enumerate(zip(windows, lengths, strict=True)):
        if length and window.count(length) < 1:  # runtimes still pool the one window that is cut
            window = windows[axis] = replace(window, after=window.span - window.before - length)
        if window.misses_the_map(length):
            raise refusal(node, "one of its windows holds only padding, and so has no maximum")
    return source, windows, lengths


def _sides(graph: Graph, name: str, rank: int) -> Shape:
    shape = graph.shape(name)
    return shape[2:] if shape else (None,) * rank


def _padded_with_lowest(graph: Graph, name: str, rank: int) -> tuple[str, list[list[int]]] | None:
    """The input and the padding of a Pad that fills with −∞, or with the lowest float.

    Exporters write uneven padding so. It has to become the pooling's own, since a + σ(b − a) loses
    b when a is that far away.
    """
    node = graph.writer(name)
    if node is None or operator(node) != "Pad":
        return None
    padding, value = graph.padding(node, rank + 2), graph.argument(node, "value", 2, 0)
    if padding is None or value is None or padding[:, :2].any() or padding.min() < 0:
        return None
    half = graph.type(name).element == TensorProto.FLOAT16
    lowest = float(np.finfo(np.float16 if half else np.float32).min)
    return (node.input[0], padding[:, 2:].T.tolist()) if value.item() <= lowest else None

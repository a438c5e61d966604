"""`resizing` as ONNX nodes, for images (N, C, H, W) whose `size` is known only at run time."""

import numpy as np
from onnx import TensorProto

from ...checks import Shape
from ...onnx_graph import Graph


def resized(graph: Graph, x: str, size: str, content: str) -> str:
    """`resizing.resize`, from the pair of sides `size` to the pair `content`."""
    olds, news = ([graph("Gather", pair, axis) for axis in (0, 1)] for pair in (size, content))
    return _resized(graph, x, olds, news)


def _resized(graph: Graph, x: str, olds: list[str], news: list[str]) -> str:
    """Runtimes disagree on the `Resize` operator, so this weighs the pixels itself."""
    for old, new in zip(olds, news, strict=True):
        sources, weights = _filter(graph, old, new)
        rows = graph("Gather", x, sources, axis=2)  # (N, C, new, taps, W)
        x = graph("Squeeze", graph("MatMul", graph("Unsqueeze", weights, [1]), rows), [3])
        x = graph("Transpose", x, perm=[0, 1, 3, 2])
    return x


def letterboxed(graph: Graph, x: str, size: str, frame: Shape) -> tuple[str, str]:
    """`resizing.letterbox` for a size that is known only when the graph runs, and its new size."""
    sides = [graph("Gather", size, axis) for axis in (0, 1)]
    # Each side's length if the other side fills the frame, rounded to the nearest whole number.
    scaled = []
    for own, other, other_frame in zip(sides, sides[::-1], frame[::-1], strict=True):
        doubled = graph("Add", graph("Mul", own, 2 * other_frame), other)
        scaled.append(graph("Max", graph("Div", doubled, graph("Mul", other, 2)), 1))
    fitted = [
        graph("Where", graph("LessOrEqual", scaled[other], frame[other]), frame[axis], scaled[axis])
        for axis, other in ((0, 1), (1, 0))
    ]
    content = graph("Concat", *(graph("Reshape", side, [1]) for side in fitted), axis=0)
    x = _resized(graph, x, sides, fitted)

    mean, masks = graph("ReduceMean", x, [2, 3]), []
    for axis, side in enumerate(fitted):
        margin = graph("Div", graph("Sub", frame[axis], side), 2)
        sources = graph("Sub", np.arange(frame[axis]), margin)
        x = graph("Gather", x, _clipped(graph, sources, side), axis=2 + axis)
        masks.append(_is_within(graph, sources, side))
    inside = graph("Mul", graph("Unsqueeze", masks[0], [1]), masks[1])
    x = graph("Add", graph("Mul", x, inside), graph("Mul", mean, graph("Sub", 1.0, inside)))
    return x, content


def _filter(graph: Graph, old: str, new: str) -> tuple[str, str]:
    """For each pixel of a side resized to `new`, its old pixels and their weights, (new, taps).

    Positions are whole multiples of 1 / (2 · old · new), so that a runtime with coarse floats still
    gets them right.
    """

    def centres(indices: str, spacing: str) -> str:
        return graph("Mul", graph("Add", graph("Mul", indices, 2), 1), spacing)

    radius = graph("Mul", graph("Max", old, new), 2)
    targets = centres(graph("Unsqueeze", graph("Range", 0, new, 1), [1]), old)
    lowest = graph("Max", graph("Add", graph("Sub", targets, radius), new), 0)
    taps = graph("Div", graph("Add", radius, graph("Sub", new, 1)), new)
    sources = graph("Add", graph("Div", lowest, graph("Mul", new, 2)), graph("Range", 0, taps, 1))
    offsets = graph("Sub", targets, centres(sources, new))
    distances = graph("Max", offsets, graph("Sub", 0, offsets))
    weights = _positive_part(graph, graph("Sub", radius, distances))
    weights = graph("Mul", weights, _is_within(graph, sources, old))
    return _clipped(graph, sources, old), graph("Div", weights, graph("ReduceSum", weights, [1]))


def _clipped(graph: Graph, indices: str, length: str) -> str:
    return graph("Min", graph("Max", indices, 0), graph("Sub", length, 1))


def _is_within(graph: Graph, indices: str, length: str) -> str:
    """1.0 for the indices from 0 to below `length`, and 0.0 for the others."""
    depth = graph("Min", graph("Add", indices, 1), graph("Sub", length, indices))
    return _positive_part(graph, graph("Min", depth, 1))


def _positive_part(graph: Graph, whole: str) -> str:
    return graph("Cast", graph("Max", whole, 0), to=TensorProto.FLOAT)

"""`resizing` as ONNX nodes, for images (N, C, H, W) whose `size` is known only at run time."""

import numpy as np
from onnx import TensorProto

from ...checks import Shape
from ...onnx_graph import Graph


def resized(graph: Graph, x: str, size: str, content: str) -> str:
    """`resizing.resize`, from the pair of sides `size` to the pair `content`."""
    matrices = []
    for axis in (0, 1):
        old, new = graph("Gather", size, axis), graph("Gather", content, axis)
        targets = graph("Unsqueeze", graph("Range", 0, new, 1), [1])
        matrices.append(_filter_matrix(graph, old, new, targets)[0])
    return _resized(graph, x, *matrices)


def _resized(graph: Graph, x: str, rows: str, columns: str) -> str:
    """Runtimes disagree on the `Resize` operator, so this multiplies by two matrices instead."""
    return graph("MatMul", graph("MatMul", rows, x), graph("Transpose", columns, perm=[1, 0]))


def letterboxed(graph: Graph, x: str, size: str, frame: Shape) -> tuple[str, str]:
    """`resizing.letterbox` for a size that is known only when the graph runs, and its new size."""
    sides = [graph("Gather", size, axis) for axis in (0, 1)]
    # Each side's length if the other side fills the frame, rounded to the nearest whole number.
    scaled = []
    for own, other, other_frame in zip(sides, sides[::-1], frame[::-1], strict=True):
        doubled = graph("Add", graph("Mul", own, 2 * other_frame), other)
        scaled.append(graph("Max", graph("Div", doubled, graph("Mul", other, 2)), 1))
    matrices, masks, content = [], [], []
    for axis, other_axis in ((0, 1), (1, 0)):
        other_fits = graph("LessOrEqual", scaled[other_axis], frame[other_axis])
        fitted = graph("Where", other_fits, frame[axis], scaled[axis])
        margin = graph("Div", graph("Sub", frame[axis], fitted), 2)
        targets = graph("Sub", np.arange(frame[axis])[:, None], margin)
        matrix, mask = _filter_matrix(graph, sides[axis], fitted, targets)
        matrices.append(matrix)
        masks.append(mask)
        content.append(graph("Reshape", fitted, [1]))
    x = _resized(graph, x, *matrices)

    # The margin is 0 so far, and gets the mean of the rest.
    inside = graph("Mul", masks[0], graph("Transpose", masks[1], perm=[1, 0]))
    mean = graph("Div", graph("ReduceMean", x, [2, 3]), graph("ReduceMean", inside, [0, 1]))
    x = graph("Add", x, graph("Mul", mean, graph("Sub", 1.0, inside)))
    return x, graph("Concat", *content, axis=0)


def _filter_matrix(graph: Graph, old: str, new: str, targets: str) -> tuple[str, str]:
    """The weights (T, old) that give the pixels `targets` (T, 1) of a side resized to `new`.

    The second result (T, 1) is 1 for targets on that side, and 0 for a margin. Positions are whole
    multiples of 1 / (2 · old · new), so that a runtime with coarse floats still gets them right.
    """

    def centres(indices: str, spacing: str) -> str:
        return graph("Mul", graph("Add", graph("Mul", indices, 2), 1), spacing)

    def positive_part(whole: str) -> str:
        return graph("Cast", graph("Max", whole, 0), to=TensorProto.FLOAT)

    offsets = graph("Sub", centres(targets, old), centres(graph("Range", 0, old, 1), new))
    distances = graph("Max", offsets, graph("Sub", 0, offsets))
    weights = positive_part(graph("Sub", graph("Mul", graph("Max", old, new), 2), distances))
    depth = graph("Min", graph("Add", targets, 1), graph("Sub", new, targets))
    mask = positive_part(graph("Min", depth, 1))
    totals = graph("Max", graph("ReduceSum", weights, [1]), 1.0)
    return graph("Mul", weights, graph("Div", mask, totals)), mask

"""The preparation of images as ONNX nodes."""

import numpy as np
from onnx import TensorProto

from ..checks import Shape
from ..inputs.preprocessing import VARIANCE_FLOOR, Preprocessing
from .onnx_graph import Graph


def prepared(graph: Graph, images: str, preprocessing: Preprocessing) -> str:
    """What `prepare` does to float32 images, with the result as (N, C, H, W)."""
    x = graph("Transpose", images, perm=[0, 3, 1, 2])
    x = graph("Div", x, preprocessing.values.divisor(np.dtype("f4")) * preprocessing.peak)
    x = _letterboxed(graph, x, preprocessing.image_shape)
    if not preprocessing.standardize:
        return x
    x = graph("Sub", x, graph("ReduceMean", x, [1, 2, 3]))
    variance = graph("ReduceMean", graph("Mul", x, x), [1, 2, 3])
    return graph("Div", x, graph("Sqrt", graph("Add", variance, VARIANCE_FLOOR)))


def _letterboxed(graph: Graph, x: str, frame: Shape) -> str:
    """`resizing.letterbox`, for a size that is known only when the graph runs.

    Runtimes disagree on the `Resize` operator, so this multiplies by two matrices instead.
    """
    shape = graph("Shape", x)
    sides = [graph("Gather", shape, axis) for axis in (2, 3)]
    # Each side's length if the other side fills the frame, rounded to the nearest whole number.
    scaled = []
    for own, other, other_frame in zip(sides, sides[::-1], frame[::-1], strict=True):
        doubled = graph("Add", graph("Mul", own, 2 * other_frame), other)
        scaled.append(graph("Max", graph("Div", doubled, graph("Mul", other, 2)), 1))
    matrices, masks = [], []
    for axis, other_axis in ((0, 1), (1, 0)):
        other_fits = graph("LessOrEqual", scaled[other_axis], frame[other_axis])
        fitted = graph("Where", other_fits, frame[axis], scaled[axis])
        matrix, mask = _filter_matrix(graph, sides[axis], fitted, frame[axis])
        matrices.append(matrix)
        masks.append(mask)
    x = graph(
        "MatMul", graph("MatMul", matrices[0], x), graph("Transpose", matrices[1], perm=[1, 0])
    )

    # The margin is 0 so far, and gets the mean of the rest.
    inside = graph("Mul", masks[0], graph("Transpose", masks[1], perm=[1, 0]))
    mean = graph("Div", graph("ReduceMean", x, [2, 3]), graph("ReduceMean", inside, [0, 1]))
    return graph("Add", x, graph("Mul", mean, graph("Sub", 1.0, inside)))


def _filter_matrix(graph: Graph, old: str, new: str, frame: int) -> tuple[str, str]:
    """The weights (frame, old) that resize to `new` pixels in the middle of `frame`.

    The second result (frame, 1) is 1 for those pixels, and 0 for the margin. Positions are whole
    multiples of 1 / (2 · old · new), so that a runtime with coarse floats still gets them right.
    """

    def centres(indices: str, spacing: str) -> str:
        return graph("Mul", graph("Add", graph("Mul", indices, 2), 1), spacing)

    def positive_part(whole: str) -> str:
        return graph("Cast", graph("Max", whole, 0), to=TensorProto.FLOAT)

    margin = graph("Div", graph("Sub", frame, new), 2)
    targets = graph("Sub", np.arange(frame)[:, None], margin)
    offsets = graph("Sub", centres(targets, old), centres(graph("Range", 0, old, 1), new))
    distances = graph("Max", offsets, graph("Sub", 0, offsets))
    weights = positive_part(graph("Sub", graph("Mul", graph("Max", old, new), 2), distances))
    depth = graph("Min", graph("Add", targets, 1), graph("Sub", new, targets))
    mask = positive_part(graph("Min", depth, 1))
    totals = graph("Max", graph("ReduceSum", weights, [1]), 1.0)
    return graph("Mul", weights, graph("Div", mask, totals)), mask

"""The preparation of images as ONNX nodes."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from ..checks import Shape
from ..inputs.preprocessing import VARIANCE_FLOOR, Preprocessing
from ..inputs.scaling import ROUNDING, Scaling
from ..onnx_graph import Graph


class Placement(NamedTuple):
    """Where an image lies in its prepared form. Each field is a pair of whole numbers in the graph.

    Attributes:
        size: The image's own height and width.
        content: Those to which it was resized.
        corner: The rows above it and the columns to its left.
    """

    size: str
    content: str
    corner: str


def prepared(
    graph: Graph, images: str, preprocessing: Preprocessing, scaling: Scaling | None
) -> tuple[str, Placement]:
    """What `prepare` does to float32 images before any backbone, as (N, C, H, W)."""
    x = graph("Transpose", images, perm=[0, 3, 1, 2])
    x = graph("Div", x, preprocessing.values.divisor(np.dtype("f4")) * preprocessing.peak)
    size = graph("Gather", graph("Shape", x), [2, 3])
    if not scaling:
        x, content = _letterboxed(graph, x, size, preprocessing.image_shape)
        corner = graph("Div", graph("Sub", preprocessing.image_shape, content), 2)
        x = _standardized(graph, x) if preprocessing.standardize else x
        return x, Placement(size, content, corner)
    x, content = _scaled(graph, x, size, scaling)
    x, margin = _standardized(graph, x) if scaling.standardize else x, scaling.grid.margin
    x = graph("Pad", x, [0, 0, margin, margin] * 2, mode="edge") if margin else x
    return x, Placement(size, content, graph("Identity", [margin, margin]))


def _standardized(graph: Graph, x: str) -> str:
    x = graph("Sub", x, graph("ReduceMean", x, [1, 2, 3]))
    variance = graph("ReduceMean", graph("Mul", x, x), [1, 2, 3])
    return graph("Div", x, graph("Sqrt", graph("Add", variance, VARIANCE_FLOOR)))


def _scaled(graph: Graph, x: str, size: str, scaling: Scaling) -> tuple[str, str]:
    """The images at `Scaling.working_shape`, and that shape."""
    sides, stride = graph("Cast", size, to=TensorProto.FLOAT), scaling.grid.stride
    area = graph("Mul", graph("Gather", sides, 0), graph("Gather", sides, 1))
    limits = float(scaling.least_area), float(scaling.most_area)
    wanted = graph("Clip", graph("Mul", area, scaling.factor**2), *limits)
    lengths = graph("Mul", sides, graph("Sqrt", graph("Div", wanted, area)))
    counts = graph("Floor", graph("Add", graph("Div", lengths, float(stride)), ROUNDING))
    counts = graph("Clip", counts, 1.0, float(scaling.most_windows))
    content = graph("Mul", graph("Cast", counts, to=TensorProto.INT64), stride)
    matrices = []
    for axis in (0, 1):
        old, new = graph("Gather", size, axis), graph("Gather", content, axis)
        targets = graph("Unsqueeze", graph("Range", 0, new, 1), [1])
        matrices.append(_filter_matrix(graph, old, new, targets)[0])
    return _resized(graph, x, *matrices), content


def _resized(graph: Graph, x: str, rows: str, columns: str) -> str:
    """Runtimes disagree on the `Resize` operator, so this multiplies by two matrices instead."""
    return graph("MatMul", graph("MatMul", rows, x), graph("Transpose", columns, perm=[1, 0]))


def _letterboxed(graph: Graph, x: str, size: str, frame: Shape) -> tuple[str, str]:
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

"""The preparation of images as ONNX nodes."""

import numpy as np

from ..checks import Shape
from ..inputs.preprocessing import VARIANCE_FLOOR, Preprocessing
from .onnx_graph import Graph

_ROWS_COLUMNS = [2, 3]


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
    """`resizing.letterbox`, for a size that is known only when the graph runs."""
    size = graph("Shape", x, start=2)
    other = graph("Gather", size, [1, 0])
    # Each side's length if the other side fills the frame, rounded to the nearest whole number.
    doubled = graph("Add", graph("Mul", size, [2 * frame[1], 2 * frame[0]]), other)
    scaled = graph("Max", graph("Div", doubled, graph("Mul", other, 2)), 1)
    other_fits = graph("Gather", graph("LessOrEqual", scaled, frame), [1, 0])
    fitted = graph("Where", other_fits, frame, scaled)
    sizes = graph("Concat", graph("Shape", x, end=2), fitted, axis=0)
    x = graph("Resize", x, "", "", sizes, mode="linear", antialias=1, exclude_outside=1)

    spare = graph("Sub", frame, fitted)
    before = graph("Div", spare, 2)
    pads = graph("Concat", [0, 0], before, [0, 0], graph("Sub", spare, before), axis=0)
    mean = graph("ReduceMean", x, _ROWS_COLUMNS)
    return graph("Add", graph("Pad", graph("Sub", x, mean), pads), mean)

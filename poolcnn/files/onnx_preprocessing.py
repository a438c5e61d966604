"""The preparation of images as ONNX nodes."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from ..classifier.inputs.onnx_resizing import letterboxed, resized
from ..classifier.inputs.preprocessing import VARIANCE_FLOOR, Preprocessing
from ..classifier.views.scaling import ROUNDING, Scaling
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
        x, content = letterboxed(graph, x, size, preprocessing.image_shape)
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
    return resized(graph, x, size, content), content

"""A network as a careful user would write it for any framework, worked out once for all peers.

Subsampling becomes a stride. The image is cropped to the pixels that reach the bounds, so that no
layer computes rows or columns beyond them. A map is padded only where a filter crosses its border.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Shape = tuple[int, int]


@dataclass(frozen=True)
class Stage:
    """A convolution with its bias and ReLU, and the max-pooling that follows.

    Bias and ReLU commute with a maximum, so a framework applies them wherever they cost it least.

    Attributes:
        kernel: (M, M, C_in, C_out).
        reads: The rows and columns that the stage is given.
        padding: The rows of zeros below them, and the columns to their right.
        pool: The side of a pooling window; 1 for none.
        overhang: The rows and columns by which the last windows cross the border.
    """

    kernel: np.ndarray
    bias: np.ndarray
    reads: Shape
    padding: Shape
    stride: int
    pool: int
    overhang: Shape


def plan(layers: Sequence[tuple], image_shape: Shape, bounds: Shape) -> list[Stage]:
    """The stages of a `PoolCNN`'s layers. They take the image cut to the first one's `reads`."""
    convolutions, given = [], np.array(image_shape)
    for layer, following in zip(layers, [*layers[1:], ("end",)], strict=True):
        if layer[0] == "conv":
            stride, pool = (following[1] if following[0] == kind else 1 for kind in ("sub", "max"))
            convolutions.append((*layer[1:], stride, pool, given))
            given = -(-given // (stride * pool))

    stages: list[Stage] = []
    wanted = np.array(bounds)
    for kernel, bias, stride, pool, given in reversed(convolutions):
        sums = np.minimum(wanted * pool, -(-given // stride))
        span = (sums - 1) * stride + len(kernel)
        reads = np.minimum(span, given)
        padding, overhang = _shape(span - reads), _shape(wanted * pool - sums)
        stages.insert(0, Stage(kernel, bias, _shape(reads), padding, stride, pool, overhang))
        wanted = reads
    return stages


def _shape(sides: np.ndarray) -> Shape:
    return int(sides[0]), int(sides[1])

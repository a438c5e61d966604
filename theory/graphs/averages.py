"""A dilated average pooling as convolutions, since AveragePool has no dilation before opset 19."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import helper

from .editing import Patch
from .filters import Filter
from .windows import Window, pads


def add_average(
    patch: Patch,
    source: str,
    windows: Sequence[Window],
    counted: Sequence[Window],
    *,
    channels: int,
    element: int,
    grouped: bool,
) -> str:
    """Add the mean of `source` over `windows`, and return its name.

    Only the padding of `counted` counts towards the divisor.
    """
    box = np.ones((1, 1, *(window.size for window in windows)))
    uncounted = tuple(
        replace(window, before=window.before - own.before, after=window.after - own.after)
        for window, own in zip(windows, counted, strict=True)
    )
    if not any(pads(uncounted)):
        mean = Filter(box / box.size, tuple(windows))
        return mean.add_to(patch, source, channels, element, grouped)
    sums = Filter(box, tuple(windows)).add_to(patch, source, channels, element, grouped)
    # A filter of zeros with a bias of 1 gives a map of ones, whatever the image's size.
    one = np.ones(1, helper.tensor_dtype_to_np_dtype(element))
    zeros = np.zeros((1, channels, *[1] * len(windows)), one.dtype)
    ones = patch("Conv", source, zeros, one, pads=pads(counted))
    return patch("Div", sums, Filter(box, uncounted).add_to(patch, ones, 1, element, grouped))

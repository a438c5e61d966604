"""Convolutions that set the last rows and columns of a map to zero.

A filter can tell how near the border is: a channel of ones, read some rows down and some columns
across, gives zero where that place lies outside the map.
"""

import numpy as np

from poolcnn import Conv
from poolcnn.checks import Shape

from .weights import pad_with_zeros

# What is taken from a value to erase it. Definition 3 keeps all values at most 1.
ERASER = 2.0**20


def zero_outside(channels: int, kept: Shape, map_shape: Shape) -> list[Conv]:
    """Layers that carry the leading `kept` rows and columns exactly, and give zero elsewhere.

    The channels must lie between 0 and `ERASER`. One more is used in between.
    """
    rows, columns = np.subtract(map_shape, kept).tolist()
    carry, last = np.eye(channels + 1)[None, None], np.eye(channels + 1)[channels]
    add_ones = Conv(carry[:, :, :channels], last)

    kernel = pad_with_zeros(carry, (max(rows, columns) + 1,) * 2 + carry.shape[2:])
    kernel[0, 0, channels, channels] = 0
    kernel[rows, columns, channels, channels] = -2
    mark_outside = Conv(kernel, last)

    kernel = carry[..., :channels].copy()
    kernel[0, 0, channels] = -ERASER
    return [add_ones, mark_outside, Conv(kernel, np.zeros(channels))]

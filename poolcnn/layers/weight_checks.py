"""Checks that weights fit the maps which they are applied to."""

from typing import Any

import numpy as np


def check_filter(kernel: Any, bias: Any, in_channels: int | None) -> int:
    """Check a convolution's weights, and return its number of output channels."""
    shape = np.shape(kernel)
    if len(shape) != 4 or shape[0] != shape[1] or 0 in shape:
        raise ValueError(f"kernel must have shape (M, M, C_in, C_out), got {shape}")
    if in_channels not in (None, shape[2]):
        raise ValueError(
            f"kernel of shape {shape} reads {shape[2]} channels but is given {in_channels}; "
            f"shape {(*shape[:2], in_channels, shape[3])} would fit"
        )
    if np.shape(bias) != shape[3:]:
        raise ValueError(f"bias must have shape {shape[3:]} for this kernel, got {np.shape(bias)}")
    return shape[3]


def check_output_weights(name: str, weights: Any, channels: int | None) -> None:
    """Check that there is one row of output weights for each channel."""
    shape = np.shape(weights)
    if len(shape) not in (1, 2) or 0 in shape or channels not in (None, shape[0]):
        rows = channels or "channels"
        raise ValueError(f"{name} must have shape ({rows},) or ({rows}, outputs), got {shape}")

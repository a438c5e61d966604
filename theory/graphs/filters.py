"""Convolutions that treat every channel alike, which is all that the rewrites add to a graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from onnx import helper

from .editing import Patch
from .windows import Window, pads


@dataclass(frozen=True)
class Filter:
    """The filter of one channel, which is held in a few parts that lie next to each other.

    Attributes:
        kernel: Weights of shape (parts written, parts read, taps on each axis).
        windows: The filter's size, stride, dilation and padding on each axis.
        relu: Whether a ReLU follows.
    """

    kernel: np.ndarray
    windows: tuple[Window, ...]
    relu: bool = False

    @classmethod
    def along(
        cls, axis: int, rank: int, taps: np.ndarray, window: Window, relu: bool = False
    ) -> "Filter":
        """A filter that looks along one of `rank` axes. `taps` is (written, read, window.size)."""
        windows = tuple(window if index == axis else Window(1) for index in range(rank))
        return cls(taps.reshape(*taps.shape[:2], *(w.size for w in windows)), windows, relu)

    def written_out(self, extra: Sequence[int]) -> "Filter":
        """The filter with zeros in place of its dilation, and `extra` more at each axis's end."""
        windows = tuple(
            replace(window, size=window.span + more, dilation=1)
            for window, more in zip(self.windows, extra, strict=True)
        )
        kernel = np.zeros((*self.kernel.shape[:2], *(window.size for window in windows)))
        taps = (slice(0, window.span, window.dilation) for window in self.windows)
        kernel[slice(None), slice(None), *taps] = self.kernel
        return replace(self, kernel=kernel, windows=windows)

    def add_to(self, patch: Patch, source: str, channels: int, element: int, grouped: bool) -> str:
        """Add a Conv that filters each channel of `source`, and return the name of its result."""
        kernel = self.kernel.astype(helper.tensor_dtype_to_np_dtype(element))
        ones = (1,) * len(self.windows)
        patch.editor.reserve(kernel.nbytes * channels * (1 if grouped else channels))
        # Grouped, every channel has its own copy. Otherwise the copies lie on a diagonal of zeros.
        layout = np.ones((channels, 1), bool) if grouped else np.eye(channels, dtype=bool)
        weights = np.kron(layout.reshape(*layout.shape, *ones), kernel)
        result = patch(
            "Conv",
            source,
            weights,
            np.zeros(len(weights), weights.dtype),  # several verifiers expect a bias
            group=channels if grouped else 1,
            **window_attributes(self.windows),
        )
        return patch("Relu", result) if self.relu else result


def window_attributes(windows: Sequence[Window]) -> dict[str, list[int]]:
    """The attributes of a Conv with these windows."""
    return {
        "kernel_shape": [window.size for window in windows],
        "strides": [window.stride for window in windows],
        "dilations": [window.dilation if window.size > 1 else 1 for window in windows],
        "pads": pads(windows),
    }

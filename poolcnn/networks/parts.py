"""The three kinds of layer from which every network is made."""

from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import jax
import numpy as np

from ..checks import whole
from ..layers.layouts import Weights


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Conv:
    """A convolution with ReLU. `kernel` is (M, M, C_in, C_out), its taps `dilation` apart."""

    kernel: Weights
    bias: Weights
    dilation: int = field(default=1, metadata={"static": True})

    @property
    def filter_size(self) -> int:
        """The paper's M: the side of the filter with its zeros written out."""
        return (len(self.kernel) - 1) * self.dilation + 1

    def trimmed(self) -> "Conv":
        """The same layer without the last rows and columns of a NumPy filter that are all zero."""
        if not isinstance(self.kernel, np.ndarray) or self.kernel[-1, -1].any():
            return self
        size = np.argwhere(self.kernel.any(axis=(2, 3))).max(initial=0) + 1
        return replace(self, kernel=self.kernel[:size, :size])

    def dense_kernel(self) -> np.ndarray:
        """The filter with its zeros written out."""
        dense = np.zeros((self.filter_size,) * 2 + self.kernel.shape[2:], self.kernel.dtype)
        dense[:: self.dilation, :: self.dilation] = self.kernel
        return dense


@jax.tree_util.register_static
@dataclass(frozen=True)
class MaxPool:
    """Local max-pooling over windows of `size` × `size`."""

    size: int


@jax.tree_util.register_static
@dataclass(frozen=True)
class Subsample:
    """Keeps every `size`-th row and column."""

    size: int


Layer = Conv | MaxPool | Subsample


def glorot_limit(shape: tuple[int, ...]) -> float:
    """Glorot draws a filter or output weights uniformly between minus and plus this."""
    *window, fan_in, fan_out = shape if len(shape) > 1 else (*shape, 1)
    return (6 / (prod(window) * (fan_in + fan_out))) ** 0.5


def is_glorot_draw(weights: np.ndarray) -> bool:
    """Whether these can have been drawn so: all in the range, none zero, and no size repeated."""
    sizes = np.abs(weights.ravel()[:8])  # in a long draw, rounding does repeat some
    limit = np.asarray(glorot_limit(weights.shape), weights.dtype)
    return bool(np.abs(weights).max() <= limit and len({0, *sizes.tolist()}) > len(sizes))


def as_weights(values: Any) -> Weights:
    """A floating array that nothing else can change. NumPy stays NumPy, and keeps its float64."""
    weights = values if isinstance(values, jax.Array) else np.array(values)
    return weights if weights.dtype.kind == "f" else weights.astype(np.float32)


def parse_layer(layer: Layer | tuple) -> Layer:
    """Read a layer from its tuple, or check one that is already an object."""
    match layer:
        case ("conv", kernel, bias):
            return Conv(as_weights(kernel), as_weights(bias))
        case ("conv", kernel, bias, dilation) | Conv(kernel, bias, dilation):
            return Conv(as_weights(kernel), as_weights(bias), whole("dilation", dilation))
        case ("max", size) | MaxPool(size):
            return MaxPool(whole("size", size))
        case ("sub", size) | Subsample(size):
            return Subsample(whole("size", size))
    raise ValueError(
        "a layer is ('conv', kernel, bias), ('conv', kernel, bias, dilation), ('max', size) "
        f"or ('sub', size), got {layer!r:.60}"
    )


def plain_layer(layer: Layer) -> tuple:
    """Write a layer as a tuple of NumPy arrays and numbers."""
    if isinstance(layer, Conv):
        return "conv", layer.dense_kernel(), np.array(layer.bias)
    return "max" if isinstance(layer, MaxPool) else "sub", layer.size

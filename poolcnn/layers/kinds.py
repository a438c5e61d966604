"""The kinds of layer from which every network is made. `base.py` says what a kind has."""

from dataclasses import dataclass, field, replace
from math import gcd
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..checks import Shape, whole
from ..kernels.correlation import convolve, correlate
from ..kernels.geometry import Axis, Geometry
from ..kernels.pooled import pooled
from ..kernels.pooling import window_maxima, window_means
from .base import Graph, Layer, kind
from .grids import Grid, pooled_shape, shape_of
from .weights import Weights, as_weights, check_filter


@dataclass(frozen=True, eq=False, repr=False)
class Filter(Layer):
    """A layer whose outputs are a function, entry by entry, of a filter's sums plus a bias."""

    kernel: Weights
    bias: Weights
    dilation: int = field(default=1, metadata={"static": True})

    weight_names = ("kernel", "bias")
    stride: ClassVar[int] = 1

    @classmethod
    def checked(cls, kernel: Any, bias: Any, dilation: int = 1) -> Self:
        """The layer, with weights of its own that are floats."""
        return cls(as_weights(kernel), as_weights(bias), whole("dilation", dilation))

    def plain(self) -> tuple:
        """The layer as a tuple, with a dilated kernel's zeros written out."""
        return self.tag, self.dense_kernel(), np.array(self.bias)

    @property
    def number(self) -> int:
        """The dilation."""
        return self.dilation

    @property
    def filter_size(self) -> int:
        """The paper's M: the side of the filter with its zeros written out."""
        return (len(self.kernel) - 1) * self.dilation + 1

    @property
    def window(self) -> int:
        """The filter's size."""
        return self.filter_size

    @property
    def in_channels(self) -> int:
        """The channels that the kernel reads."""
        return self.kernel.shape[2]

    @property
    def label(self) -> str:
        """Its kind and size in a few words."""
        side, dilation = len(self.kernel), f", dilation {self.dilation}" * (self.dilation > 1)
        return f"{type(self).__name__} {side}×{side}{dilation}"

    def channels_after(self, channels: int | None) -> int | None:
        """The channels of the output. Raises a ValueError if the weights do not fit the input."""
        return check_filter(self.kernel, self.bias, channels)

    def needs(self, wanted: Grid, input_shape: Shape) -> Grid:
        """The inputs on which the wanted outputs depend."""
        # Lemma 3 backwards: a factor common to stride and dilation is a subsampling of the input.
        spacing = gcd(wanted.spacing, self.dilation if len(self.kernel) > 1 else 0)
        return Grid(pooled_shape(wanted.extent(self.window, input_shape), spacing), spacing)

    def sums(self, x: Array, given: Grid, wanted: Grid) -> Array:
        """The wanted outputs before bias and activation."""
        return correlate(x, *self._filter(x, given, wanted))

    def affine(self, x: Array, given: Grid, wanted: Grid) -> Array:
        """The wanted outputs before the activation."""
        return self.sums(x, given, wanted) + jnp.asarray(self.bias, x.dtype)[:, None, None, None]

    def affine_to_onnx(self, graph: Graph, x: str) -> str:
        """The same as an ONNX node."""
        kernel, reach = np.transpose(self.kernel, (3, 2, 0, 1)), self.window - 1
        pads, dilations = [0, 0, reach, reach], [self.dilation] * 2
        return graph("Conv", x, kernel, self.bias, pads=pads, dilations=dilations)

    def trimmed(self) -> Self:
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

    def __repr__(self) -> str:
        kernel, bias = (getattr(each, "shape", each) for each in (self.kernel, self.bias))
        return f"{type(self).__name__}(kernel={kernel}, bias={bias}, dilation={self.dilation})"

    def _filter(self, x: Array, given: Grid, wanted: Grid) -> tuple[Array, Geometry]:
        stride = wanted.spacing // given.spacing
        dilation = max(self.dilation // given.spacing, 1)
        # Taps that lie past the map at every position only ever meet zeros.
        rows, columns = (
            Axis(inputs, outputs, min(len(self.kernel), -(-inputs // dilation)), stride, dilation)
            for inputs, outputs in zip(shape_of(x), wanted.shape, strict=True)
        )
        taps = jnp.asarray(self.kernel[: rows.taps, : columns.taps], x.dtype)
        return taps, Geometry(rows, columns)


@kind
class Conv(Filter):
    """A convolution with ReLU. `kernel` is (M, M, C_in, C_out), its taps `dilation` apart."""

    tag = "conv"
    ignores_zeros = "always"
    output_sign = "non-negative"

    def forward(self, x: Array, given: Grid, wanted: Grid) -> Array:
        """The wanted outputs."""
        taps, geometry = self._filter(x, given, wanted)
        return convolve(x, taps, jnp.asarray(self.bias, x.dtype), geometry)

    def maxima(self, x: Array, given: Grid, wanted: Grid, of_sums: bool) -> Array:
        """The 2×2 maxima of the wanted outputs, or of their `sums`."""
        taps, geometry = self._filter(x, given, wanted)
        return pooled(x, taps, None if of_sums else jnp.asarray(self.bias, x.dtype), geometry)

    def to_onnx(self, graph: Graph, x: str, shape: Shape) -> str:
        """The layer as ONNX nodes."""
        return graph("Relu", self.affine_to_onnx(graph, x))


@kind
class LinearConv(Filter):
    """A convolution without the ReLU. It has the fields of a `Conv`, and is never normalised."""

    tag = "linear"
    ignores_zeros = "always"

    def forward(self, x: Array, given: Grid, wanted: Grid) -> Array:
        """The wanted outputs."""
        return self.affine(x, given, wanted)

    def to_onnx(self, graph: Graph, x: str, shape: Shape) -> str:
        """The layer as ONNX nodes."""
        return self.affine_to_onnx(graph, x)


@dataclass(frozen=True)
class Pooling(Layer):
    """A layer without weights that keeps one value for each square of each channel."""

    size: int = field(metadata={"static": True})

    @classmethod
    def checked(cls, size: int) -> Self:
        """The layer, if its size is a whole number."""
        return cls(whole("size", size))

    @property
    def number(self) -> int:
        """The size."""
        return self.size

    @property
    def stride(self) -> int:
        """The squares do not overlap."""
        return self.size

    @property
    def window(self) -> int:
        """The side of the square that one output reads."""
        return self.size

    def channels_after(self, channels: int | None) -> int | None:
        """The channels of the output."""
        return channels

    def _onnx_windows(self, shape: Shape) -> dict[str, list[int]]:
        pads = [0, 0, *(-side % self.size for side in shape)]
        return {"kernel_shape": [self.size] * 2, "strides": [self.size] * 2, "pads": pads}


@kind
class MaxPool(Pooling):
    """The maximum of each window of `size` × `size`, cut at the border."""

    tag = "max"
    commutes_with_relu = True
    ignores_zeros = "if non-negative"
    output_sign = "kept"

    def forward(self, x: Array, given: Grid, wanted: Grid) -> Array:
        """The wanted outputs."""
        return wanted.take(window_maxima(x, (self.size, self.size)))

    def to_onnx(self, graph: Graph, x: str, shape: Shape) -> str:
        """The layer as ONNX nodes."""
        return graph("MaxPool", x, **self._onnx_windows(shape))


@kind
class AveragePool(Pooling):
    """The mean of each window of `size` × `size`, with zeros outside the map."""

    tag = "avg"
    ignores_zeros = "always"
    output_sign = "kept"

    def forward(self, x: Array, given: Grid, wanted: Grid) -> Array:
        """The wanted outputs."""
        return wanted.take(window_means(x, (self.size, self.size)))

    def to_onnx(self, graph: Graph, x: str, shape: Shape) -> str:
        """The layer as ONNX nodes."""
        return graph("AveragePool", x, count_include_pad=1, **self._onnx_windows(shape))


@kind
class Subsample(Pooling):
    """Keeps every `size`-th row and column."""

    tag = "sub"
    commutes_with_relu = True
    ignores_zeros = "always"
    output_sign = "kept"

    @property
    def window(self) -> int:
        """An output reads one input."""
        return 1

    def needs(self, wanted: Grid, input_shape: Shape) -> Grid:
        """Only the inputs that are kept, so the layer before computes no others."""
        return Grid(wanted.shape, wanted.spacing * self.size)

    def forward(self, x: Array, given: Grid, wanted: Grid) -> Array:
        """The wanted outputs, which are just what is given."""
        return x

    def to_onnx(self, graph: Graph, x: str, shape: Shape) -> str:
        """The layer as ONNX nodes."""
        return graph("Slice", x, [0, 0], shape, [2, 3], [self.size] * 2)

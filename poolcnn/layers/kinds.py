"""The kinds of layer from which every network is made. Each owns all of its behaviour.

A kind has:

- `tag`, `number` and `weight_names`, its plain form as a tuple and in a model file;
- `window` and `stride`: an output reads a square of `window` inputs, and its neighbour reads one
  that lies `stride` further on;
- `needs`, the positions of its input on which the wanted outputs depend;
- `forward`, from a map (C, H, W, N) that holds just those to one that holds the wanted outputs;
- `to_onnx`, the same on whole maps (N, C, H, W), as nodes of a graph.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import gcd
from typing import Any, ClassVar, Self, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..checks import Shape, whole
from ..kernels.correlation import convolve, correlate
from ..kernels.geometry import Axis, Geometry
from ..kernels.pooling import window_maxima, window_means
from .grids import Grid, pooled_shape, shape_of
from .weights import Weights, as_weights, check_filter

# `graph("Relu", x)` adds a node to an ONNX graph, and returns the name of its result.
Graph = Callable[..., str]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Conv:
    """A convolution with ReLU. `kernel` is (M, M, C_in, C_out), its taps `dilation` apart."""

    kernel: Weights
    bias: Weights
    dilation: int = field(default=1, metadata={"static": True})

    tag: ClassVar[str] = "conv"
    weight_names: ClassVar[tuple[str, ...]] = ("kernel", "bias")
    stride: ClassVar[int] = 1
    commutes_with_relu: ClassVar[bool] = False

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

    window = filter_size

    def channels_after(self, channels: int | None) -> int | None:
        """The channels of the output. Raises a ValueError if the weights do not fit the input."""
        return check_filter(self.kernel, self.bias, channels)

    def needs(self, wanted: Grid, input_shape: Shape) -> Grid:
        """The inputs on which the wanted outputs depend."""
        # Lemma 3 backwards: a factor common to stride and dilation is a subsampling of the input.
        spacing = gcd(wanted.spacing, self.dilation if len(self.kernel) > 1 else 0)
        return Grid(pooled_shape(wanted.extent(self.window, input_shape), spacing), spacing)

    def forward(self, x: Array, given: Grid, wanted: Grid) -> Array:
        """The wanted outputs."""
        taps, geometry = self._filter(x, given, wanted)
        return convolve(x, taps, jnp.asarray(self.bias, x.dtype), geometry)

    def sums(self, x: Array, given: Grid, wanted: Grid) -> Array:
        """The wanted outputs before bias and ReLU."""
        return correlate(x, *self._filter(x, given, wanted))

    def to_onnx(self, graph: Graph, x: str, shape: Shape) -> str:
        """The layer as ONNX nodes."""
        kernel, reach = np.transpose(self.kernel, (3, 2, 0, 1)), self.window - 1
        pads, dilations = [0, 0, reach, reach], [self.dilation] * 2
        return graph("Relu", graph("Conv", x, kernel, self.bias, pads=pads, dilations=dilations))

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

    def __repr__(self) -> str:
        kernel, bias = (getattr(each, "shape", each) for each in (self.kernel, self.bias))
        return f"Conv(kernel={kernel}, bias={bias}, dilation={self.dilation})"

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


@dataclass(frozen=True)
class _Pooling:
    """A layer without weights that keeps one value for each square of `size` × `size`."""

    size: int

    tag: ClassVar[str]
    weight_names: ClassVar[tuple[str, ...]] = ()
    # Whether the layer gives the same before a bias and a ReLU as after them.
    commutes_with_relu: ClassVar[bool] = True

    @classmethod
    def checked(cls, size: int) -> Self:
        """The layer, if its size is a whole number."""
        return cls(whole("size", size))

    def plain(self) -> tuple:
        """The layer as a tuple."""
        return self.tag, self.size

    @property
    def number(self) -> int:
        """The size."""
        return self.size

    stride = number

    @property
    def window(self) -> int:
        """The side of the square that one output reads."""
        return self.size

    def channels_after(self, channels: int | None) -> int | None:
        """The channels of the output."""
        return channels

    def needs(self, wanted: Grid, input_shape: Shape) -> Grid:
        """The inputs on which the wanted outputs depend."""
        return Grid(Grid(wanted.shape, wanted.spacing * self.size).extent(self.size, input_shape))

    def _onnx_windows(self, shape: Shape) -> dict[str, list[int]]:
        pads = [0, 0, *(-side % self.size for side in shape)]
        return {"kernel_shape": [self.size] * 2, "strides": [self.size] * 2, "pads": pads}


@jax.tree_util.register_static
class MaxPool(_Pooling):
    """The maximum of each window of `size` × `size`, cut at the border."""

    tag = "max"

    def forward(self, x: Array, given: Grid, wanted: Grid) -> Array:
        """The wanted outputs."""
        return wanted.take(window_maxima(x, (self.size, self.size)))

    def to_onnx(self, graph: Graph, x: str, shape: Shape) -> str:
        """The layer as ONNX nodes."""
        return graph("MaxPool", x, **self._onnx_windows(shape))


@jax.tree_util.register_static
class AveragePool(_Pooling):
    """The mean of each window of `size` × `size`, with zeros outside the map."""

    tag = "avg"
    commutes_with_relu = False

    def forward(self, x: Array, given: Grid, wanted: Grid) -> Array:
        """The wanted outputs."""
        return wanted.take(window_means(x, (self.size, self.size)))

    def to_onnx(self, graph: Graph, x: str, shape: Shape) -> str:
        """The layer as ONNX nodes."""
        return graph("AveragePool", x, count_include_pad=1, **self._onnx_windows(shape))


@jax.tree_util.register_static
class Subsample(_Pooling):
    """Keeps every `size`-th row and column."""

    tag = "sub"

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


Pooling = MaxPool | AveragePool | Subsample
Layer = Conv | Pooling
KINDS: dict[str, Any] = {kind.tag: kind for kind in get_args(Layer)}


def parse_layer(layer: Layer | tuple) -> Layer:
    """Read a layer from its tuple, or check one that is already an object."""
    if isinstance(layer, Layer):
        return layer.checked(*(getattr(layer, name) for name in layer.weight_names), layer.number)  # type: ignore[call-arg]
    if isinstance(layer, tuple | list) and layer and (kind := KINDS.get(str(layer[0]))):
        # A layer with weights may leave its number out.
        weights = len(kind.weight_names)
        if len(layer) - 1 in (weights + 1, weights or 1):
            return kind.checked(*layer[1:])
    poolings = ", ".join(f"({kind.tag!r}, size)" for kind in get_args(Pooling))
    raise ValueError(
        f"a layer is ('conv', kernel, bias), ('conv', kernel, bias, dilation), {poolings}; "
        f"got {layer!r:.60}"
    )

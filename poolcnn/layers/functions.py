"""The paper's layers as pure functions on (N, H, W, C)."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import ArrayLike, Float, Real

from ..checks import Shape, bounds_within, whole
from ..kernels.cutting import swap
from ..kernels.meshes import keeps_batch_sharding
from .base import Layer
from .grids import Grid, pooled_shape, shape_of
from .kinds import AveragePool, Conv, Filter, LinearConv, MaxPool, Subsample
from .output import reduced_scores
from .weights import check_filter, check_output_weights, in_native_order


def conv_layer(
    x: Real[ArrayLike, "n h w c"], kernel: ArrayLike, bias: ArrayLike, dilation: int = 1
) -> Float[Array, "n h w k"]:
    """A convolution with ReLU, the paper's equation (10).

    `y[i, j, o] = relu(bias[o] + Σ kernel[u, v, c, o] · x[i + dilation·u, j + dilation·v, c])`,
    where x is zero below and to the right of the image, so the size is kept.

    Args:
        x: Images or feature maps.
        kernel: The filter, of shape (M, M, C_in, C_out).
        bias: One value for each output channel.
        dilation: The distance between the filter's taps.

    Examples:
        >>> x = np.arange(4).reshape(1, 2, 2, 1)
        >>> poolcnn.conv_layer(x, np.ones((2, 2, 1, 1)), bias=[-4])[0, :, :, 0].tolist()
        [[2.0, 0.0], [1.0, 0.0]]
    """
    return _filtered(Conv, x, kernel, bias, dilation)


def linear_conv(
    x: Real[ArrayLike, "n h w c"], kernel: ArrayLike, bias: ArrayLike, dilation: int = 1
) -> Float[Array, "n h w k"]:
    """`conv_layer` without the ReLU, to put before an activation of your own.

    Examples:
        >>> x = np.arange(4).reshape(1, 2, 2, 1)
        >>> poolcnn.linear_conv(x, np.ones((2, 2, 1, 1)), bias=[-4])[0, :, :, 0].tolist()
        [[2.0, 0.0], [1.0, -1.0]]
    """
    return _filtered(LinearConv, x, kernel, bias, dilation)


def max_pool(x: Real[ArrayLike, "n h w c"], size: int) -> Float[Array, "n rows columns c"]:
    """The maximum of each `size` × `size` window. Windows at the border are cut, not dropped.

    Examples:
        >>> poolcnn.max_pool(np.arange(9).reshape(1, 3, 3, 1), 2)[0, :, :, 0].tolist()
        [[4.0, 5.0], [7.0, 8.0]]
    """
    return _applied(MaxPool.checked(size), _checked(x))


def average_pool(x: Real[ArrayLike, "n h w c"], size: int) -> Float[Array, "n rows columns c"]:
    """The sum of each `size` × `size` window divided by `size`², with zeros outside the image.

    Examples:
        >>> poolcnn.average_pool(np.arange(9).reshape(1, 3, 3, 1), 2)[0, :, :, 0].tolist()
        [[2.0, 1.75], [3.25, 2.0]]
    """
    return _applied(AveragePool.checked(size), _checked(x))


def subsample(x: Real[ArrayLike, "n h w c"], size: int) -> Float[Array, "n rows columns c"]:
    """Every `size`-th row and column, starting with the first.

    Examples:
        >>> poolcnn.subsample(np.arange(9).reshape(1, 3, 3, 1), 2)[0, :, :, 0].tolist()
        [[0.0, 2.0], [6.0, 8.0]]
    """
    return _applied(Subsample.checked(size), _checked(x))


def global_max(
    x: Real[ArrayLike, "n h w c"], weights: ArrayLike, bounds: Shape | None = None
) -> Array:
    """The output layer: the largest weighted sum of channels, with no bias and no ReLU.

    Args:
        x: Feature maps.
        weights: Of shape (C,) for a result (N,), or (C, outputs) for (N, outputs).
        bounds: How many leading rows and columns compete; None for all.

    Examples:
        >>> poolcnn.global_max(np.arange(9).reshape(1, 3, 3, 1), [10], bounds=(2, 2)).tolist()
        [40.0]
    """
    weights = _as_array(weights)
    x = _checked(x, weights)
    check_output_weights("weights", weights, x.shape[3])
    rows, columns = bounds_within(bounds, shape_of(x))
    return _largest_score(weights, x[:, :rows, :columns])


def _filtered(
    kind: type[Filter], x: ArrayLike, kernel: ArrayLike, bias: ArrayLike, dilation: int
) -> Array:
    kernel, bias = _as_array(kernel), _as_array(bias)
    x = _checked(x, kernel, bias)
    check_filter(kernel, bias, x.shape[3])
    return _applied(kind(kernel, bias, whole("dilation", dilation)), x)


@jax.jit
@keeps_batch_sharding
def _applied(layer: Layer, x: Array) -> Array:
    wanted = Grid(pooled_shape(shape_of(x), layer.stride))
    given = layer.needs(wanted, shape_of(x))
    return swap(layer.forward(swap(given.take(x)), given, wanted))


@jax.jit
@keeps_batch_sharding
def _largest_score(weights: Array, x: Array) -> Array:
    return reduced_scores(swap(x), weights, "max")


def _as_array(values: ArrayLike) -> Array:
    return jnp.asarray(in_native_order(values))


def _checked(x: ArrayLike, *weights: Array) -> Array:
    x = _as_array(x)
    if x.ndim != 4 or 0 in x.shape[1:]:
        raise ValueError(f"x must have shape (N, H, W, C), got {x.shape}; grey is x[..., None]")
    return x.astype(jnp.result_type(x, *weights, jnp.float32))

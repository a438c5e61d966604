"""The paper's layers as pure functions on (N, H, W, C)."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import ArrayLike, Float, Real

from ..checks import Shape, bounds_within, whole
from . import maps
from .layouts import Layout
from .weight_checks import check_filter, check_output_weights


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
    kernel, bias = jnp.asarray(kernel), jnp.asarray(bias)
    x = _checked(x, kernel, bias)
    outputs = check_filter(kernel, bias, x.shape[3])
    layout = Layout.choose(len(x), x.shape[1] * x.shape[2], outputs, differentiated=False)
    sums = layout.convolve(layout.swap(x), kernel, maps.shape_of(x), 1, whole("dilation", dilation))
    return layout.swap(maps.relu(sums + layout.per_channel(bias), layout))


def max_pool(x: Real[ArrayLike, "n h w c"], size: int) -> Float[Array, "n rows columns c"]:
    """The maximum of each `size` × `size` window. Windows at the border are cut, not dropped.

    Examples:
        >>> poolcnn.max_pool(np.arange(9).reshape(1, 3, 3, 1), 2)[0, :, :, 0].tolist()
        [[4.0, 5.0], [7.0, 8.0]]
    """
    return maps.max_pool(_checked(x), whole("size", size), Layout.CHANNELS_LAST)


def subsample(x: Real[ArrayLike, "n h w c"], size: int) -> Float[Array, "n rows columns c"]:
    """Every `size`-th row and column, starting with the first.

    Examples:
        >>> poolcnn.subsample(np.arange(9).reshape(1, 3, 3, 1), 2)[0, :, :, 0].tolist()
        [[0.0, 2.0], [6.0, 8.0]]
    """
    x, size = _checked(x), whole("size", size)
    return maps.subsample(x, size, maps.pooled_shape(maps.shape_of(x), size))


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
    weights = jnp.asarray(weights)
    x = _checked(x, weights)
    check_output_weights("weights", weights, x.shape[3])
    rows, columns = bounds_within(bounds, maps.shape_of(x))
    return maps.global_max(x[:, :rows, :columns], weights, Layout.CHANNELS_LAST)


def _checked(x: ArrayLike, *weights: Array) -> Array:
    x = jnp.asarray(x)
    if x.ndim != 4 or 0 in x.shape[1:]:
        raise ValueError(f"x must have shape (N, H, W, C), got {x.shape}; grey is x[..., None]")
    return x.astype(maps.float_dtype(x, *weights))

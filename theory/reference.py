"""The paper's layers in plain NumPy, written to be read beside their definitions."""

from collections.abc import Callable, Sequence

import numpy as np


def correlate(x: np.ndarray, kernel: np.ndarray, dilation: int = 1) -> np.ndarray:
    """A filter's sums on (N, H, W, C): zeros lie below and to the right of the image."""
    _, height, width, _ = x.shape
    reach = (len(kernel) - 1) * dilation
    padded = np.pad(x, ((0, 0), (0, reach), (0, reach), (0, 0)))
    total = np.zeros((*x.shape[:3], kernel.shape[3]), np.result_type(x, kernel))
    for u, v in np.argwhere(np.any(kernel, axis=(2, 3))):  # the rewrites' taps are mostly zero
        i, j = u * dilation, v * dilation
        total += padded[:, i : i + height, j : j + width] @ kernel[u, v]
    return total


def linear_conv(
    x: np.ndarray, kernel: np.ndarray, bias: np.ndarray, dilation: int = 1
) -> np.ndarray:
    """The filter's sums and the bias."""
    return correlate(x, kernel, dilation) + np.asarray(bias)


def conv_layer(
    x: np.ndarray, kernel: np.ndarray, bias: np.ndarray, dilation: int = 1
) -> np.ndarray:
    """Equation (10): the filter's sums, the bias and the ReLU."""
    return np.maximum(linear_conv(x, kernel, bias, dilation), 0)


def max_pool(x: np.ndarray, size: int) -> np.ndarray:
    """The maximum of each window, cut at the border."""
    rows = np.maximum.reduceat(x, np.arange(0, x.shape[1], size), axis=1)
    return np.maximum.reduceat(rows, np.arange(0, x.shape[2], size), axis=2)


def average_pool(x: np.ndarray, size: int) -> np.ndarray:
    """The sum of each window, with zeros outside, divided by its area."""
    rows = np.add.reduceat(x, np.arange(0, x.shape[1], size), axis=1)
    return np.add.reduceat(rows, np.arange(0, x.shape[2], size), axis=2) / size**2


def subsample(x: np.ndarray, size: int) -> np.ndarray:
    """The first entry of each window."""
    return x[:, ::size, ::size]


def global_max(x: np.ndarray, weights: np.ndarray, bounds: tuple[int, int] | None) -> np.ndarray:
    """The largest weighted sum of channels within the bounds."""
    return _scores(x, weights, bounds).max(axis=(1, 2))


def global_mean(x: np.ndarray, weights: np.ndarray, bounds: tuple[int, int] | None) -> np.ndarray:
    """The mean weighted sum of channels within the bounds."""
    return _scores(x, weights, bounds).mean(axis=(1, 2))


def _scores(x: np.ndarray, weights: np.ndarray, bounds: tuple[int, int] | None) -> np.ndarray:
    rows, columns = bounds or x.shape[1:3]
    return x[:, :rows, :columns] @ weights


def dense_head(x: np.ndarray, head: Sequence[tuple]) -> np.ndarray:
    """Remark 1: dense layers on the maxima, with a ReLU between two of them."""
    for index, (weights, bias) in enumerate(head):
        x = (np.maximum(x, 0) if index else x) @ np.asarray(weights) + np.asarray(bias)
    return x[:, 0] if head and x.shape[1] == 1 else x


LAYERS: dict[str, Callable[..., np.ndarray]] = {
    "conv": conv_layer,
    "linear": linear_conv,
    "max": max_pool,
    "avg": average_pool,
    "sub": subsample,
}


def features(layers: Sequence[tuple], x: np.ndarray) -> np.ndarray:
    """Apply layers written as for `Network.from_layers` to (N, H, W) or (N, H, W, C)."""
    x = x[..., None] if x.ndim == 3 else x
    for kind, *arguments in layers:
        x = LAYERS[kind](x, *arguments)
    return x


def forward(
    layers: Sequence[tuple],
    weights: np.ndarray,
    bounds: tuple[int, int] | None,
    x: np.ndarray,
    reduction: str = "max",
    head: Sequence[tuple] = (),
) -> np.ndarray:
    """A whole network: `forward(*net.to_layers(), images, net.reduction, net.head)`."""
    reduce = {"max": global_max, "mean": global_mean}[reduction]
    return dense_head(reduce(features(layers, x), weights, bounds), head)

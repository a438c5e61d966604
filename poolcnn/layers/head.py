"""The dense head of Remark 1, which combines a network's global maxima."""

from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .base import Graph
from .weights import Weights, as_weights

# For each layer, weights (inputs, outputs) and biases. A ReLU lies between two layers.
Head = tuple[tuple[Weights, Weights], ...]


def as_head(layers: Iterable[tuple[Any, Any]]) -> Head:
    """A head with weights of its own that are floats."""
    return tuple((as_weights(weights), as_weights(bias)) for weights, bias in layers)


def check_head(head: Head, output_weights: Weights) -> None:
    """Check that each layer reads what the one before it gives, and the first the maxima."""
    if head and np.ndim(output_weights) != 2:
        raise ValueError(
            "a head reads one maximum for each column of output_weights, but they have the shape "
            f"{np.shape(output_weights)}; use output_weights[:, None]"
        )
    inputs = np.shape(output_weights)[-1]
    for index, (weights, bias) in enumerate(head):
        if np.ndim(bias) != 1 or not len(bias) or np.shape(weights) != (inputs, len(bias)):
            raise ValueError(
                f"head[{index}] must have weights of shape ({inputs}, outputs) and a bias for each "
                f"output, got {np.shape(weights)} and {np.shape(bias)}"
            )
        inputs = len(bias)


def head_widths(head: Head) -> tuple[int, ...]:
    """The number of maxima, and then of the neurons in each hidden layer."""
    return tuple(len(weights) for weights, _ in head)


def apply_head(head: Head, x: Array) -> Array:
    """The outputs from the maxima (N, m): (N,) for one, else (N, outputs). No head leaves x."""
    for index, (weights, bias) in enumerate(head):
        x = jax.nn.relu(x) if index else x
        x = jnp.matmul(x, jnp.asarray(weights, x.dtype), precision=lax.Precision.HIGHEST)
        x += jnp.asarray(bias, x.dtype)[None]
    return x[:, 0] if head and x.shape[1] == 1 else x


def head_to_onnx(head: Head, graph: Graph, x: str) -> str:
    """The head as ONNX nodes, from (N, m) to (N, outputs)."""
    for index, (weights, bias) in enumerate(head):
        x = graph("Gemm", graph("Relu", x) if index else x, weights, bias)
    return x

"""The objectives of training. Each gives one loss an image."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array

Loss = Callable[[Any, Any], Array]


def squared(outputs: Array, targets: Array) -> Array:
    """The paper's objective, summed over the outputs of each image."""
    return ((outputs - targets) ** 2).reshape(len(outputs), -1).sum(axis=1)


def logistic(outputs: Array, targets: Array) -> Array:
    """Cross-entropy, through a sigmoid for one output and a softmax for several."""
    if outputs.shape[1:] in ((), (1,)):
        return jax.nn.softplus(outputs) - targets * outputs
    return -(targets * jax.nn.log_softmax(outputs)).sum(axis=1)


LOSSES: dict[str, Loss] = {"squared": squared, "logistic": logistic}

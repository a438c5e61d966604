"""Truncation, and Lemma 17: the squared error of a truncated least-squares estimate."""

from math import log
from typing import Any

import numpy as np

from poolcnn.checks import whole

from .capacity import log_covering_bound


def truncate(values: Any, beta: float) -> Any:
    """T_β: the values, NumPy's or JAX's, cut off at −β and β. From β = ½ up it changes no label.

    Examples:
        >>> theory.truncate([-3, 0.25, 7], beta=2).tolist()
        [-2.0, 0.25, 2.0]
    """
    if not beta > 0:
        raise ValueError(f"beta must be positive, got {beta}")
    return (values if hasattr(values, "clip") else np.asarray(values)).clip(-beta, beta)


def least_squares_bound(
    n: int,
    pseudo_dimension: int,
    approximation_error: float,
    *,
    constant: float = 1.0,
    beta: float | None = None,
) -> float:
    """Lemma 17: c·(log n)²·(log N₁ + 1)/n + 2·ε², with Lemma 9's N₁ at the radius 1/(n·β).

    It bounds E|T_β η_n − η|², and by Lemma 16 twice its root bounds the expected excess risk.

    Args:
        n: The sample size.
        pseudo_dimension: Of the class, as from `pseudo_dimension_bound`.
        approximation_error: ε, the distance from η to some network of the class, as from
            `approximate`. The lemma needs it only in the root mean square.
        constant: c. The lemma does not give its value, so the result shows only how the bound
            changes with n and with the class.
        beta: Where the estimate is truncated; by default log n.
    """
    if not (approximation_error >= 0 and constant > 0):
        raise ValueError(
            "approximation_error must be at least 0 and constant positive, got "
            f"{approximation_error} and {constant}"
        )
    beta = log(whole("n", n, 3)) if beta is None else beta
    entropy = log_covering_bound(pseudo_dimension, 1 / (whole("n", n, 3) * beta), beta)
    return constant * log(n) ** 2 * (entropy + 1) / n + 2 * approximation_error**2

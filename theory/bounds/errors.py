"""Lemmas 6 and 16: how an error in the g's reaches η, and an error in η the risk."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from poolcnn.checks import whole

from ..hypotheses import require_probabilities


def approximation_bound(error: float, lipschitz: float, level: int) -> float:
    """Lemma 6: how far a model moves when each g is replaced by σ(ḡ).

    Args:
        error: ε, a bound on |ḡ − g| over [0, 2]⁴, where also |ḡ| ≤ 2.
        lipschitz: C, a Euclidean Lipschitz constant there of every g, with values in [0, 1].
        level: l.

    Returns:
        ε·Σ_{i<l} (2C)^i, which is at most (2C + 1)^l·ε.
    """
    if not (error >= 0 and lipschitz >= 0):
        raise ValueError(f"error and lipschitz must be at least 0, got {error} and {lipschitz}")
    return error * sum((2 * lipschitz) ** i for i in range(whole("level", level)))


def excess_risk(eta: ArrayLike, estimate: ArrayLike, *, logits: bool = False) -> float:
    """How much more often than the Bayes classifier one errs by saying 1 where `estimate` ≥ ½.

    Args:
        eta: P(Y = 1 | X) for each image of a sample.
        estimate: An estimate of it, or predicted labels 0 and 1. A least-squares estimate may
            leave [0, 1].
        logits: Whether `estimate` holds log-odds, which say 1 from 0 up. A network trained with
            `loss="logistic"` gives those, and so does a classifier's `decision_function`.

    Examples:
        >>> theory.excess_risk([0.75], [0.2]), theory.excess_risk([0.75], [0.2], logits=True)
        (0.5, 0.0)
    """
    eta, estimate = _matching(eta, estimate)
    says_one = estimate >= (0 if logits else 0.5)
    return float(np.mean(np.abs(2 * eta - 1) * (says_one != (eta > 0.5))))


def plug_in_bounds(
    eta: ArrayLike, estimate: ArrayLike, *, logits: bool = False
) -> tuple[float, float]:
    """Lemma 16: `excess_risk` ≤ 2·E|η_n − η| ≤ 2·√(E|η_n − η|²). Returns these two bounds.

    The arguments are those of `excess_risk`. With `logits`, η_n is the sigmoid of `estimate`.
    """
    eta, estimate = _matching(eta, estimate)
    errors = np.abs((expit(estimate) if logits else estimate) - eta)
    return 2 * float(errors.mean()), 2 * float(np.sqrt(np.mean(errors**2)))


def _matching(eta: ArrayLike, estimate: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    eta, estimate = np.asarray(eta, float), np.asarray(estimate, float)
    if eta.shape != estimate.shape or not eta.size:
        raise ValueError(
            f"eta has shape {eta.shape} and estimate {estimate.shape}; give one of each an image"
        )
    if np.isnan(estimate).any():
        raise ValueError("estimate holds NaN, which says neither 0 nor 1")
    require_probabilities(eta, "eta's values", "eta comes first, and the estimate second")
    return eta, estimate

"""Corrections to a link: a factor, and an offset for each class.

Each function takes decisions, the index of each image's class and how much each image counts. It
returns the most probable link from those decisions to better ones.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..data.frequencies import effective_count
from ..model.link import Link, logits

# The widths of the normal priors on the factor's logarithm and on the offsets, around zero.
FACTOR_PRIOR, OFFSET_PRIOR = 0.5, 3.5
PRIOR_PER_LOG = 1.7  # half of this lost rare scratches, and changed little on rare digits


def best_factor(decisions: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Link:
    """Scale the decisions, which changes no label."""
    return _most_probable(decisions, _counts(decisions, labels, weights), FACTOR_PRIOR, 0)


def best_offsets(decisions: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Link:
    """Shift the decisions."""
    return _most_probable(decisions, _counts(decisions, labels, weights), 0, OFFSET_PRIOR)


def calibration(decisions: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Link:
    """Scale the decisions on held-out images, and shift those of classes with heavier weights.

    A network learns a rare class's few images by heart, which undoes their extra weight, and then
    scores new ones too low. So a class's offset may move in proportion to the logarithm of that
    weight. On balanced data none moves, since there fitted offsets only added noise.

    A handful of held-out images may all be easy. So, as in Laplace's rule of succession, each class
    gets one imagined image that scores like those of the other classes. The share that this image
    has in the commonest class is taken off all shares.
    """
    counts = _counts(decisions, labels, weights)
    sizes = np.count_nonzero(counts, axis=0)
    mean_weights = counts.sum(axis=0) / sizes.clip(min=1)
    extra_weights = (mean_weights / mean_weights[sizes > 0].min()).clip(min=1)

    shares = 1 / (sizes + 1)
    shares -= shares.min()
    others = counts.sum(axis=1, keepdims=True) - counts
    imagined = others * (counts.sum(axis=0) / others.sum(axis=0).clip(min=1e-12))[None]
    blended = counts + shares[None] * (imagined - counts)
    return _most_probable(decisions, blended, FACTOR_PRIOR, PRIOR_PER_LOG * np.log(extra_weights))


def _counts(decisions: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N, classes): how many observations of each class an image stands for."""
    counts = np.zeros_like(logits(decisions))
    counts[np.arange(len(labels)), labels] = weights * effective_count(weights) / weights.sum()
    return counts


def _most_probable(
    decisions: np.ndarray,
    counts: np.ndarray,
    factor_prior: float,
    offset_priors: np.ndarray | float,
) -> Link:
    # A class without images would only have its offset pushed down, so it takes no part.
    present = (counts.sum(axis=0) > 0) | (not np.any(offset_priors))
    widths = np.append(factor_prior, np.broadcast_to(offset_priors, present.shape)[present])
    arguments = widths, logits(decisions)[:, present], counts[:, present]
    best = widths * minimize(_cost, np.zeros(len(widths)), arguments, "L-BFGS-B", jac=True).x
    offsets = np.zeros(len(present))
    offsets[present] = best[1:]
    offsets = offsets if decisions.ndim == 2 else np.diff(offsets)
    return Link(float(np.exp(best[0])), tuple(offsets.tolist()))


def _cost(
    point: np.ndarray, widths: np.ndarray, scores: np.ndarray, counts: np.ndarray
) -> tuple[float, np.ndarray]:
    """The negative log posterior and its gradient, at a point measured in prior widths."""
    values = widths * point
    scaled = np.exp(values[0]) * scores
    log_probabilities = log_softmax(scaled + values[None, 1:], axis=1)
    residuals = counts.sum(axis=1, keepdims=True) * np.exp(log_probabilities) - counts
    slopes = np.append((residuals * scaled).sum(), residuals.sum(axis=0))
    return point @ point / 2 - (counts * log_probabilities).sum(), point + widths * slopes

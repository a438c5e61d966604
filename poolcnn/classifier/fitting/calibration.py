"""The links that turn the decisions of some candidates into one probability.

Each candidate gets a positive factor, which is its weight, and each class gets an offset. Before
any image is seen the candidates count alike, so with few images they are simply averaged.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..model.link import Link, logits

# The widths of the normal priors on a factor's logarithm and on an offset, around zero.
FACTOR_PRIOR, OFFSET_PRIOR = 1.0, 3.5
CENTRED_OFFSET_PRIOR = 0.3
# Calibration damps a single network's scores, in part for noise that an average of many has not.
# Undoing this share of it, on a log scale, cut the calibration error by more than half.
NOISE_SHARE = 0.45


def calibration(
    decisions: Sequence[np.ndarray],
    labels: np.ndarray,
    counts: np.ndarray,
    *,
    factors: bool = True,
    offsets: float | np.ndarray = OFFSET_PRIOR,
) -> list[Link]:
    """The most probable link for each candidate. The sum of their results is the decision.

    Args:
        decisions: Each candidate's, (N,) for two classes or (N, classes).
        labels: The index of each image's class.
        counts: How many independent observations each image stands for.
        factors: Whether the factors may move from those of a plain average.
        offsets: The width of the prior on each class's offset. At 0 it stays zero.
    """
    scores = np.array([logits(each) for each in decisions], np.float64)
    size, _, classes = scores.shape
    observed = np.eye(classes)[labels] * counts[:, None]
    # A class without images would only have its offset pushed down, so it keeps zero.
    widths = np.append([FACTOR_PRIOR * factors] * size, offsets * observed.any(axis=0))
    arguments = widths, scores / size, observed
    best = widths * minimize(_cost, np.zeros(len(widths)), arguments, "L-BFGS-B", jac=True).x
    shifts = best[size:] if decisions[0].ndim == 2 else np.diff(best[size:])
    weights = np.exp(best[:size])
    return [
        Link(weight / size, tuple((shifts * weight / weights.sum()).tolist()))
        for weight in weights.tolist()
    ]


def centred_priors(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The offsets' priors for networks that were trained for the very outputs that they give.

    Those need little correction, and a free one added noise on digits. But they learn a rare
    class's few images by heart, which undoes their extra weight, and so score new ones too low.
    """
    mean_weights = np.bincount(labels, weights) / np.bincount(labels)
    return CENTRED_OFFSET_PRIOR + np.log(mean_weights / mean_weights.min())


def for_an_average(links: list[Link], count: int, frequencies: np.ndarray) -> list[Link]:
    """From links that suit one network of each candidate to those for `count` of each."""
    removed = NOISE_SHARE * (1 - 1 / count) / len(links)
    factor = max(sum(link.scale for link in links) ** -removed, 1.0)
    # What the frequencies alone say is no evidence, and is not made any stronger.
    prior = np.log(frequencies) if len(frequencies) > 2 else np.diff(np.log(frequencies))
    sharper = Link(factor, tuple(((1 - factor) * prior / len(links)).tolist()))
    return [link.then(sharper) for link in links]


def _cost(
    point: np.ndarray, widths: np.ndarray, scores: np.ndarray, observed: np.ndarray
) -> tuple[float, np.ndarray]:
    """The negative log posterior and its gradient, at a point measured in prior widths."""
    log_factors, offsets = np.split(widths * point, [len(scores)])
    scaled = np.exp(log_factors)[:, None, None] * scores
    log_probabilities = log_softmax(scaled.sum(axis=0) + offsets[None], axis=1)
    residuals = observed.sum(axis=1, keepdims=True) * np.exp(log_probabilities) - observed
    slopes = np.append((scaled * residuals).sum(axis=(1, 2)), residuals.sum(axis=0))
    return point @ point / 2 - (observed * log_probabilities).sum(), point + widths * slopes

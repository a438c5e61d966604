"""Lemmas 17 and 18: truncating an estimate, and approximating a smooth model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..approximation.whole_models import approximate
from ..bounds.errors import excess_risk
from ..bounds.estimation import truncate
from ..models.hierarchy import Combiner, random_model
from .case import Case, Outcome, require, slack
from .generators import pick_hierarchy

# Smooth and Lipschitz ways to make one value in [0, 1] of two.
_STEPS: tuple[Callable[[Any, Any], Any], ...] = (
    lambda x, y: x * y,
    lambda x, y: (x - y) ** 2,
    lambda x, y: (x**3 + y) / 2,
    lambda x, y: x / (1 + y),
    lambda x, y: np.exp(-x - y),
    lambda x, y: (1 + np.sin(4 * x - y)) / 2,
    lambda x, y: np.tanh(abs(x - 2 * y)),
    lambda x, y: np.maximum(x, 1 - y),
    lambda x, y: (np.sqrt(1 + 3 * x) - y).clip(0, 1),
)


def truncation_does_no_harm(case: Case) -> Outcome:
    """Lemma 17's first step: truncation at β ≥ 1 moves no estimate away from η or across ½."""
    points, beta = case.pick(1, 50), 1 + case.pick(0, 8) / 4
    eta = case.rng.random(points)
    estimate = eta + case.rng.normal(0, 2.0 ** case.pick(-1, 3), points)
    cut = truncate(estimate, beta)
    require(np.abs(cut).max() <= beta, f"a value is left beyond {beta}")
    require(excess_risk(eta, cut) == excess_risk(eta, estimate), "truncation changed a label")
    after, before = (float(np.mean((each - eta) ** 2)) for each in (cut, estimate))
    return Outcome((points, beta), slack=slack(after, before))


def smooth_models_are_approximated(case: Case) -> Outcome:
    """Lemma 18: a model of random formulas is within the guaranteed error of its networks."""
    features, pools = pick_hierarchy(case, highest=2)
    tolerance = 2.0 ** -case.pick(3, 10)

    def formula(_: np.random.Generator) -> Combiner:
        left, right, top = (case.one_of(_STEPS) for _ in range(3))
        return lambda a, b, c, d: top(left(a, b), right(c, d))

    model = random_model(features, pools, case.rng, formula)
    close = approximate(model, tolerance)
    require(close.guaranteed, f"the error is not guaranteed: {close.unproved}")
    slack(close.error, tolerance)
    # Images of one window leave the global maximum no way to hide an error.
    images = case.rng.beta(0.5, 0.5, (500, 2**model.level, 2**model.level))
    moved = np.abs(close.model.eta(images) - model.eta(images)).max()
    sizes = (close.hidden_layers, close.neurons)
    return Outcome((features, pools, sizes), slack=slack(moved, close.error or tolerance))

"""Lemmas 4, 6, 8 and 16: claims about sizes and errors, which build no network."""

from math import ceil, prod

import numpy as np

from .. import reference
from ..bounds.errors import approximation_bound, excess_risk, plug_in_bounds
from ..models.hierarchy import Combiner, random_model
from ..models.relu import ReluNetwork, ramp
from .case import ROUNDING, Case, Outcome, require, slack
from .generators import pick_fitting_shape, pick_hierarchy


def two_subsamplings_are_one(case: Case) -> Outcome:
    """Lemma 4: subsampling by a keeps ⌈d/a⌉ rows, and by a and then b is subsampling by a·b."""
    a, b, shape = case.pick(1, 9), case.pick(1, 9), case.shape(1, 100)
    positions = np.arange(prod(shape)).reshape(1, *shape, 1)
    once = reference.subsample(positions, a)
    require(
        once.shape[1:3] == tuple(ceil(d / a) for d in shape),
        f"subsampling {shape} by {a} leaves {once.shape[1:3]}",
    )
    require(
        np.array_equal(reference.subsample(once, b), reference.subsample(positions, a * b)),
        f"subsampling {shape} by {a} and by {b} is not subsampling by {a * b}",
    )
    return Outcome((a, b))


def errors_in_g_stay_bounded(case: Case) -> Outcome:
    """Lemma 6: an error ε in each C-Lipschitz g moves η by at most ε·Σ (2C)^i ≤ (2C + 1)^l·ε."""
    features, pools = pick_hierarchy(case, highest=3)
    level = len(pools) + 1
    lipschitz, error = case.pick(1, 8) / 4, 2.0 ** -case.pick(1, 10)
    frequency, shape = case.pick(0, 20), case.shape(2**level, 2**level + 7)

    def steep_ramp(rng: np.random.Generator) -> ReluNetwork:
        weights = rng.normal(0.5, 1, 4)
        weights *= lipschitz / np.linalg.norm(weights)
        return ramp(weights, (1 - weights.sum()) / 2)

    def disturbed(g: Combiner) -> Combiner:
        return lambda *x: (g(*x) + error * np.cos(frequency * sum(x))).clip(0)

    def draw() -> tuple[tuple, np.ndarray]:
        model = random_model(features, pools, case.rng, steep_ramp)
        images = case.images(*shape).astype(float)
        # A flat g shrinks the spread at every level, which says nothing about being dead.
        return (model, images), model.eta(images) / min(lipschitz, 1) ** level

    (model, images), _ = case.varying(draw)
    moved = np.abs(model.map_functions(disturbed).eta(images) - model.eta(images)).max()
    bound = approximation_bound(error, lipschitz, level)
    slack(bound, (2 * lipschitz + 1) ** level * error)
    return Outcome((features, pools), slack=slack(moved, bound))


def no_window_is_cut(case: Case) -> Outcome:
    """Lemma 8: under (18), d(r) = (d − 2^r + 1)/P_r, so each pool divides the map before it."""
    features, pools = pick_hierarchy(case, highest=5)
    shape = pick_fitting_shape(case, len(pools) + 1, most=4)
    model = random_model(features, pools, case.rng)
    computed = [z.shape[1:3] for z in model.feature_maps(np.zeros((1, *shape)))]
    stated = [
        tuple((d - 2**r + 1) / prod(pools[:r]) for d in shape) for r in range(model.level + 1)
    ]
    require(
        computed == model.map_shapes(shape) == stated,
        f"with pools {pools} the maps have the sizes {computed}, not {stated}",
    )
    return Outcome(pools)


def plug_in_risk_is_bounded(case: Case) -> Outcome:
    """Lemma 16: the excess risk has its stated form, and lies below both bounds."""
    points, noise = case.pick(1, 50), 2.0 ** -case.pick(0, 5)
    eta = case.rng.integers(0, 9, points) / 8 if case.pick(0, 1) else case.rng.random(points)
    estimate = eta + noise * case.rng.choice([-1, -0.5, 0.5, 1], points)
    risk = np.where(estimate >= 0.5, 1 - eta, eta).mean()
    excess = risk - np.minimum(eta, 1 - eta).mean()
    stated = excess_risk(eta, estimate)
    require(abs(excess - stated) <= ROUNDING, f"the excess risk is {excess}, not {stated}")
    absolute, squared = plug_in_bounds(eta, estimate)
    slack(absolute, squared)
    return Outcome(points, slack=slack(stated, absolute))

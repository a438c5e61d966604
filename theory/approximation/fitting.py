"""A network for a g of which only values are known. Its error is measured, not proved."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from scipy.stats import qmc
from sklearn.linear_model import orthogonal_mp

from . import arithmetic
from .arithmetic import Value
from .circuits import inputs, sum_of_ramps

RAMP_COUNTS = (8, 16, 32, 64, 128, 256, 512)
FITTED_POINTS, CANDIDATES, DIFFERENCE_STEP = 4096, 2048, 1e-3


@cache
def probe_points(arity: int) -> np.ndarray:
    """Up to 35,169 points of the unit cube, denser near its faces, where fits are worst."""
    spread = (1 - np.cos(np.pi * qmc.Sobol(arity, seed=0).random(2**15))) / 2
    return np.concatenate([spread, _grid(np.linspace(0, 1, 7).tolist(), arity)])


def _grid(values: Sequence[float], arity: int) -> np.ndarray:
    """All points with these coordinates, or above four dimensions as many as in four."""
    if arity <= 4:
        return np.array(list(product(values, repeat=arity)))
    return np.random.default_rng(0).choice(values, (len(values) ** 4, arity))


def values_at(g: Callable[..., Any], points: np.ndarray) -> np.ndarray:
    """g at each point. It gets copies, in case it writes to its arguments."""
    return np.broadcast_to(np.asarray(g(*points.T.copy()), float), len(points))


def fits(g: Callable[..., Any], arity: int) -> Iterator[Value]:
    """Sums of more and more ramps, chosen greedily by least squares from a fixed random set.

    Errors and Lipschitz constants are the largest at `probe_points`, of which an eighth is fitted.
    """
    points, (weights, biases) = probe_points(arity), _candidates(arity)
    wanted, lipschitz = values_at(g, points), _largest_slope(g, points)
    ramps = (points[:FITTED_POINTS] @ weights.T + biases).clip(0)
    # The greedy choice should see only what a ramp adds to an affine function.
    affine = arity + 1
    plain, _ = np.linalg.qr(ramps[:, :affine])
    bends = ramps[:, affine:] - plain @ (plain.T @ ramps[:, affine:])
    bends /= np.linalg.norm(bends, axis=0) + 1e-9
    for count in RAMP_COUNTS:
        # It warns when it stops early, since the fit is exact.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Orthogonal matching pursuit ended prematurely")
            bent = max(count - affine, 1)
            picked = orthogonal_mp(bends, wanted[:FITTED_POINTS], n_nonzero_coefs=bent)
        used = np.r_[:affine, affine + np.flatnonzero(picked)]
        factors = np.linalg.lstsq(ramps[:, used], wanted[:FITTED_POINTS])[0]
        fitted = (points @ weights[used].T + biases[used]).clip(0) @ factors
        error = float(np.abs(fitted.clip(0, 1) - wanted).max())
        form = sum_of_ramps(inputs(arity), weights[used], biases[used], factors)
        yield arithmetic.minimum(
            Value(form, -np.inf, np.inf, error, lipschitz), arithmetic.constant(1)
        )


def _candidates(arity: int) -> tuple[np.ndarray, np.ndarray]:
    """The arguments, a constant, and ramps that bend inside the cube.

    Formulas mostly add and subtract their arguments, so half of the ramps do the same.
    """
    rng = np.random.default_rng(0)
    signs = np.array([row for row in _grid((-1, 0, 1), arity).tolist() if row > [0] * arity])
    regular = [
        (row, -knot)
        for row in signs
        for knot in np.arange(row.clip(max=0).sum(), row.clip(0).sum(), 1 / 8)[1:]
    ]
    slanted = rng.normal(size=(max(CANDIDATES - len(regular), 0), arity))
    through = -(slanted * rng.random(slanted.shape)).sum(axis=1)
    weights = np.concatenate([np.eye(arity + 1, arity), [row for row, _ in regular], slanted])
    return weights, np.r_[np.zeros(arity), 1, [bias for _, bias in regular], through]


def _largest_slope(g: Callable[..., Any], points: np.ndarray) -> float:
    start = points.clip(max=1 - DIFFERENCE_STEP)
    moves = [values_at(g, start + step) for step in DIFFERENCE_STEP * np.eye(points.shape[1])]
    return float(np.abs(moves - values_at(g, start)).sum(axis=0).max() / DIFFERENCE_STEP)

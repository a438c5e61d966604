"""Lemmas 10 to 13 and 15: the steps by which Lemma 14 counts what a class can do."""

from itertools import product
from math import log, log2

import numpy as np

from poolcnn import Conv

from .. import reference
from ..bounds.capacity import Polynomials, largest_sample, layer_polynomials, merged
from ..bounds.dimensions import pseudo_dimension, vc_dimension
from .case import Case, Outcome, require, slack
from .generators import pick_class


def pseudo_dimension_is_a_vc_dimension(case: Case) -> Outcome:
    """Lemma 10: a class's pseudo-dimension is the VC dimension of (x, y) ↦ f(x) − y."""
    functions, points, heights = case.pick(1, 16), case.pick(1, 4), case.pick(2, 3)
    values = case.rng.integers(heights, size=(functions, points))
    differences = (values[..., None] - np.arange(heights)[None, None]).reshape(functions, -1)
    direct, through = pseudo_dimension(values), vc_dimension(differences >= 0)
    require(direct == through, f"the pseudo-dimension is {direct}, the VC dimension {through}")
    return Outcome((functions, points, heights))


def layers_merge_into_one(case: Case) -> Outcome:
    """Lemma 11: Π (x_i/w_i)^w_i ≤ (Σ x_i / Σ w_i)^Σ w_i, so the layers' counts merge into one."""
    layers = [
        Polynomials(case.pick(1, 50), case.pick(1, 4), case.pick(1, 20))
        for _ in range(case.pick(1, 5))
    ]
    inputs = case.pick(20, 1000)
    separate = sum(layer.log_sign_patterns(inputs) for layer in layers)
    together = merged(layers).log_sign_patterns(inputs) + (len(layers) - 1) * log(2)
    return Outcome(len(layers), slack=slack(separate / together, 1))


def polynomials_have_few_sign_patterns(case: Case) -> Outcome:
    """Lemma 12: the sign patterns that random polynomials show stay below 2·(2eND/W)^W."""
    variables, degree = case.pick(1, 2), case.pick(1, 3)
    stated = Polynomials(case.pick(variables, 12), degree, variables)
    powers = [each for each in product(range(degree + 1), repeat=variables) if sum(each) <= degree]
    points = case.rng.standard_cauchy((2000, 1, variables))
    monomials = (points ** np.array([powers])).prod(axis=2)
    signs = monomials @ case.rng.normal(size=(len(powers), stated.number)) >= 0
    found = len(np.unique(signs @ 2 ** np.arange(stated.number)))
    return Outcome(stated, slack=slack(found, np.exp(stated.log_sign_patterns(1))))


def layers_are_polynomials(case: Case) -> Outcome:
    """Lemma 13: while no ReLU switches, a layer's sums are polynomials in the weights so far.

    They have the number, the variables and exactly the degree that Lemma 14 counts with.
    """
    model = pick_class(case, "subsample")
    net = model.random_network(0)
    # Each map is followed along one line through the weights, at enough whole steps for any degree.
    steps = np.arange(len(net.convolutions) + 3) - 4
    maps = [case.rng.uniform(0.5, 1, (1, *(model.image_shape or ()), 1))] * len(steps)
    found, weights = [], 0
    for layer in net.layers:
        if isinstance(layer, Conv):
            start, direction = case.rng.uniform(0.5, 1, (2, *layer.kernel.shape))
            kernels = (start + step * direction for step in steps)
            sums = np.array([*map(reference.correlate, maps, kernels)])
            weights += layer.kernel.size + layer.bias.size
            found.append(Polynomials(sums[0].size, _degree(sums), weights))
            active = case.rng.random(sums.shape[1:]) < 0.7
            active[:, 0, 0] = True
            maps = [each * active for each in sums]
        else:
            maps = [reference.features([layer.plain()], each) for each in maps]
    stated = layer_polynomials(model.clone(outputs=None), 1)[:-2]
    require(found == stated, f"the layers have {found}, not {stated}")
    return Outcome(tuple(found))


def powers_of_two_win(case: Case) -> Outcome:
    """Lemma 15: 2^m ≤ 2^L·(m·R/w)^w, with R ≥ 16 and m ≥ w ≥ L, needs m ≤ L + w·log₂(2R·log₂ R)."""
    w, ratio = case.pick(1, 60), 16 * 1.5 ** case.pick(0, 30)
    layers = case.pick(0, w)
    m = np.arange(w, int(4 * w * log2(ratio)))
    largest = m[m <= layers + w * np.log2(m * ratio / w)].max()
    return Outcome((layers, w), slack=slack(largest, largest_sample(layers, w, ratio)))


def _degree(values: np.ndarray) -> int:
    """The degree of polynomials, from their values at even steps along the first axis."""
    noise = 1e-10 * np.abs(values).max()
    orders = range(len(values))
    return max(k for k in orders if np.abs(np.diff(values, k, axis=0)).max() > noise)

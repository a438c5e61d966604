"""ReLU networks written as arithmetic on their neurons, and then laid out in layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import isclose

import numpy as np

from ..models.relu import ReluNetwork

# A long sum is spread over layers, this many terms to each, so the width stays constant.
RAMPS_IN_A_LAYER = 8


@dataclass(frozen=True, eq=False, repr=False)
class Neuron:
    """σ(source), computed in this layer. The inputs lie in layer 0."""

    source: "Affine"
    layer: int


@dataclass(frozen=True, eq=False)
class Affine:
    """A weighted sum of neurons, plus a constant. The next layer reads it at no cost."""

    terms: Mapping[Neuron, float]
    constant: float = 0.0

    def __add__(self, other: "Affine | float") -> "Affine":
        if not isinstance(other, Affine):
            return Affine(self.terms, self.constant + other)
        terms = dict(self.terms)
        for neuron, weight in other.terms.items():
            terms[neuron] = terms.get(neuron, 0) + weight
        return Affine({n: w for n, w in terms.items() if w}, self.constant + other.constant)

    def __mul__(self, factor: float) -> "Affine":
        terms = {neuron: factor * weight for neuron, weight in self.terms.items() if factor}
        return Affine(terms, factor * self.constant)

    def __sub__(self, other: "Affine | float") -> "Affine":
        return self + other * -1

    def ratio_to(self, other: "Affine") -> float | None:
        """The factor by which this sum is the other, up to rounding, if there is one."""
        if not self.terms or self.terms.keys() != other.terms.keys():
            return None
        pairs = [(weight, other.terms[neuron]) for neuron, weight in self.terms.items()]
        ratio = pairs[0][0] / pairs[0][1]
        pairs.append((self.constant, other.constant))
        return ratio if all(isclose(a, ratio * b, rel_tol=1e-14) for a, b in pairs) else None

    def relu(self) -> "Affine":
        """σ of this sum: a new neuron, one layer after the last that it reads."""
        return Affine({Neuron(self, 1 + max((n.layer for n in self.terms), default=0)): 1.0})


ZERO = Affine({})


@cache
def _input_neuron(index: int) -> Neuron:
    return Neuron(ZERO, 0)


def inputs(arity: int) -> list[Affine]:
    """The arguments of a function that has this many."""
    return [Affine({_input_neuron(index): 1.0}) for index in range(arity)]


def square(x: Affine, most_error: float) -> tuple[Affine, float]:
    """x² for x in [0, 1], and its error, which is never negative.

    This is Yarotsky's construction (arXiv:1610.01145). Each layer folds a sawtooth once more and
    subtracts it, which halves the pieces of the interpolant and quarters its error.
    """
    tooth, total, error = x, x, 1 / 4
    while error > most_error:
        tooth = tooth.relu() * 2 - (tooth - 0.5).relu() * 4
        total = total.relu() - tooth * error
        error /= 4
    return total, error


def sum_of_ramps(
    inputs: Sequence[Affine], weights: np.ndarray, biases: np.ndarray, factors: np.ndarray
) -> Affine:
    """Σ factors[j]·σ(weights[j]·inputs + biases[j]), for inputs in [0, 1]."""
    # Only a value that is not negative can be carried, so the sum so far is lifted for it.
    lift = float(-factors.clip(max=0) @ (weights.clip(0).sum(axis=1) + biases).clip(0))
    total = ZERO
    for j, (row, bias, factor) in enumerate(zip(weights, biases, factors, strict=True)):
        if j and j % RAMPS_IN_A_LAYER == 0:
            inputs, total = [x.relu() for x in inputs], (total + lift).relu() - lift
        ramp = sum((x * w for x, w in zip(inputs, row, strict=True)), ZERO + bias).relu()
        total += ramp * factor
    return total


def laid_out(output: Affine, arity: int) -> ReluNetwork:
    """The network of σ(output), for inputs that are not negative.

    A neuron is carried, as in equation (23), up to the last layer that reads it.
    """
    (last,) = output.relu().terms
    read_until, waiting = {last: last.layer + 1}, [last]
    while waiting:
        reader = waiting.pop()
        for neuron in reader.source.terms:
            if neuron not in read_until:
                waiting.append(neuron)
            read_until[neuron] = max(read_until.get(neuron, 0), reader.layer)
    held: list[list[Neuron]] = [[] for _ in range(last.layer + 1)]
    held[0] = [_input_neuron(index) for index in range(arity)]
    for neuron, end in read_until.items():
        for layer in range(max(neuron.layer, 1), end):
            held[layer].append(neuron)

    layers = []
    for layer, neurons in enumerate(held[1:], 1):
        sources = [n.source if n.layer == layer else Affine({n: 1.0}) for n in neurons]
        weights = [[source.terms.get(n, 0) for source in sources] for n in held[layer - 1]]
        layers.append((weights, [source.constant for source in sources]))
    return ReluNetwork(layers)

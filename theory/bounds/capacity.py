"""Lemmas 9 and 11 to 15: how rich a class of networks is."""

from bisect import bisect_left
from collections.abc import Sequence
from math import e, log, log2, prod
from typing import NamedTuple

from poolcnn import FAMILIES, PoolCNN, Subsample
from poolcnn.checks import whole
from poolcnn.layers.grids import pooled_shape

from ..constructions.classes import class_layout, enclosing_classes
from ..hypotheses import HypothesisError


class Polynomials(NamedTuple):
    """The polynomials in the weights whose signs decide what one layer does to one input."""

    number: int
    degree: int
    variables: int

    def log_sign_patterns(self, inputs: int) -> float:
        """Lemma 12: the logarithm of 2·(2eND/W)^W, for N = `number`·`inputs` ≥ W."""
        total = self.number * inputs
        return log(2) + self.variables * log(2 * e * total * self.degree / self.variables)


def merged(layers: Sequence[Polynomials]) -> Polynomials:
    """Lemma 11: one layer whose count bounds the product of these, but for their factors of 2."""
    total = sum(layer.number * layer.degree for layer in layers)
    return Polynomials(total, 1, sum(layer.variables for layer in layers))


def largest_sample(layers: int, variables: int, ratio: float) -> float:
    """Lemma 15: a bound on every m with 2^m ≤ 2^L·(m·R/w)^w, for R ≥ 16 and m ≥ w ≥ L."""
    return layers + variables * log2(2 * ratio * log2(ratio))


def pseudo_dimension_bound(
    model: PoolCNN, in_channels: int = 1, *, closed_form: bool = False
) -> int:
    """Lemma 14: an upper bound on the pseudo-dimension of a class with one output.

    It is the largest m for which Lemma 13's count of sign patterns on m inputs reaches 2^m.
    A class F₁ is bounded through Lemma 5's F₂. With `closed_form` it is the somewhat larger bound
    that the paper reaches from there by Lemmas 11 and 15.
    """
    layers = layer_polynomials(model, whole("in_channels", in_channels))
    if closed_form:
        number, _, variables = merged(layers)
        return int(largest_sample(len(layers), variables, 2 * e * number))

    def too_many(inputs: int) -> bool:
        return inputs * log(2) > sum(layer.log_sign_patterns(inputs) for layer in layers)

    # The count's logarithm is concave in m, so 2^m overtakes it once.
    low = layers[-1].variables
    while not too_many(2 * low):
        low *= 2
    return low + bisect_left(range(low, 2 * low), True, key=too_many) - 1


def log_covering_bound(pseudo_dimension: int, epsilon: float, beta: float) -> float:
    """Lemma 9: the natural logarithm of a bound on the L₁ covering number of a class.

    The bound is 3·((2eB/ε)·log(3eB/ε))^V with B = 2β, whatever the sample.

    Args:
        pseudo_dimension: V ≥ 2, as from `pseudo_dimension_bound`.
        epsilon: The radius ε of the cover.
        beta: The functions are truncated to [−β, β].
    """
    if not 0 < epsilon < beta / 2:
        raise HypothesisError(
            f"Lemma 9 needs 0 < epsilon < beta/2, got epsilon={epsilon} and beta={beta}"
        )
    ratio = e * 2 * beta / epsilon
    return log(3) + whole("pseudo_dimension", pseudo_dimension, 2) * log(2 * ratio * log(3 * ratio))


def layer_polynomials(model: PoolCNN, channels: int) -> list[Polynomials]:
    """Lemma 13 for each convolution, for the global maximum and for the threshold."""
    shape = model.image_shape
    if shape is None or model.outputs not in (None, 1):
        raise HypothesisError(
            "Lemma 14 is about real functions of images of one size, but the class has "
            f"image_shape={shape} and outputs={model.outputs}; set a shape and outputs=None"
        )
    if model.family not in FAMILIES or model.reduction != "max" or model.head:
        raise HypothesisError(
            f"Lemma 14 is about the paper's classes, but this one has family={model.family!r}, "
            f"reduction={model.reduction!r} and head={model.head}"
        )
    if model.family == "max-pool":
        model, _ = enclosing_classes(model)
    layers: list[Polynomials] = []
    weights = 0
    for step in class_layout(model):
        match step:
            case (size, width):
                weights += (size * size * channels + 1) * width
                layers.append(Polynomials(prod(shape) * width, len(layers) + 1, weights))
                channels = width
            case Subsample():  # Lemma 13 b: it adds no polynomial
                shape = pooled_shape(shape, step.size)
            case _:
                raise HypothesisError(f"Lemma 13 counts no sign patterns for {step}")
    degree, weights = len(layers) + 1, weights + channels
    comparisons = prod(model.bounds or shape) ** 2
    return [*layers, Polynomials(comparisons, degree, weights), Polynomials(1, degree, weights + 1)]

"""Feedforward ReLU networks: the g's that Lemmas 2 and 7 can embed."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class ReluNetwork:
    """σ(g), for a ReLU network g: ℝᵏ → ℝ. It acts on each entry of k NumPy or JAX arrays.

    A `Feature` takes one with k = 4, and a `CombinedModel` one with an input for each model.

    Args:
        layers: Pairs of weights (inputs, outputs) and biases (outputs,), from k inputs to 1
            output. A ReLU follows each of them, the last too, as in the paper's equation (33).
    """

    def __init__(self, layers: Iterable[tuple[ArrayLike, ArrayLike]]) -> None:
        self.layers = [(np.array(w, dtype=float), np.array(b, dtype=float)) for w, b in layers]
        shapes = [(weights.shape, bias.shape) for weights, bias in self.layers]
        self.inputs = shapes[0][0][0] if shapes and shapes[0][0] else 0
        widths = [self.inputs, *(bias.size for _, bias in self.layers)]
        chained = [((widths[i], width), (width,)) for i, width in enumerate(widths[1:])]
        if shapes != chained or widths[-1] != 1:
            raise ValueError(
                f"layers of shapes {shapes} do not lead from k inputs to 1 output; "
                "with one hidden layer of r neurons they are [((k, r), (r,)), ((r, 1), (1,))]"
            )

    @property
    def hidden_layers(self) -> int:
        """The paper's depth, H."""
        return len(self.layers) - 1

    @property
    def neurons(self) -> int:
        """r, the width of the widest hidden layer."""
        return max((len(bias) for _, bias in self.layers[:-1]), default=0)

    def require_inputs(self, count: int) -> None:
        """Raise a ValueError unless g takes this many arguments."""
        if self.inputs != count:
            raise ValueError(f"the ReluNetwork has {self.inputs} inputs, but is given {count}")

    def __call__(self, *arguments: Any) -> Any:
        """σ(g(…)), entry by entry."""
        self.require_inputs(len(arguments))
        # Scalar products suit both kinds of array, and no accelerator lowers their precision.
        values, zero = list(arguments), 0 * arguments[0]
        for weights, biases in self.layers:
            values = [
                sum((w * x for w, x in zip(column, values, strict=True) if w), zero + bias).clip(0)
                for column, bias in zip(weights.T.tolist(), biases.tolist(), strict=True)
            ]
        return values[0]


def ramp(weights: np.ndarray, bias: float) -> ReluNetwork:
    """clip(weights·x + bias, 0, 1), whose Lipschitz constant is the length of `weights`."""
    return ReluNetwork([(np.stack([weights, weights], 1), [bias, bias - 1]), ([[1], [-1]], [0])])


def random_ramp(rng: np.random.Generator) -> ReluNetwork:
    """A ramp that maps [0, 1]⁴ onto [0, 1] without clipping, so no model made of them is flat."""
    weights = rng.dirichlet(np.ones(4)) * rng.choice([-1, 1], 4)
    return ramp(weights, -weights.clip(max=0).sum())

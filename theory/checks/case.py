"""One generated case: its choices, its numbers, and how its two sides are compared."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from poolcnn import Network
from poolcnn.checks import Shape

from .. import reference

T = TypeVar("T")

# Returns a whole number between two limits, inclusive. A random generator supplies it on the
# command line, and Hypothesis in the tests, where a failure shrinks to a small architecture.
Pick = Callable[[int, int], int]

IMAGES = 8
LEAST_SPREAD = 0.05
ATTEMPTS = 1000
ROUNDING = 1e-12


class CheckFailed(AssertionError):
    """A lemma's claim does not hold on a generated case."""


class Arithmetic(NamedTuple):
    """The numbers of a case, and the difference allowed, relative to its largest output."""

    name: str
    dtype: type
    tolerance: float


# With weights -1, 0, 1 and pixels in eighths every sum is exact, and ties are frequent.
EXACT = Arithmetic("exact", np.float32, 0.0)
ARITHMETICS = (
    EXACT,
    Arithmetic("float64", np.float64, 1e-12),
    Arithmetic("float32", np.float32, 1e-4),
)


class Size(NamedTuple):
    """A network's number of convolutions, and its largest number of channels."""

    layers: int
    channels: int


class Outcome(NamedTuple):
    """What a case that passed has shown.

    Attributes:
        architecture: Equal for cases that differ only in weights, images and image size.
        difference: Between the two sides of an equality, relative to the largest output.
        slack: The share of a bound that was not used.
        before: The size of the network that was rewritten.
        after: The size of the network that was built.
    """

    architecture: Hashable
    difference: float | None = None
    slack: float | None = None
    before: Size | None = None
    after: Size | None = None


def require(condition: Any, failure: str) -> None:
    """Like `assert`, but `python -O` cannot switch it off."""
    if not condition:
        raise CheckFailed(failure)


def slack(value: float, bound: float) -> float:
    """Require that a value is within its bound, and return the share of it that is not used."""
    require(value <= bound + ROUNDING, f"{value} exceeds the bound {bound}")
    return max(1 - float(value) / bound, 0.0)


class Case:
    """Draws one architecture, one set of weights and a batch of images.

    Args:
        pick: Makes every choice, that of the seed for the weights too.
        compiled: Also run the built networks through poolcnn's forward pass, which costs a
            compile. The NumPy reference runs them in every case.
        arithmetic: By default, picked.
    """

    def __init__(
        self, pick: Pick, compiled: bool = False, arithmetic: Arithmetic | None = None
    ) -> None:
        self.pick, self.compiled = pick, compiled
        self.arithmetic = arithmetic or self.one_of(ARITHMETICS)
        self.rng = np.random.default_rng(pick(0, 2**32 - 1))

    def one_of(self, options: Sequence[T]) -> T:
        """Pick one of the options."""
        return options[self.pick(0, len(options) - 1)]

    def shape(self, least: int, most: int) -> Shape:
        """Pick a height and a width."""
        return self.pick(least, most), self.pick(least, most)

    def images(self, *shape: int) -> np.ndarray:
        """Images in [0, 1] that differ in brightness, so that their maxima differ."""
        brightness = self.rng.uniform(0.2, 1, (IMAGES, *[1] * len(shape)))
        return self._rounded(brightness * self.rng.random((IMAGES, *shape)))

    def weights(self, *shape: int) -> np.ndarray:
        """Weights of both signs, whose last axis runs over the outputs."""
        if self.arithmetic is EXACT:
            return self.rng.integers(-1, 2, shape).astype(self.arithmetic.dtype)
        scale = np.sqrt(4 / np.prod(shape[:-1]))
        return self.rng.normal(0, scale, shape).astype(self.arithmetic.dtype)

    def bias(self, sums: np.ndarray) -> np.ndarray:
        """Biases that cut off a third of each channel's sums: the ReLUs matter, and stay alive."""
        return self._rounded(-np.quantile(sums.reshape(-1, sums.shape[-1]), 1 / 3, axis=0))

    def varying(self, draw: Callable[[], tuple[T, np.ndarray]]) -> tuple[T, np.ndarray]:
        """Draw until the expected outputs differ between images: two dead networks always agree."""
        for _ in range(ATTEMPTS):
            drawn, expected = draw()
            if np.ptp(expected, axis=0).max() > LEAST_SPREAD:
                return drawn, expected
        raise CheckFailed(f"no outputs varied in {ATTEMPTS} draws")

    def agreement(self, expected: np.ndarray, net: Network, images: np.ndarray) -> float:
        """Require that a network gives `expected`, and return the largest relative difference."""
        net = jax.tree.map(lambda leaf: leaf.astype(self.arithmetic.dtype), net)
        results = {"the NumPy reference": reference_values(net, images)}
        if self.compiled:
            with jax.enable_x64(self.arithmetic.dtype is np.float64):
                values = net(images) if net.bounds or net.head else net.score_map(images)
                results["the forward pass"] = np.asarray(values)
        return max(self._difference(expected, *result) for result in results.items())

    def _difference(self, expected: np.ndarray, engine: str, values: np.ndarray) -> float:
        require(
            values.shape == expected.shape,
            f"{engine} gives the shape {values.shape}, not {expected.shape}",
        )
        difference = float(np.abs(values - expected).max() / np.abs(expected).max())
        name, _, tolerance = self.arithmetic
        require(
            difference <= tolerance,
            f"{engine} is off by {difference:.1e} in {name} arithmetic, which allows {tolerance:g}",
        )
        return difference

    def _rounded(self, values: np.ndarray) -> np.ndarray:
        rounded = np.round(8 * values) / 8 if self.arithmetic is EXACT else values
        return rounded.astype(self.arithmetic.dtype)


def reference_values(net: Network, images: np.ndarray) -> np.ndarray:
    """What a case compares: a network's outputs, or without bounds and head its score map."""
    layers, weights, bounds = net.to_layers()
    if bounds or net.head:
        return reference.forward(layers, weights, bounds, images, head=net.head)
    return reference.features(layers, images) @ weights

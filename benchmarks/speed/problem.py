"""A network in plain NumPy, so that a peer's process needs no JAX to rebuild it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .stages import Stage, plan

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Problem:
    """One network with its weights, and what it must answer on a few images.

    Attributes:
        layers, output_weights, bounds: As `Network.to_layers` gives them.
        module: The arguments of the `PoolCNN` that has this architecture.
        probe: Images of shape (N, H, W, C).
        expected: Their outputs by the NumPy reference.
    """

    layers: list[tuple]
    output_weights: np.ndarray
    bounds: tuple[int, int]
    module: dict[str, Any]
    probe: np.ndarray
    expected: np.ndarray

    @property
    def stages(self) -> list[Stage]:
        """The layers as the peers compute them."""
        return plan(self.layers, self.module["image_shape"], self.bounds)

    def images(self, count: int) -> np.ndarray:
        """The probe, repeated to make `count` images."""
        return self.probe[np.arange(count) % len(self.probe)]

    def check(self, outputs: np.ndarray) -> None:
        """Raise an AssertionError unless these are the outputs for `images(len(outputs))`."""
        np.testing.assert_allclose(
            outputs,
            np.resize(self.expected, len(outputs)),
            rtol=0,
            atol=TOLERANCE * np.abs(self.expected).max(),
            err_msg="a framework computes another function than the reference; nothing was timed",
        )

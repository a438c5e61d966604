"""The same networks in each framework. A framework is imported only by a process that times it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol

import numpy as np

from ..problem import Problem

LEARNING_RATE = 1e-3
PACKAGES = {
    "poolcnn": "poolcnn",
    "flax": "flax",
    "torch": "torch",
    "torch-compile": "torch",
    "onnxruntime": "onnxruntime",
    "keras": "keras",
}

Trainer = Callable[[int], float]
"""Takes that many Adam steps on the squared loss, and returns the loss of the last batch."""


class Runner(Protocol):
    """A problem's network in one framework. Images are (N, H, W, C)."""

    def on_device(self, images: np.ndarray) -> Any:
        """The images as the framework's own array, on its accelerator if it has one."""

    def predict(self, images: Any) -> np.ndarray:
        """The outputs for a NumPy array, or for one that `on_device` gave."""

    def trainer(
        self, images: np.ndarray, targets: np.ndarray, batch_size: int, batch_norm: bool
    ) -> Trainer:
        """The peers normalise as poolcnn does: after pooling, and with no learned gain.

        They are spared the running averages that a user would need for prediction.
        """


@dataclass(frozen=True)
class Variant:
    """One way to use a framework.

    Attributes:
        copies: How many networks run side by side.
        channels_last: PyTorch's other memory format.
        blocked: Whether ONNX Runtime may hold channels in blocks of a vector's width.
        chunk: The images in one call of prediction; None for all of them.
    """

    framework: str
    copies: int = 1
    channels_last: bool = False
    blocked: bool = False
    chunk: int | None = None

    @property
    def name(self) -> str:
        details = {
            "channels-last": self.channels_last,
            "blocked": self.blocked,
            f"{self.copies} at once": self.copies > 1,
            f"chunks of {self.chunk}": self.chunk,
        }
        return ", ".join([self.framework, *(text for text, holds in details.items() if holds)])

    def loader(self) -> Callable[[Problem], Runner]:
        """Import the framework, and return what rebuilds a problem's network in it."""
        module = import_module(f".in_{PACKAGES[self.framework]}", __name__)
        return lambda problem: module.Runner(problem, self)


def batch_indices(count: int, steps: int, batch_size: int) -> np.ndarray:
    """The images that a peer takes at each step, (steps, batch_size)."""
    return np.random.default_rng(0).integers(count, size=(steps, batch_size), dtype=np.int32)

"""Beside the hierarchical model: Definition 1a's, and Remark 1's combination of several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import lcm
from operator import index
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .hierarchy import HierarchicalModel, require_grey


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class MaxPoolingModel:
    """Definition 1a: the largest value of f over all places where the index set fits the image.

    Attributes:
        f: Takes one array for each member of the index set, and acts entry by entry.
        index_set: The rows and columns, relative to each other, of the pixels that f reads.

    Examples:
        >>> step = theory.MaxPoolingModel(lambda a, b: abs(a - b), [(0, 0), (0, 2)])
        >>> step.eta(np.array([[[0.0, 1.0, 0.5, 0.75]]])).tolist()
        [0.5]
    """

    f: Callable[..., Any]
    index_set: Sequence[tuple[int, int]]

    stride = 1

    def __post_init__(self) -> None:
        pairs = tuple((index(i), index(j)) for i, j in self.index_set)
        if not pairs or len(set(pairs)) < len(pairs):
            raise ValueError(f"index_set must hold one or more distinct pairs, got {pairs}")
        object.__setattr__(self, "index_set", pairs)

    @property
    def window(self) -> int:
        """The side of the square of pixels that one value of f depends on."""
        return int(np.ptp(self.index_set, axis=0).max()) + 1

    def followed_by(self, change: Callable[[Any], Any]) -> Self:
        """The model whose η is `change(η)`, for a function that never falls."""
        return replace(self, f=lambda *pixels: change(self.f(*pixels)))

    def __call__(self, images: ArrayLike) -> Array:
        """η for images (N, H, W), as a JAX function."""
        return self._largest(jnp.asarray(images))

    def eta(self, images: np.ndarray) -> np.ndarray:
        """η for images (N, H, W) in NumPy."""
        return self._largest(np.asarray(images))

    def _largest(self, images: Any) -> Any:
        require_grey(images)
        offsets = np.subtract(self.index_set, np.min(self.index_set, axis=0))
        rows, columns = (images.shape[1:] - offsets.max(axis=0)).tolist()
        if min(rows, columns) < 1:
            raise ValueError(f"the index set does not fit into images of size {images.shape[1:]}")
        pixels = (images[:, i : i + rows, j : j + columns] for i, j in offsets.tolist())
        return self.f(*pixels).max((1, 2))


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class CombinedModel:
    """Remark 1: η = g(m₁(x), …, m_k(x)), for things that may lie anywhere, each on its own.

    Attributes:
        g: Takes one array for each model, and acts entry by entry.
        models: m₁…m_k.
    """

    g: Callable[..., Any]
    models: Sequence["Model"]

    def __post_init__(self) -> None:
        object.__setattr__(self, "models", tuple(self.models))
        if not self.models:
            raise ValueError("models must hold one or more models")

    @property
    def window(self) -> int:
        """The side of a square that holds the windows of all the models side by side."""
        return sum(-(-model.window // self.stride) * self.stride for model in self.models)

    @property
    def stride(self) -> int:
        """A step by which a pattern can move without changing its value."""
        return lcm(*(model.stride for model in self.models))

    def followed_by(self, change: Callable[[Any], Any]) -> Self:
        """The model whose η is `change(η)`."""
        return replace(self, g=lambda *values: change(self.g(*values)))

    def __call__(self, images: ArrayLike) -> Array:
        """η for images (N, H, W), as a JAX function."""
        return self.g(*(model(images) for model in self.models))

    def eta(self, images: np.ndarray) -> np.ndarray:
        """η for images (N, H, W) in NumPy."""
        return self.g(*(model.eta(images) for model in self.models))


Model = HierarchicalModel | MaxPoolingModel | CombinedModel

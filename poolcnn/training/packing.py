"""All weights as one vector, so that one kernel updates them, however many layers there are.

A state keeps the vector between steps. Cutting it up after an update would take a GPU one kernel
for each array, whereas cutting it up before the forward pass is a part of that pass's kernels.
"""

from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np


class Packing(NamedTuple):
    """The structure of a tree of weights, and the shape and type of each leaf."""

    structure: Any
    shapes: tuple[tuple[int, ...], ...]
    dtypes: tuple[np.dtype, ...]

    @classmethod
    def of(cls, weights: Any) -> "Packing":
        leaves, structure = jax.tree.flatten(weights)
        return cls(structure, tuple(x.shape for x in leaves), tuple(x.dtype for x in leaves))

    def pack(self, weights: Any) -> Any:
        """The vector for a tree of arrays. NumPy stays in NumPy."""
        leaves = [leaf.ravel() for leaf in self.structure.flatten_up_to(weights)]
        xp = np if all(isinstance(leaf, np.ndarray) for leaf in leaves) else jnp
        return xp.concatenate(leaves)

    def unpack(self, vector: Any) -> Any:
        """The tree for a vector, or for several along leading axes. NumPy stays in NumPy."""
        ends = list(accumulate(map(prod, self.shapes)))
        parts = vector.__array_namespace__().split(vector, ends[:-1], axis=-1)
        return self.structure.unflatten(
            part.reshape((*vector.shape[:-1], *shape)).astype(dtype)
            for part, shape, dtype in zip(parts, self.shapes, self.dtypes, strict=True)
        )

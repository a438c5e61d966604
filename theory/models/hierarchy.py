"""The hierarchical max-pooling model of Definitions 1 to 3."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

import poolcnn
from poolcnn.checks import Shape, wholes
from poolcnn.layers.grids import pooled_shape
from poolcnn.networks.families import level_sizes

from .. import reference
from .relu import random_ramp

# A function of four arrays of one shape, applied entry by entry.
Combiner = Callable[[Any, Any, Any, Any], Any]

# Where a g's four arguments lie, in steps of δ down and across.
CORNERS = ((0, 0), (1, 0), (0, 1), (1, 1))


class Feature(NamedTuple):
    """A function g_{r,s}, and the four features c₁…c₄ of the level below that it reads."""

    g: Combiner
    inputs: tuple[int, ...] = (0, 0, 0, 0)


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class HierarchicalModel:
    """Definition 3. With pools of 1 it is Definition 2, and `from_tree` gives Definition 1.

    To JAX a model is a constant: it can be jitted, and be an argument of a jitted function.

    Attributes:
        levels: The b_r features of each level r = 1…l. The last level has one.
        pools: n₁…n_{l−1}, powers of two under condition (6).
    """

    levels: Sequence[Sequence[Feature]]
    pools: tuple[int, ...]

    def __post_init__(self) -> None:
        # A compiled program is reused for the same model, so nothing may change it afterwards.
        levels = (tuple(Feature(g, tuple(inputs)) for g, inputs in each) for each in self.levels)
        object.__setattr__(self, "levels", tuple(levels))
        counts = [1, *map(len, self.levels)]
        if not self.levels or counts[-1] != 1 or 0 in counts:
            raise ValueError(
                f"levels have {counts[1:]} features; each needs one or more, the last exactly one"
            )
        for r, (features, below) in enumerate(zip(self.levels, counts, strict=False), 1):
            for _, inputs in features:
                if len(inputs) != 4 or not set(inputs) <= set(range(below)):
                    raise ValueError(
                        f"a feature of level {r} reads inputs={inputs}; "
                        f"it needs four, each from 0 to {below - 1}"
                    )
        object.__setattr__(self, "pools", wholes("pools", self.pools, self.level - 1))
        self.offsets()  # checks condition (6)

    @classmethod
    def from_tree(cls, functions: Sequence[Sequence[Combiner]]) -> "HierarchicalModel":
        """Definition 1: level r has 4^(l−r) functions, each with four of its own below it."""
        counts = [len(level) for level in functions]
        wanted = [4**r for r in reversed(range(len(counts)))]
        if counts != wanted:
            raise ValueError(f"the levels have {counts} functions, but a tree needs {wanted}")
        levels = [
            [
                Feature(g, tuple(range(4 * s, 4 * s + 4))) if r else Feature(g)
                for s, g in enumerate(level)
            ]
            for r, level in enumerate(functions)
        ]
        return cls(levels, (1,) * (len(levels) - 1))

    @property
    def level(self) -> int:
        """The number of levels, l."""
        return len(self.levels)

    @property
    def stride(self) -> int:
        """n₁⋯n_{l−1}: a pattern that moves by a multiple of this keeps its value."""
        return prod(self.pools)

    @property
    def window(self) -> int:
        """The side of the square of pixels that one entry of the last map depends on."""
        return 2**self.level + self.stride - 1

    def offsets(self) -> list[int]:
        """δ₀…δ_{l−1}: how far apart the arguments of each level's g's lie."""
        smallest = (2**self.level, 2**self.level)
        return [m - 1 for m in level_sizes("max-pool", self.level, self.pools, smallest).filters]

    def map_shapes(self, image_shape: Shape) -> list[Shape]:
        """d(0)…d(l): the size of the image, and of each level's map after its pooling."""
        level_sizes("max-pool", self.level, self.pools, image_shape)  # refuses too small an image
        shapes = [image_shape]
        for offset, pool in zip(self.offsets(), (*self.pools, 1), strict=True):
            shapes.append(pooled_shape((shapes[-1][0] - offset, shapes[-1][1] - offset), pool))
        return shapes

    def map_functions(self, change: Callable[[Combiner], Combiner]) -> "HierarchicalModel":
        """The model with `change(g)` in place of each g."""
        levels = [[Feature(change(g), inputs) for g, inputs in level] for level in self.levels]
        return replace(self, levels=levels)

    def followed_by(self, change: Callable[[Any], Any]) -> "HierarchicalModel":
        """The model whose η is `change(η)`, for a function that never falls."""
        *lower, ((g, inputs),) = self.levels
        return replace(self, levels=[*lower, [Feature(lambda *x: change(g(*x)), inputs)]])

    def __call__(self, images: ArrayLike) -> Array:
        """η for images (N, H, W), as a JAX function: it works under jit, grad and vmap."""
        return self._maps(jnp.asarray(images), jnp.stack, poolcnn.max_pool)[-1].max((1, 2, 3))

    def eta(self, images: np.ndarray) -> np.ndarray:
        """η for images (N, H, W) in NumPy, which compiles nothing."""
        return self.feature_maps(images)[-1].max((1, 2, 3))

    def feature_maps(self, images: np.ndarray) -> list[np.ndarray]:
        """z₀…z_l in NumPy, each (N, h, w, b_r)."""
        return self._maps(np.asarray(images), np.stack, reference.max_pool)

    def _maps(self, images: Any, stack: Callable, max_pool: Callable) -> list[Any]:
        require_grey(images)
        self.map_shapes(images.shape[1:])
        maps = [images[..., None]]
        for level, offset, pool in zip(self.levels, self.offsets(), (*self.pools, 1), strict=True):
            values = [g(*corner_values(maps[-1], inputs, offset)) for g, inputs in level]
            maps.append(max_pool(stack(values, -1), pool))
        return maps


def require_grey(images: Any) -> None:
    """Raise unless the images have the shape (N, H, W)."""
    if images.ndim != 3:
        raise ValueError(f"images must be grey, of shape (N, H, W), got {images.shape}")


def corner_values(x: Any, channels: Sequence[int], offset: int) -> list[Any]:
    """A g's four arguments, at every position of (N, H, W, C) where all four exist."""
    rows, columns = x.shape[1] - offset, x.shape[2] - offset
    return [
        x[:, u * offset : u * offset + rows, v * offset : v * offset + columns, channel]
        for (u, v), channel in zip(CORNERS, channels, strict=True)
    ]


def random_model(
    features: Sequence[int],
    pools: tuple[int, ...],
    seed: int | np.random.Generator,
    draw_function: Callable[[np.random.Generator], Combiner] = random_ramp,
) -> HierarchicalModel:
    """A model with random g's, each reading random features of the level below.

    Args:
        features: b₁…b_{l−1}.
        pools: n₁…n_{l−1}.
        seed: Seeds the g's and what they read.
        draw_function: Draws one g. The default gives ReLU networks with values in [0, 1].
    """
    rng = np.random.default_rng(seed)
    counts = wholes("features", features, len(pools))
    levels = [
        [Feature(draw_function(rng), tuple(rng.choice(below, 4).tolist())) for _ in range(count)]
        for below, count in zip((1, *counts), (*counts, 1), strict=True)
    ]
    return HierarchicalModel(levels, pools)

"""The paper's network classes as a Flax module."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from ..checks import Shape, bounds_within, pair, whole, wholes
from ..layers.maps import pooled_shape
from .families import Family, level_sizes, pool_count
from .network import Network
from .parts import Conv, Layer, MaxPool, Subsample, Weights, glorot_limit


class PoolCNN(nn.Module):
    """A network of one of the paper's classes, F₁ to F₄.

    Attributes:
        family: "max-pool", "subsample", "late-subsample" or "no-pool".
        channels: k_r, for each block.
        filters: M_r, for each block.
        depth: z, the number of convolutions in a block.
        pools: s_r, between the blocks; one size for "late-subsample"; none for "no-pool".
        bounds: The rows and columns over which the global maximum runs; None for all.
        image_shape: If set, the only size of image that the module accepts.
        outputs: None for one output, (N,); otherwise their number, for (N, outputs).
        param_dtype: The type of the weights.
    """

    family: Family
    channels: Sequence[int]
    filters: Sequence[int]
    depth: int = 1
    pools: Sequence[int] = ()
    bounds: Shape | None = None
    image_shape: Shape | None = None
    outputs: int | None = None
    param_dtype: DTypeLike = np.float32

    def __post_init__(self) -> None:
        blocks = max(np.size(self.filters), 1)
        self.filters = wholes("filters", self.filters, blocks)
        self.channels = per_block(self.channels, blocks)
        self.pools = wholes("pools", self.pools, pool_count(self.family, blocks))
        whole("depth", self.depth)
        if self.outputs is not None:
            whole("outputs", self.outputs)
        if self.bounds is not None:
            self.bounds = pair("bounds", self.bounds)
        if self.image_shape is not None:
            self.image_shape = pair("image_shape", self.image_shape)
            bounds_within(self.bounds, pooled_shape(self.image_shape, prod(self.pools)))
        super().__post_init__()

    @classmethod
    def for_level(
        cls,
        family: Family,
        level: int,
        pools: tuple[int, ...] | None = None,
        *,
        channels: int | Sequence[int],
        depth: int = 1,
        image_shape: Shape,
        outputs: int | None = None,
        param_dtype: DTypeLike = np.float32,
    ) -> "PoolCNN":
        """The network that Theorem 1 gives for a hierarchical model.

        Args:
            family: One of `FAMILIES`.
            level: l, the number of blocks. Images must be at least 2^l on each side.
            pools: n₁…n_{l−1}, powers of two under condition (6); None for pools of 2.
            channels: k, for all blocks or for each.
            depth: z, the number of convolutions in a block.
            image_shape: (d₁, d₂).
            outputs: None for one output, otherwise their number.
            param_dtype: The type of the weights.

        Examples:
            >>> model = poolcnn.PoolCNN.for_level("max-pool", 3, channels=4, image_shape=(31, 31))
            >>> model.filters, model.pools, model.bounds
            ((2, 2, 2), (2, 2), (6, 6))
        """
        filters, sizes, bounds = level_sizes(family, level, pools, image_shape)
        widths = per_block(channels, level)
        return cls(family, widths, filters, depth, sizes, bounds, image_shape, outputs, param_dtype)

    @nn.compact
    def __call__(self, images: ArrayLike) -> Array:
        """The output for images of shape (N, H, W) or (N, H, W, C)."""

        def declare(name: str, shape: tuple[int, ...]) -> Weights:
            return self.param(name, _initial_weights, name, shape, self.param_dtype)

        if self.has_variable("params", "output"):
            return self.to_network(self.variables)(images)
        in_channels = np.shape(images)[3] if np.ndim(images) == 4 else 1
        return self._assemble(declare, in_channels)(images)

    @nn.nowrap
    def to_network(self, variables: Mapping[str, Any]) -> Network:
        """The same function as `apply(variables, ·)`, as a `Network`."""
        unused = dict(variables["params"])

        def take(name: str, shape: tuple[int, ...]) -> Weights:
            if name not in unused or np.shape(unused[name]) != shape:
                raise ValueError(
                    f"variables are of another architecture: this one needs {name} of shape {shape}"
                )
            return unused.pop(name)

        net = self._assemble(take, in_channels=np.shape(unused["kernel_0_0"])[2])
        if unused:
            raise ValueError(
                f"variables are of another architecture: this one has no {min(unused)}"
            )
        return net

    @nn.nowrap
    def random_network(self, seed: int | Sequence[int], in_channels: int = 1) -> Network:
        """One `Network` with Glorot weights. NumPy draws them, so nothing is compiled.

        `seed` is a NumPy seed, not a JAX key; several numbers are together one seed.
        """
        return self._blank(in_channels).redrawn(np.random.default_rng(seed))

    @nn.nowrap
    def weight_count(self, in_channels: int = 1) -> int:
        """The number of weights and biases."""
        return self._blank(in_channels).weight_count

    @nn.nowrap
    def _blank(self, in_channels: int) -> Network:
        return self._assemble(lambda _, shape: np.zeros(shape, self.param_dtype), in_channels)

    @nn.nowrap
    def _assemble(
        self, weights: Callable[[str, tuple[int, ...]], Weights], in_channels: int = 1
    ) -> Network:
        layers: list[Layer] = []
        for block, (width, size) in enumerate(zip(self.channels, self.filters, strict=True)):
            for layer in range(self.depth):
                kernel = weights(f"kernel_{block}_{layer}", (size, size, in_channels, width))
                layers.append(Conv(kernel, weights(f"bias_{block}_{layer}", (width,))))
                in_channels = width
            if self.family in ("max-pool", "subsample") and block < len(self.pools):
                pool = MaxPool if self.family == "max-pool" else Subsample
                layers.append(pool(self.pools[block]))
        if self.family == "late-subsample":
            layers.append(Subsample(self.pools[0]))
        shape = (in_channels,) if self.outputs is None else (in_channels, self.outputs)
        return Network.from_layers(layers, weights("output", shape), self.bounds, self.image_shape)


def per_block(channels: Any, blocks: int) -> tuple[int, ...]:
    """The channels of each block, from one number or from one a block."""
    if np.ndim(channels) == 0:
        return (whole("channels", channels),) * blocks
    return wholes("channels", channels, blocks)


def _initial_weights(key: Array, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    limit = 0 if name.startswith("bias") else glorot_limit(shape)
    return jax.random.uniform(key, shape, dtype, -limit, limit)

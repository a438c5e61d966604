"""The paper's network classes as a Flax module."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from math import prod
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from ..checks import Shape, bounds_within, one_of, pair, whole, wholes
from ..layers.base import Layer
from ..layers.grids import pooled_shape
from ..layers.head import head_widths
from ..layers.kinds import Conv
from ..layers.output import REDUCTIONS, Reduction
from ..layers.weights import Weights, as_random_start, glorot_limit
from .families import Family, level_sizes, pool_count, poolings
from .network import Network, check_network


class PoolCNN(nn.Module):
    """A network of one of the paper's classes, F₁ to F₄, or their variant that averages.

    Attributes:
        family: "max-pool", "subsample", "late-subsample", "no-pool" or "average-pool".
        channels: k_r, for each block.
        filters: M_r, for each block.
        depth: z, the number of convolutions in a block.
        pools: s_r, between the blocks; one size for "late-subsample"; none for "no-pool".
        bounds: The rows and columns whose scores count; None for all.
        image_shape: If set, the only size of image that the module accepts.
        outputs: None for one output, (N,); otherwise their number, for (N, outputs).
        param_dtype: The type of the weights.
        reduction: "max" for the paper's output, the largest score, or "mean" for their mean.
        head: For Remark 1, the number of global maxima and then the width of each hidden layer of
            the dense network that combines them into the outputs. Empty for none.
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
    reduction: Reduction = "max"
    head: Sequence[int] = ()

    def __post_init__(self) -> None:
        blocks = max(np.size(self.filters), 1)
        self.filters = wholes("filters", self.filters, blocks)
        self.channels = per_block(self.channels, blocks)
        self.pools = wholes("pools", self.pools, pool_count(self.family, blocks))
        self.head = wholes("head", self.head, np.size(self.head))
        whole("depth", self.depth)
        one_of("reduction", self.reduction, tuple(REDUCTIONS))
        if self.outputs is not None:
            whole("outputs", self.outputs)
        if self.head and self.outputs == 1:
            raise ValueError("a head gives one output as (N,), not as (N, 1); use outputs=None")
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
        reduction: Reduction = "max",
        head: Sequence[int] = (),
    ) -> "PoolCNN":
        """The network that Theorem 1 gives for a hierarchical model.

        Args:
            family: One of `FAMILIES`, or "average-pool", which has the sizes of F₁.
            level: l, the number of blocks. Images must be at least 2^l on each side.
            pools: n₁…n_{l−1}, powers of two under condition (6); None for pools of 2.
            channels: k, for all blocks or for each.
            depth: z, the number of convolutions in a block.
            image_shape: (d₁, d₂).
            outputs: None for one output, otherwise their number.
            param_dtype: The type of the weights.
            reduction: "max" or "mean".
            head: The number of global maxima and the hidden widths of a dense head, if any.

        Examples:
            >>> model = poolcnn.PoolCNN.for_level("max-pool", 3, channels=4, image_shape=(31, 31))
            >>> model.filters, model.pools, model.bounds
            ((2, 2, 2), (2, 2), (6, 6))
        """
        filters, sizes, bounds = level_sizes(family, level, pools, image_shape)
        widths = per_block(channels, level)
        return cls(
            family,
            widths,
            filters,
            depth,
            sizes,
            bounds,
            image_shape,
            outputs,
            param_dtype,
            reduction,
            head,
        )

    def __call__(self, images: ArrayLike) -> Array:
        """The output for images of shape (N, H, W) or (N, H, W, C)."""
        return self._network(images)(images)

    def features(self, images: ArrayLike) -> Array:
        """The last feature map, (N, h, w, k), for a larger model to build on.

        Examples:
            >>> model = poolcnn.PoolCNN("max-pool", channels=(4, 8), filters=(3, 3), pools=(2,))
            >>> images = np.ones((5, 12, 10))
            >>> variables = model.init(jax.random.key(0), images)
            >>> model.apply(variables, images, method="features").shape
            (5, 6, 5, 8)
        """
        return self._network(images).features(images)

    @nn.compact
    def _network(self, images: ArrayLike) -> Network:
        def declare(name: str, shape: tuple[int, ...]) -> Weights:
            return self.param(name, _initial_weights, name, shape, self.param_dtype)

        if self.has_variable("params", "output"):
            return self.to_network(self.variables)
        return self._assemble(declare, np.shape(images)[3] if np.ndim(images) == 4 else 1)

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
    def to_variables(self, net: Network) -> dict[str, Any]:
        """The inverse of `to_network`: the variables under which this module is `net`.

        A dilated filter is written out with its zeros.
        """
        check_network(net)
        weights = [
            each
            for conv in net.convolutions
            for each in (conv.kernel if conv.dilation == 1 else conv.dense_kernel(), conv.bias)
        ]
        remaining, params = iter([*weights, net.output_weights, *jax.tree.leaves(net.head)]), {}

        def take(name: str, shape: tuple[int, ...]) -> Weights:
            params[name] = next(remaining, np.zeros(0))
            if params[name].shape != shape:
                raise ValueError(f"net is of another architecture: this one has {name} {shape}")
            return params[name]

        if _outline(self._assemble(take, net.in_channels)) != _outline(net):
            raise ValueError(
                "net is of another architecture: its layers, bounds, reduction or head differ"
            )
        return {"params": params}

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
        after = poolings(self.family, len(self.filters), self.pools)
        for block, (width, size) in enumerate(zip(self.channels, self.filters, strict=True)):
            for layer in range(self.depth):
                kernel = weights(f"kernel_{block}_{layer}", (size, size, in_channels, width))
                layers.append(Conv(kernel, weights(f"bias_{block}_{layer}", (width,))))
                in_channels = width
            if pooling := after[block]:
                layers.append(pooling)
        maxima = self.head[0] if self.head else self.outputs
        output = weights("output", (in_channels,) if maxima is None else (in_channels, maxima))
        head = [
            (weights(f"dense_{layer}", shape), weights(f"bias_dense_{layer}", shape[1:]))
            for layer, shape in enumerate(pairwise((*self.head, self.outputs or 1)))
        ]
        sizes = self.bounds, self.image_shape
        return Network.from_layers(layers, output, *sizes, self.reduction, head)


def _outline(net: Network) -> tuple:
    """All but the weights. A pooling of size 1 does nothing, and so does not count."""
    kept = (layer for layer in net.layers if layer.weight_names or layer.stride > 1)
    layers = [(layer.tag, layer.window, layer.stride) for layer in kept]
    return layers, net.bounds, net.reduction, head_widths(net.head)


def per_block(channels: Any, blocks: int) -> tuple[int, ...]:
    """The channels of each block, from one number or from one a block."""
    if np.ndim(channels) == 0:
        return (whole("channels", channels),) * blocks
    return wholes("channels", channels, blocks)


def _initial_weights(key: Array, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    if name.startswith("bias"):
        return jnp.zeros(shape, dtype)
    limit = glorot_limit(shape)
    return as_random_start(jax.random.uniform(key, shape, np.float32, -limit, limit)).astype(dtype)

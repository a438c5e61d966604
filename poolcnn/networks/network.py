"""An architecture together with its weights."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..checks import Shape, bounds_within, pair
from ..layers import maps
from ..layers.layouts import Layout
from ..layers.weight_checks import check_filter, check_output_weights
from .forward import choose_layout, map_shapes, run_layers
from .outputs import outputs
from .parts import (
    Conv,
    Layer,
    Weights,
    as_weights,
    glorot_limit,
    is_glorot_draw,
    parse_layer,
    plain_layer,
)
from .tiling import map_streaming

# For more images than this, it pays to copy NumPy weights to the device once.
FEW_IMAGES = 64


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Network:
    """An immutable, callable pytree whose only leaves are its weights.

    Images are (N, H, W) or (N, H, W, C), and are used as they are, without scaling.

    Attributes:
        layers: Convolutions, max-poolings and subsamplings, in order.
        output_weights: (k,) for one output, or (k, classes).
        bounds: The rows and columns over which the global maximum runs; None for all.
        image_shape: If set, the only size of image that the network accepts.
    """

    layers: tuple[Layer, ...]
    output_weights: Weights
    bounds: Shape | None = field(default=None, metadata={"static": True})
    image_shape: Shape | None = field(default=None, metadata={"static": True})

    @classmethod
    def from_layers(
        cls,
        layers: Iterable[Layer | tuple],
        output_weights: Any,
        bounds: Shape | None = None,
        image_shape: Shape | None = None,
    ) -> "Network":
        """Build a network and check that its sizes fit.

        A layer is `("conv", kernel, bias)`, `("conv", kernel, bias, dilation)`, `("max", size)`,
        `("sub", size)`, or one of `Conv`, `MaxPool` and `Subsample`.

        Examples:
            The largest sum of a 2×2 window:

            >>> layers = [("conv", np.ones((2, 2, 1, 1)), np.zeros(1))]
            >>> net = poolcnn.Network.from_layers(layers, output_weights=np.ones(1))
            >>> net(np.eye(3)[None]).tolist()
            [2.0]
        """
        net = cls(
            tuple(parse_layer(layer) for layer in layers),
            as_weights(output_weights),
            None if bounds is None else pair("bounds", bounds),
            None if image_shape is None else pair("image_shape", image_shape),
        )
        check_network(net)
        if net.image_shape:
            net.bounds_for(net.image_shape)
        return net

    def to_layers(self) -> tuple[list[tuple], np.ndarray, Shape | None]:
        """Layers, output weights and bounds in plain NumPy, dilated kernels with their zeros."""
        check_network(self)
        layers = [plain_layer(layer) for layer in self.layers]
        return layers, np.array(self.output_weights), self.bounds

    @property
    def convolutions(self) -> list[Conv]:
        """The layers that have weights."""
        return [layer for layer in self.layers if isinstance(layer, Conv)]

    @property
    def in_channels(self) -> int:
        """The number of channels that an image must have."""
        convolutions = self.convolutions
        return convolutions[0].kernel.shape[2] if convolutions else len(self.output_weights)

    @property
    def weight_count(self) -> int:
        """The number of stored weights and biases."""
        return sum(leaf.size for leaf in jax.tree.leaves(self))

    @property
    def is_untrained(self) -> bool:
        """Whether the weights are a random start, as `random_network` and Flax's `init` draw it.

        Its biases are exactly zero, and its weights differ from each other and lie in Glorot's
        range. Training moves the biases, and weights set by hand repeat or leave the range.
        """
        convolutions = self.convolutions
        weights = [self.output_weights, *(conv.kernel for conv in convolutions)]
        return not any(np.asarray(conv.bias).any() for conv in convolutions) and all(
            is_glorot_draw(np.asarray(each)) for each in weights
        )

    def redrawn(self, rng: np.random.Generator) -> "Network":
        """The same architecture with new Glorot weights and zero biases."""

        def draw(old: Weights) -> np.ndarray:
            return (glorot_limit(old.shape) * rng.uniform(-1, 1, old.shape)).astype(old.dtype)

        layers = jax.tree.map(lambda w: draw(w) if w.ndim > 1 else np.zeros_like(w), self.layers)
        return replace(self, layers=layers, output_weights=draw(self.output_weights))

    def map_shape(self, image_shape: Shape) -> Shape:
        """The size of the last feature map for images of this size."""
        return map_shapes(self.layers, image_shape)[-1]

    def bounds_for(self, image_shape: Shape) -> Shape:
        """The rows and columns over which the global maximum runs, for images of this size."""
        return bounds_within(self.bounds, self.map_shape(image_shape))

    def __call__(self, images: ArrayLike) -> Array:
        """The network's output: (N,), or (N, classes)."""
        images = _as_array(images)
        self.check_images(images.shape)
        if _is_traced(self, images):
            return _outputs(self, images)
        # Most layers that the paper's lemmas build use one tap of their filter.
        layers = tuple(each.trimmed() if isinstance(each, Conv) else each for each in self.layers)
        net = replace(self, layers=layers)
        net = jax.device_put(net) if len(images) > FEW_IMAGES else net
        return map_streaming(partial(_outputs, net), np.asarray(images), layers)

    def features(self, images: ArrayLike) -> Array:
        """The whole last feature map, (N, h, w, k)."""
        return _features(self, _as_array(images))

    def score_map(self, images: ArrayLike) -> Array:
        """The scores before bounds and global maximum: (N, h, w), or (N, h, w, classes)."""
        return _score_map(self, _as_array(images))

    def check_images(self, shape: tuple[int, ...]) -> None:
        """Raise a ValueError unless the network accepts an array of this shape."""
        check_network(self)
        if len(shape) not in (3, 4) or 0 in shape[1:]:
            raise ValueError(
                f"images must have shape (N, H, W) or (N, H, W, C), got {shape}; "
                "one image is image[None]"
            )
        if self.image_shape not in (None, shape[1:3]):
            raise ValueError(
                f"images of shape {shape} have size {shape[1:3]}, but the network was built for "
                f"image_shape={self.image_shape}; resize them or use image_shape={shape[1:3]}"
            )
        if (*shape, 1)[3] != self.in_channels:
            raise ValueError(
                f"images of shape {shape} do not have the network's {self.in_channels} channels; "
                f"shape {(*shape[:3], self.in_channels)} would fit"
            )


def check_network(net: object) -> None:
    """Raise unless this is one network of the paper's layers, with sizes that fit.

    `replace` and `jax.tree.map` can put anything into a `Network`, so its users check it.
    """
    if not isinstance(net, Network):
        raise TypeError(
            f"expected a Network, got a {type(net).__name__}; a PoolCNN makes one with "
            "random_network or to_network, and a classifier has networks_ and map_networks"
        )
    channels = None
    for layer in net.layers:
        if not isinstance(layer, Layer):
            raise ValueError(
                f"a Network's layers are Conv, MaxPool and Subsample, got {type(layer).__name__}; "
                "a layer of your own needs a forward function of your own"
            )
        if isinstance(layer, Conv):
            channels = check_filter(layer.kernel, layer.bias, channels)
    check_output_weights("output_weights", net.output_weights, channels)


def _as_array(images: ArrayLike) -> Any:
    return images if hasattr(images, "shape") else jnp.asarray(images)


def _is_traced(*trees: Any) -> bool:
    # Inside someone's jit even a call on constants is traced, which only a call can show.
    return any(isinstance(leaf, jax.core.Tracer) for leaf in (*jax.tree.leaves(trees), _probe()))


@jax.jit
def _probe() -> Array:
    return jnp.zeros(1)


def with_channels(net: Network, images: Array) -> Array:
    """The images as (N, H, W, C), in the type in which the network computes."""
    net.check_images(images.shape)
    images = images.reshape(*images.shape[:3], net.in_channels)
    return images.astype(maps.float_dtype(images, *jax.tree.leaves(net)))


def _whole_map(net: Network, images: Array) -> tuple[Array, Layout]:
    images = with_channels(net, images)
    layout = choose_layout(net.layers, images.shape, differentiated=False)
    shape = net.map_shape(maps.shape_of(images))
    return run_layers(net.layers, layout.swap(images), shape, layout), layout


@jax.jit
def _outputs(net: Network, images: Array) -> Array:
    images = with_channels(net, images)
    return outputs(net.layers, net.output_weights, images, net.bounds_for(maps.shape_of(images)))


@jax.jit
def _features(net: Network, images: Array) -> Array:
    x, layout = _whole_map(net, images)
    return layout.swap(x)


@jax.jit
def _score_map(net: Network, images: Array) -> Array:
    x, layout = _whole_map(net, images)
    scores = layout.swap(maps.scores(x, net.output_weights, layout))
    return scores if net.output_weights.ndim == 2 else scores[..., 0]

"""An architecture together with its weights."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary
from zlib import crc32

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from ..checks import Shape, bounds_within, one_of, pair
from ..kernels.cutting import swap
from ..kernels.meshes import keeps_batch_sharding
from ..kernels.platforms import on_cpu, quick_jit
from ..layers.base import KINDS, Layer, is_layer, parse_layer
from ..layers.grids import shape_of
from ..layers.head import Head, apply_head, as_head, check_head
from ..layers.kinds import Filter
from ..layers.output import REDUCTIONS, Reduction, scores
from ..layers.pytrees import exportable_pytree
from ..layers.weights import (
    Weights,
    as_random_start,
    as_weights,
    check_output_weights,
    glorot_limit,
    in_native_order,
    is_random_start,
)
from .forward import map_shapes, run_layers
from .outputs import first_outputs, outputs
from .summary import summary
from .tiling import chunk_size, in_chunks, is_on_devices


@exportable_pytree
@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """An immutable, callable pytree whose only leaves are its weights.

    Images are (N, H, W) or (N, H, W, C), and are used as they are, without scaling.

    Attributes:
        layers: Convolutions and poolings, in order.
        output_weights: (k,) for one output, or (k, classes).
        bounds: The rows and columns whose scores count; None for all.
        image_shape: If set, the only size of image that the network accepts.
        reduction: "max" for the paper's output, the largest score, or "mean" for their mean.
        head: Dense layers that combine those values, as in the paper's Remark 1. Each is a pair of
            weights (inputs, outputs) and biases, and a ReLU lies between two of them. A last layer
            of one neuron gives (N,).
    """

    layers: tuple[Layer, ...]
    output_weights: Weights
    bounds: Shape | None = field(default=None, metadata={"static": True})
    image_shape: Shape | None = field(default=None, metadata={"static": True})
    reduction: Reduction = field(default="max", metadata={"static": True})
    head: Head = ()

    @classmethod
    def from_layers(
        cls,
        layers: Iterable[Layer | tuple],
        output_weights: Any,
        bounds: Shape | None = None,
        image_shape: Shape | None = None,
        reduction: Reduction = "max",
        head: Iterable[tuple[Any, Any]] = (),
    ) -> "Network":
        """Build a network and check that its sizes fit.

        A layer is `("conv", kernel, bias)`, `("conv", kernel, bias, dilation)`, the same with
        `"linear"`, `("max", size)`, `("avg", size)`, `("sub", size)`, or a `Layer`.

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
            reduction,
            as_head(head),
        )
        check_network(net)
        if net.image_shape:
            net.bounds_for(net.image_shape)
        return net

    def to_layers(self) -> tuple[list[tuple], np.ndarray, Shape | None]:
        """Layers, output weights and bounds in plain NumPy, dilated kernels with their zeros.

        `from_layers` takes the image shape, the reduction and the head as keywords beside them.
        """
        check_network(self)
        layers = [layer.plain() for layer in self.layers]
        return layers, np.array(self.output_weights), self.bounds

    @property
    def convolutions(self) -> list[Filter]:
        """The layers that have a filter, with or without a ReLU."""
        return [layer for layer in self.layers if isinstance(layer, Filter)]

    @property
    def in_channels(self) -> int:
        """The number of channels that an image must have."""
        fixed = filter(None, (layer.in_channels for layer in self.layers))
        return next(fixed, len(self.output_weights))

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The shape of the output for one image: (), or (classes,)."""
        if not self.head:
            return self.output_weights.shape[1:]
        _, bias = self.head[-1]
        return bias.shape if len(bias) > 1 else ()

    @property
    def weight_count(self) -> int:
        """The number of stored weights and biases."""
        return sum(leaf.size for leaf in jax.tree.leaves(self))

    @property
    def is_untrained(self) -> bool:
        """Whether the weights are a random start of `random_network` or Flax's `init`, unchanged.

        Those mark their draws in the last binary digits, which needs float32 or float64.
        """
        return is_random_start(self.output_weights) and all(
            is_random_start(leaf) if leaf.ndim > 1 else not np.asarray(leaf).any()
            for leaf in jax.tree.leaves((self.layers, self.head))
        )

    def redrawn(self, rng: np.random.Generator) -> "Network":
        """The same architecture with new Glorot weights and zero biases."""

        def draw(old: Weights) -> np.ndarray:
            return as_random_start(glorot_limit(old.shape) * rng.uniform(-1, 1, old.shape)).astype(
                old.dtype
            )

        layers, head = jax.tree.map(
            lambda w: draw(w) if w.ndim > 1 else np.zeros_like(w), (self.layers, self.head)
        )
        return replace(self, layers=layers, output_weights=draw(self.output_weights), head=head)

    def map_shape(self, image_shape: Shape) -> Shape:
        """The size of the last feature map for images of this size."""
        return map_shapes(self.layers, image_shape)[-1]

    def bounds_for(self, image_shape: Shape) -> Shape:
        """The rows and columns whose scores count, for images of this size."""
        return bounds_within(self.bounds, self.map_shape(image_shape))

    def __call__(self, images: ArrayLike) -> Array:
        """The network's output: (N,), or (N, classes)."""
        images = _as_array(images)
        if _is_traced(self, images) or is_on_devices(images):
            self.check_images(images.shape)
            return _outputs(in_native_order(self), images)
        size = _checked_chunk_size(self, images.shape)
        return in_chunks(_first_outputs, on_device(self), np.asarray(images), size)

    def features(self, images: ArrayLike) -> Array:
        """The whole last feature map, (N, h, w, k)."""
        return _features(in_native_order(self), _as_array(images))

    def score_map(self, images: ArrayLike) -> Array:
        """The scores before bounds, reduction and head: (N, h, w), or (N, h, w, classes)."""
        return _score_map(in_native_order(self), _as_array(images))

    def __repr__(self) -> str:
        try:
            check_network(self)
        except ValueError:  # `jax.tree.map` can put anything in place of the weights
            return f"Network({self.layers}, output_weights={self.output_weights!r:.60})"
        return summary(self)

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
    """Raise unless this is one network of our layers, with sizes that fit.

    `replace` and `jax.tree.map` can put anything into a `Network`, so its users check it.
    """
    if not isinstance(net, Network):
        raise TypeError(
            f"expected a Network, got a {type(net).__name__}; a PoolCNN makes one with "
            "random_network or to_network, and a classifier has networks_ and map_networks"
        )
    channels = None
    for layer in net.layers:
        if not is_layer(layer):
            raise ValueError(
                f"a Network's layers are poolcnn's {', '.join(k.__name__ for k in KINDS.values())}"
                f", got {type(layer).__name__}; a layer of your own needs a forward function of "
                "your own, which train takes as a callable pytree"
            )
        channels = layer.channels_after(channels)
    one_of("reduction", net.reduction, tuple(REDUCTIONS))
    check_output_weights("output_weights", net.output_weights, channels)
    check_head(net.head, net.output_weights)


_readied: WeakKeyDictionary[Network, tuple[list, Network]] = WeakKeyDictionary()
_latest_calls: WeakKeyDictionary[Network, tuple[tuple, int]] = WeakKeyDictionary()


def _checked_chunk_size(net: Network, shape: tuple[int, ...]) -> int:
    """Check the images, unless the last call had the same, as a camera's frames do."""
    call, (latest, size) = (shape, on_cpu()), _latest_calls.get(net, ((), 0))
    if call != latest:
        net.check_images(shape)
        size = chunk_size(net.layers, (shape[1], shape[2]), shape[0])
        _latest_calls[net] = call, size
    return size


def on_device(net: Network) -> Network:
    """The network on the device, without the filters' unused taps. Lemma 1 builds many of those.

    For a small network this takes longer than to run it, so the result is kept for as long as the
    NumPy weights are the same.
    """
    arrays = [leaf for leaf in jax.tree.leaves(net) if isinstance(leaf, np.ndarray)]
    state = [
        jax.enable_x64.value,
        jax.default_device.value,
        *(crc32(np.ascontiguousarray(leaf).view(np.uint8).data) for leaf in arrays),
    ]
    if net not in _readied or _readied[net][0] != state:
        layers = tuple(each.trimmed() if isinstance(each, Filter) else each for each in net.layers)
        _readied[net] = state, jax.device_put(in_native_order(replace(net, layers=layers)))
    return _readied[net][1]


def _as_array(images: ArrayLike) -> Any:
    images = in_native_order(images)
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
    return images.astype(jnp.result_type(images, *jax.tree.leaves(net), jnp.float32))


def _whole_map(net: Network, images: Array) -> Array:
    images = with_channels(net, images)
    return run_layers(net.layers, images, net.map_shape(shape_of(images)))


@jax.jit
@keeps_batch_sharding
def _outputs(net: Network, images: Array) -> Array:
    images = with_channels(net, images)
    bounds = net.bounds_for(shape_of(images))
    reduced = outputs(net.layers, net.output_weights, images, bounds, net.reduction)
    return apply_head(net.head, reduced)


@quick_jit
def _first_outputs(net: Network, images: Array, count: Array) -> Array:
    images = with_channels(net, images)
    bounds = net.bounds_for(shape_of(images))
    reduced = first_outputs(net.layers, net.output_weights, images, bounds, net.reduction, count)
    return apply_head(net.head, reduced)


@jax.jit
@keeps_batch_sharding
def _features(net: Network, images: Array) -> Array:
    return swap(_whole_map(net, images))


@jax.jit
@keeps_batch_sharding
def _score_map(net: Network, images: Array) -> Array:
    maps = swap(scores(_whole_map(net, images), net.output_weights))
    return maps if net.output_weights.ndim == 2 else maps[..., 0]

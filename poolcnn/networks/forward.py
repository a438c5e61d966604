"""The forward pass. It computes only the positions that can reach the output."""

from collections.abc import Callable, Mapping, Sequence
from math import prod

from jax import Array

from ..checks import Shape
from ..kernels.cutting import Tile, cut, cut_tile
from ..kernels.pointwise import gate
from ..layers.base import Layer
from ..layers.grids import Grid, pooled_shape, shape_of
from ..layers.kinds import Conv, Filter, MaxPool
from ..layers.weights import Weights

# Takes a convolution's sums and its bias, and gives what the next layer reads.
Normalizer = Callable[[Array, Weights], Array]


def map_shapes(layers: Sequence[Layer], image_shape: Shape) -> list[Shape]:
    """The size of each layer's input, and last that of the final map."""
    shapes = [image_shape]
    for layer in layers:
        shapes.append(pooled_shape(shapes[-1], layer.stride))
    return shapes


def receptive_field(layers: Sequence[Layer]) -> tuple[int, int]:
    """The side of the square of pixels behind one position of the last map, and their stride."""
    side = stride = 1
    for layer in layers:
        side += (layer.window - 1) * stride
        stride *= layer.stride
    return side, stride


def largest_map(layers: Sequence[Layer], image_shape: Shape) -> tuple[int, int]:
    """The pixels and channels of the convolution with the largest output."""
    shapes = zip(layers, map_shapes(layers, image_shape), strict=False)
    sizes = [(prod(shape), len(each.bias)) for each, shape in shapes if isinstance(each, Filter)]
    return max(sizes, key=prod, default=(prod(image_shape), 1))


def needed_grids(layers: Sequence[Layer], image_shape: Shape, shape: Shape) -> list[Grid]:
    """What the leading `shape` of the last map needs of each layer's input, and last itself."""
    grids, input_shapes = [Grid(shape)], map_shapes(layers, image_shape)[:-1]
    for layer, input_shape in zip(reversed(layers), reversed(input_shapes), strict=True):
        grids.append(layer.needs(grids[-1], input_shape))
    return grids[::-1]


def run_layers(
    layers: Sequence[Layer],
    images: Array,
    shape: Shape,
    normalizer: Normalizer | None = None,
    tile: Tile | None = None,
) -> Array:
    """The leading `shape` of the last map, (C, rows, columns, N), from images (N, H, W, C).

    Given a tile, only its images are computed.
    """
    grids = needed_grids(layers, shape_of(images), shape)
    extent = grids[0].extent(1, shape_of(images))
    x = cut_tile(images, extent, tile) if tile else cut(images, extent)
    return run_on_map(layers, grids[0].take(x), grids, normalizer)


def run_on_map(
    layers: Sequence[Layer],
    x: Array,
    grids: Sequence[Grid],
    normalizer: Normalizer | None = None,
    masks: Mapping[int, Array] | None = None,
) -> Array:
    """The last of `grids`, from a map that holds the first.

    A normaliser takes the place of the bias and ReLU of each `Conv`, and of no other kind. It waits
    until the poolings that commute with it have shrunk the map. A layer that has a mask, by its
    index, gives zero outside it.
    """
    waiting: Weights | None = None
    remaining = iter(enumerate(layers))
    for index, layer in remaining:
        given, wanted = grids[index : index + 2]
        if normalizer and waiting is not None and not layer.commutes_with_relu:
            x, waiting = normalizer(x, waiting), None
        if isinstance(layer, Conv) and MaxPool(2) in layers[index + 1 :][:1] and not masks:
            x = grids[index + 2].take(layer.maxima(x, given, wanted, of_sums=bool(normalizer)))
            waiting, _ = layer.bias, next(remaining)  # the pooling is done
        elif normalizer and isinstance(layer, Conv):
            x, waiting = layer.sums(x, given, wanted), layer.bias
        else:
            x = layer.forward(x, given, wanted)
        if masks and index in masks:
            (x,) = gate(masks[index].astype(x.dtype), x, shape=x.shape)
    return normalizer(x, waiting) if normalizer and waiting is not None else x

"""A network as a plain record and named tensors, and back. This is part of the file format."""

from typing import Any

import numpy as np

from ..checks import check_limit
from ..layers.base import KINDS
from ..networks.network import Network, check_network

Record = dict[str, Any]
Tensors = dict[str, np.ndarray]

# A small file can describe a computation that no machine finishes.
MAX_LAYERS = 10_000
MAX_WINDOW = 4_096

_DENSE_NAMES = ("weights", "bias")


def describe_network(net: Network, tensors: Tensors, prefix: str) -> Record:
    """Return the architecture, and add the weights to `tensors`."""
    check_network(net)
    for index, layer in enumerate(net.layers):
        for name in layer.weight_names:
            tensors[f"{prefix}.{index}.{name}"] = np.ascontiguousarray(getattr(layer, name))
    tensors[f"{prefix}.output"] = np.ascontiguousarray(net.output_weights)
    for index, dense in enumerate(net.head):
        for name, weights in zip(_DENSE_NAMES, dense, strict=True):
            tensors[f"{prefix}.head.{index}.{name}"] = np.ascontiguousarray(weights)
    return {
        "layers": [(layer.tag, layer.number) for layer in net.layers],
        "bounds": net.bounds,
        "image_shape": net.image_shape,
        "reduction": net.reduction,
        "head_layers": len(net.head),
    }


def build_network(record: Record, tensors: Tensors, prefix: str) -> Network:
    """The inverse of `describe_network`."""

    def weights(name: str) -> np.ndarray:
        if not np.isfinite(tensors[f"{prefix}.{name}"]).all():
            raise ValueError("some of its weights are NaN or infinite")
        return tensors[f"{prefix}.{name}"]

    head_layers = record.get("head_layers", 0)  # versions 1 and 2 had no head
    check_limit("layers in a network", len(record["layers"]) + head_layers, MAX_LAYERS)
    head: list[Any] = [
        [weights(f"head.{index}.{name}") for name in _DENSE_NAMES] for index in range(head_layers)
    ]
    layers = [
        (tag, *(weights(f"{index}.{name}") for name in KINDS[tag].weight_names), number)
        for index, (tag, number) in enumerate(record["layers"])
    ]
    sizes = record["bounds"], record["image_shape"]
    reduction = record.get("reduction", "max")  # version 1 had no other
    net = Network.from_layers(layers, weights("output"), *sizes, reduction, head)
    for layer in net.layers:
        side = max(layer.window, layer.stride)
        check_limit("pixels across a filter or pooling window", side, MAX_WINDOW)
    return net


def under(prefix: str, tensors: Tensors) -> Tensors:
    """The tensors whose names begin with the prefix, without it."""
    return {name[len(prefix) :]: each for name, each in tensors.items() if name.startswith(prefix)}

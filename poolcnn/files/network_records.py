"""A network as a plain record and named tensors, and back. This is part of the file format."""

from typing import Any

import numpy as np

from ..networks.network import Network, check_network
from ..networks.parts import Conv, MaxPool

Record = dict[str, Any]
Tensors = dict[str, np.ndarray]

# A small file can describe a computation that no machine finishes.
MAX_LAYERS = 10_000
MAX_WINDOW = 4_096


def describe_network(net: Network, tensors: Tensors, prefix: str) -> Record:
    """Return the architecture, and add the weights to `tensors`."""
    check_network(net)
    layers = []
    for index, layer in enumerate(net.layers):
        if isinstance(layer, Conv):
            tensors[f"{prefix}.{index}.kernel"] = np.ascontiguousarray(layer.kernel)
            tensors[f"{prefix}.{index}.bias"] = np.ascontiguousarray(layer.bias)
            layers.append(("conv", layer.dilation))
        else:
            layers.append(("max" if isinstance(layer, MaxPool) else "sub", layer.size))
    tensors[f"{prefix}.output"] = np.ascontiguousarray(net.output_weights)
    return {"layers": layers, "bounds": net.bounds, "image_shape": net.image_shape}


def build_network(record: Record, tensors: Tensors, prefix: str) -> Network:
    """The inverse of `describe_network`."""

    def weights(name: str) -> np.ndarray:
        if not np.isfinite(tensors[f"{prefix}.{name}"]).all():
            raise ValueError("some of its weights are NaN or infinite")
        return tensors[f"{prefix}.{name}"]

    check_limit("layers in a network", len(record["layers"]), MAX_LAYERS)
    layers = [
        (kind, weights(f"{index}.kernel"), weights(f"{index}.bias"), number)
        if kind == "conv"
        else (kind, number)
        for index, (kind, number) in enumerate(record["layers"])
    ]
    net = Network.from_layers(layers, weights("output"), record["bounds"], record["image_shape"])
    for layer in net.layers:
        window = layer.filter_size if isinstance(layer, Conv) else layer.size
        check_limit("pixels across a filter or pooling window", window, MAX_WINDOW)
    return net


def check_limit(what: str, count: int, limit: int) -> None:
    """Raise a ValueError if a model has more of something than a file may hold."""
    if count > limit:
        raise ValueError(f"it has {count:,} {what}, and the limit is {limit:,}")

"""DINOv2 (Oquab et al., arXiv:2304.07193) as ONNX nodes.

This is its only implementation. ONNX Runtime runs these nodes for a fit and for a prediction, and
an export contains them, so the three cannot disagree.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...checks import whole

AddNode = Callable[..., str]

# The colours on which it was trained.
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])

_PATCHES = "embeddings.patch_embeddings.projection"


@dataclass(frozen=True)
class Config:
    """The sizes of the network, under the names that they have in its `config.json`."""

    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    mlp_ratio: int
    patch_size: int
    image_size: int
    layer_norm_eps: float

    def __post_init__(self) -> None:
        *counts, _ = vars(self).items()
        for name, value in counts:
            whole(name, value)
        if self.hidden_size % self.num_attention_heads or not 0 < self.layer_norm_eps < 1:
            raise ValueError(f"{self} describes no DINOv2 network")

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """The name and shape of every weight that is used."""
        width, hidden = self.hidden_size, self.hidden_size * self.mlp_ratio
        positions = 1 + (self.image_size // self.patch_size) ** 2
        shapes: dict[str, tuple[int, ...]] = {
            "embeddings.cls_token": (1, 1, width),
            "embeddings.position_embeddings": (1, positions, width),
        }
        layers = {_PATCHES: (width, 3, self.patch_size, self.patch_size), "layernorm": (width,)}
        for index in range(self.num_hidden_layers):
            block = f"encoder.layer.{index}"
            for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
                layers[f"{block}.attention.{part}"] = (width, width)
            layers |= {f"{block}.mlp.fc1": (hidden, width), f"{block}.mlp.fc2": (width, hidden)}
            for number in (1, 2):
                layers[f"{block}.norm{number}"] = (width,)
                shapes[f"{block}.layer_scale{number}.lambda1"] = (width,)
        for name, shape in layers.items():
            shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
        return shapes


def feature_map(graph: AddNode, x: str, config: Config, weights: Mapping[str, Any]) -> str:
    """From RGB images (N, 3, H, W) with white at 1 to features (N, 3 · width, H / p, W / p).

    The channels are each patch's token after three quarters of the blocks, its token after all of
    them, and the image's class token.
    """
    nodes = _Nodes(graph, config, weights)
    x = graph("Div", graph("Sub", x, MEAN[:, None, None]), DEVIATION[:, None, None])
    strides = [config.patch_size] * 2
    patches = graph("Conv", x, *nodes.weights_of(_PATCHES), strides=strides)
    grid, stages = graph("Shape", patches), [nodes.embedded(patches)]
    for index in range(config.num_hidden_layers):
        stages.append(nodes.block(stages[-1], f"encoder.layer.{index}"))
    earlier, last = (
        graph("Transpose", nodes.normalized(tokens, "layernorm"), perm=[0, 2, 1])
        for tokens in (stages[3 * config.num_hidden_layers // 4], stages[-1])
    )
    maps = [
        graph("Reshape", graph("Slice", each, [1], [2**31], [2]), grid) for each in (earlier, last)
    ]
    class_token = graph("Unsqueeze", graph("Slice", last, [0], [1], [2]), [3])
    return graph("Concat", *maps, graph("Expand", class_token, grid), axis=1)


@dataclass(frozen=True)
class _Nodes:
    """The parts of a vision transformer. Tokens are (N, 1 + patches, width)."""

    graph: AddNode
    config: Config
    weights: Mapping[str, Any]

    def weights_of(self, layer: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]

    def embedded(self, patches: str) -> str:
        """The class token and the patches, each with the code of its position."""
        graph, codes = self.graph, self.weights["embeddings.position_embeddings"]
        side = math.isqrt(codes.shape[1] - 1)
        square = codes[0, 1:].T.reshape(1, -1, side, side)
        sizes = graph("Concat", square.shape[:2], graph("Shape", patches, start=2), axis=0)
        placed = graph("Add", patches, graph("Resize", square, "", "", sizes, mode="cubic"))
        tokens = graph("Transpose", graph("Reshape", placed, [0, 0, -1]), perm=[0, 2, 1])
        each_image = graph("Concat", graph("Shape", patches, end=1), [1, 1], axis=0)
        first = graph("Expand", self.weights["embeddings.cls_token"] + codes[:, :1], each_image)
        return graph("Concat", first, tokens, axis=1)

    def block(self, x: str, name: str) -> str:
        graph = self.graph
        gains = [self.weights[f"{name}.layer_scale{number}.lambda1"] for number in (1, 2)]
        mixed = self.attention(self.normalized(x, f"{name}.norm1"), f"{name}.attention.attention")
        x = graph("Add", x, self.linear(mixed, f"{name}.attention.output.dense", gains[0]))
        hidden = self.linear(self.normalized(x, f"{name}.norm2"), f"{name}.mlp.fc1")
        # GELU, spelled in the order that ONNX Runtime knows and fuses.
        gate = graph("Add", graph("Erf", graph("Div", hidden, math.sqrt(2))), 1.0)
        hidden = graph("Mul", graph("Mul", hidden, gate), 0.5)
        return graph("Add", x, self.linear(hidden, f"{name}.mlp.fc2", gains[1]))

    def attention(self, x: str, name: str) -> str:
        graph, heads = self.graph, self.config.num_attention_heads
        width = self.config.hidden_size // heads

        def by_head(part: str, order: list[int], gain: float = 1) -> str:
            values = graph("Reshape", self.linear(x, f"{name}.{part}", gain), [0, 0, heads, width])
            return graph("Transpose", values, perm=order)

        queries, keys = by_head("query", [0, 2, 1, 3], width**-0.5), by_head("key", [0, 2, 3, 1])
        shares = graph("Softmax", graph("MatMul", queries, keys), axis=-1)
        mixed = graph("MatMul", shares, by_head("value", [0, 2, 1, 3]))
        return graph("Reshape", graph("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])

    def linear(self, x: str, name: str, gain: Any = 1) -> str:
        matrix, bias = self.weights_of(name)
        return self.graph("Add", self.graph("MatMul", x, matrix.T * gain), bias * gain)

    def normalized(self, x: str, name: str) -> str:
        epsilon = self.config.layer_norm_eps
        return self.graph("LayerNormalization", x, *self.weights_of(name), epsilon=epsilon)

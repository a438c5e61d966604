"""The whole image in the small frame that all images share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from ...checks import Shape
from ...networks.forward import receptive_field
from ...networks.network import Network, on_device
from ...networks.onnx_nodes import network_scores
from ..inputs.preprocessing import Chunk, Preprocessing, standardized
from ..inputs.resizing import fitted_shape, margins
from .scanning import window_scores
from .view import Placement, reduced, size_node, standardized_node

if TYPE_CHECKING:
    from ...onnx_graph import Graph


@dataclass(frozen=True)
class Frame:
    """A `View` of each image at the working size, which the model's preprocessing sets.

    Attributes:
        standardize: Whether each image is brought to mean 0 and variance 1.
    """

    standardize: bool = False

    def working_shape(self, shape: Shape) -> None:
        return None

    def prepare(self, preprocessing: Preprocessing, chunk: Chunk) -> Any:
        return standardized(chunk.pixels) if self.standardize else chunk.pixels

    def scores(self, networks: Sequence[Network], images: Any) -> list[list[np.ndarray]]:
        groups = []
        for shared, alike in groupby(networks, lambda net: net.bounds_for(images.shape[1:3])):
            groups += window_scores([on_device(net) for net in alike], images, shared)
        maps = [own for group in groups for own in np.asarray(group)]
        return [list(each) for each in zip(*maps, strict=True)]

    def outputs(self, networks: Sequence[Network], images: Any) -> np.ndarray:
        if len(images) == 1:  # a call of a network would fill up a whole batch for it
            return reduced(networks, self.scores(networks, images))
        return np.array([net(images) for net in networks], np.float64).mean(axis=0)

    def windows(self, net: Network) -> tuple[int, int]:
        return receptive_field(net.layers)

    def placement(self, preprocessing: Preprocessing, shape: Shape) -> Placement:
        content = fitted_shape(shape, preprocessing.image_shape)
        return Placement(content, margins(content, preprocessing.image_shape))

    def nodes(
        self, graph: "Graph", x: str, preprocessing: Preprocessing, networks: Sequence[Network]
    ) -> tuple[list[str], Placement]:
        from ..inputs.onnx_resizing import letterboxed

        frame = preprocessing.image_shape
        x, content = letterboxed(graph, x, size_node(graph, x), frame)
        x = standardized_node(graph, x) if self.standardize else x
        corner = graph("Div", graph("Sub", frame, content), 2)
        scores = [network_scores(graph, x, net, frame) for net in networks]
        return scores, Placement(content, corner)

    def check(self, preprocessing: Preprocessing, networks: Sequence[Network]) -> Shape:
        for net in networks:
            net.check_images((1, *preprocessing.image_shape, preprocessing.channels))
        return preprocessing.image_shape

    def record(self) -> dict[str, Any]:
        return {"kind": "frame", "standardize": self.standardize}

    def describe(self, preprocessing: Preprocessing, net: Network) -> str:
        many = f"the {'mean' if net.reduction == 'mean' else 'best'} of many windows"
        height, width = preprocessing.image_shape
        place = f"at {height}x{width} pixels" + ", standardised" * self.standardize
        return f"{'one window' if net.bounds == (1, 1) else many} {place}"

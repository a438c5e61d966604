"""A backbone's features of each patch of a scaled image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...checks import Shape, check_limit
from ...networks.network import Network
from ..backbones.backbone import MAX_PATCHES, Backbone
from ..inputs.preprocessing import Chunk, Preprocessing
from ..limits import MAX_HEADS, MAX_IMAGE_PIXELS, MAX_MAP_VALUES
from .prototypes import Prototypes
from .scaled import Scaled, check_scan
from .scanning import PATCHES, Grid, map_images, scan_images
from .view import Placement, reduced

if TYPE_CHECKING:
    from ...onnx_graph import Graph


@dataclass(frozen=True)
class Patches:
    """A `View` in which every position is one window: a patch of `scaled`, through `backbone`.

    With `prototypes`, a last channel holds the patch's distance from the nearest of them.
    """

    scaled: Scaled
    backbone: Backbone
    prototypes: Prototypes | None = None

    @property
    def channels(self) -> int:
        """The number of values at each patch."""
        return self.backbone.channels + bool(self.prototypes)

    def working_shape(self, shape: Shape) -> Shape:
        return self.scaled.working_shape(shape)

    def prepare(self, preprocessing: Preprocessing, chunk: Chunk) -> list[np.ndarray]:
        return map_images(self._features, self.scaled.prepare(preprocessing, chunk))

    def scores(self, networks: Sequence[Network], images: Any) -> list[list[np.ndarray]]:
        return scan_images(networks, images, PATCHES)

    def outputs(self, networks: Sequence[Network], images: Any) -> np.ndarray:
        return reduced(networks, self.scores(networks, images))

    def windows(self, net: Network) -> tuple[int, int]:
        return self.scaled.grid

    def placement(self, preprocessing: Preprocessing, shape: Shape) -> Placement:
        return self.scaled.placement(preprocessing, shape)

    def nodes(
        self, graph: "Graph", x: str, preprocessing: Preprocessing, networks: Sequence[Network]
    ) -> tuple[list[str], Placement]:
        x, placement = self.scaled.image_nodes(graph, x)
        features = self.backbone.nodes(graph, x)
        if self.prototypes:
            features = graph("Concat", features, self.prototypes.nodes(graph, features), axis=1)
        return self.scaled.score_nodes(graph, features, placement, networks), placement

    def check(self, preprocessing: Preprocessing, networks: Sequence[Network]) -> Shape:
        config, channels = self.backbone.config, preprocessing.channels
        if channels not in (1, 3):
            raise ValueError(f"a backbone reads grey or RGB images, not {channels} channels")
        if self.scaled.grid != Grid(config.patch_size, config.patch_size):
            raise ValueError("its images are not prepared as its backbone needs them")
        check_limit("pixels in the working size", self.scaled.most_area, MAX_IMAGE_PIXELS)
        check_limit("patches in an image", self.scaled.most_windows, MAX_PATCHES)
        check_limit("attention heads", config.num_attention_heads, MAX_HEADS)
        widest = MAX_PATCHES * config.hidden_size * config.mlp_ratio
        check_limit("values in one feature map", widest, MAX_MAP_VALUES)
        return check_scan(networks, PATCHES, self.channels, MAX_PATCHES)

    def record(self) -> dict[str, Any]:
        return self.scaled.record() | {"kind": "patches", "has_prototypes": bool(self.prototypes)}

    def describe(self, preprocessing: Preprocessing, net: Network) -> str:
        how = "mean over" if net.reduction == "mean" else "best of"
        return f"the {how} the patches of {self.backbone.name}, {self.scaled.extent()}"

    def _features(self, image: np.ndarray) -> np.ndarray:
        features = self.backbone.features(image)
        if not self.prototypes:
            return features
        return np.concatenate([features, self.prototypes.distances(features)], axis=2)

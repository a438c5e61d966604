"""A backbone's weights, and the features that they give."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

from .dinov2 import AddNode, Config, feature_map

# Attention takes time and memory in the square of this: 0.8 GB for each image in work.
MAX_PATCHES = 4096

_STARTING = threading.Lock()


def import_runtime() -> ModuleType:
    """ONNX Runtime, or an error that says how to install it."""
    try:
        import onnx  # noqa: F401
        import onnxruntime
    except ImportError as error:
        raise ImportError(
            "A pretrained backbone needs the extra `pretrained`; run: pip install onnx onnxruntime"
        ) from error
    return onnxruntime


@dataclass(frozen=True, eq=False)
class Backbone:
    """A DINOv2 network that is never trained.

    Attributes:
        name: Its name on Hugging Face, or that of its folder.
        config: Its sizes.
        weights: float32 arrays, under the names that they have in its `model.safetensors`.
    """

    name: str
    config: Config
    weights: Mapping[str, np.ndarray] = field(repr=False)
    _sessions: list[Any] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def of(cls, name: str, config: Config, tensors: Mapping[str, np.ndarray]) -> "Backbone":
        """Take from `tensors` the weights that `config` calls for, and check them."""
        if config.num_hidden_layers > len(tensors):
            raise ValueError(f"the backbone lacks weights for {config.num_hidden_layers} blocks")
        weights = {}
        for key, shape in config.weight_shapes().items():
            if key not in tensors or tensors[key].shape != shape:
                raise ValueError(f"the backbone has no weight {key} of shape {shape}")
            weights[key] = np.asarray(tensors[key], np.float32)
            if not np.isfinite(weights[key]).all():
                raise ValueError(f"the backbone's weight {key} holds NaN or infinity")
        return cls(name, config, weights)

    @property
    def channels(self) -> int:
        """The number of features at each patch."""
        return 3 * self.config.hidden_size

    @property
    def local_channels(self) -> int:
        """How many of those, from the first, differ between the patches of one image."""
        return 2 * self.config.hidden_size

    def nodes(self, graph: AddNode, x: str) -> str:
        """Add the backbone to an ONNX graph, for grey or RGB images (N, C, H, W)."""
        return feature_map(graph, x, self.config, self.weights)

    def features(self, image: np.ndarray) -> np.ndarray:
        """From a grey or RGB image (H, W, C), with white at 1, to one vector a patch, (h, w, k).

        One call uses one core, and several threads may call at once.
        """
        planes = np.ascontiguousarray(image.transpose(2, 0, 1)[None], np.float32)
        return self._session().run(None, {"images": planes})[0][0].transpose(1, 2, 0)

    def _session(self) -> Any:
        with _STARTING:
            if not self._sessions:
                runtime = import_runtime()
                from ...onnx_graph import Graph

                graph, options = Graph(), runtime.SessionOptions()
                options.intra_op_num_threads = 1
                ports: Any = {self.nodes(graph, "images"): ("f4", ["N", self.channels, "h", "w"])}
                model = graph.model({"images": ("f4", ["N", "C", "H", "W"])}, ports)
                providers = ["CPUExecutionProvider"]
                self._sessions.append(
                    runtime.InferenceSession(model.SerializeToString(), options, providers)
                )
        return self._sessions[0]

    def __reduce__(self) -> tuple:
        return Backbone, (self.name, self.config, self.weights)  # a session cannot be pickled

"""A backbone's weights, and the features that they give."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import jax
import numpy as np

from .dinov2 import AddNode, Config, feature_map

# Attention takes time and memory in the square of this: 0.8 GB for each image in work.
MAX_PATCHES = 4096

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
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
    _sessions: dict[int | None, Any] = field(default_factory=dict, init=False, repr=False)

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

        One call uses one core or a GPU, and several threads may call at once.
        """
        planes = np.ascontiguousarray(image.transpose(2, 0, 1)[None], np.float32)
        return self._session().run(None, {"images": planes})[0][0].transpose(1, 2, 0)

    def _session(self) -> Any:
        with _STARTING:
            runtime = import_runtime()
            gpu = _usable_gpu(runtime)
            if gpu not in self._sessions:
                from ...onnx_graph import Graph

                graph, options = Graph(), runtime.SessionOptions()
                options.intra_op_num_threads = 1
                ports: Any = {self.nodes(graph, "images"): ("f4", ["N", self.channels, "h", "w"])}
                model = graph.model({"images": ("f4", ["N", "C", "H", "W"])}, ports)
                self._sessions[gpu] = runtime.InferenceSession(
                    model.SerializeToString(), options, _providers(runtime, gpu)
                )
        return self._sessions[gpu]

    def __reduce__(self) -> tuple:
        return Backbone, (self.name, self.config, self.weights)  # a session cannot be pickled


def _usable_gpu(runtime: ModuleType) -> int | None:
    """The number of JAX's default device, if that is a GPU and this ONNX Runtime has CUDA."""
    if CUDA not in runtime.get_available_providers():
        return None
    device = jax.device_put(0).device
    return device.local_hardware_id if device.platform == "gpu" else None


def _providers(runtime: ModuleType, gpu: int | None) -> list[Any]:
    if gpu is None:
        return [CPU]
    runtime.preload_dlls()  # finds CUDA's libraries where pip put them for JAX
    # TF32 would round the features. By default, each new size of image times every convolution.
    return [(CUDA, {"device_id": gpu, "use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}), CPU]

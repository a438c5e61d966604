"""Running a model in onnxruntime, just as it is written."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnxruntime
from onnx import ModelProto, TensorProto

from .editing import Editor
from .graph import Graph
from .nodes import changed, find_all, operator


class RunError(ValueError):
    """onnxruntime cannot load a model, or cannot run it on some input."""


class Session:
    """A loaded model. Calling it on inputs by name returns its outputs by name."""

    def __init__(self, model: ModelProto) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4  # errors reach us as exceptions
        options.enable_cpu_mem_arena = False  # it would keep the largest maps of both models
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        content = _with_float32_filters(model).SerializeToString()
        with _run_errors():
            self._session = onnxruntime.InferenceSession(
                content, options, ["CPUExecutionProvider"], enable_fallback=False
            )

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
        names = [output.name for output in self._session.get_outputs()]
        with _run_errors():
            return dict(zip(names, self._session.run(names, inputs), strict=True))


@contextmanager
def _run_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no narrower class
        raise RunError(" ".join(str(error).split())) from None


def _with_float32_filters(model: ModelProto) -> ModelProto:
    """The model with casts around each float64 filter, for which onnxruntime has no kernel."""
    if all(tensor.data_type != TensorProto.DOUBLE for tensor in find_all(model, TensorProto)):
        return model
    copy = ModelProto()
    copy.CopyFrom(model)
    editor = Editor(Graph.of(copy))
    for graph in editor.graph.inside_out():
        for node in graph.nodes:
            is_filter = operator(node) in ("Conv", "AveragePool")
            if is_filter and graph.type(node.input[0]).element == TensorProto.DOUBLE:
                patch = editor.replace(node)
                inputs = [patch("Cast", name, to=TensorProto.FLOAT) for name in node.input if name]
                patch.nodes.append(changed(node, inputs))
                patch.finish(narrow := editor.fresh_name(node.output[0]))
                patch("Cast", narrow, to=TensorProto.DOUBLE)
                patch.finish(node.output[0])
    editor.apply()
    return copy

"""Running a model in onnxruntime, just as it is written."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import cache
from math import inf
from threading import Thread
from time import monotonic
from typing import Any

import numpy as np
import onnxruntime
from onnx import ModelProto, TensorProto

from .editing import Editor
from .graph import Graph
from .nodes import changed, find_all, operator

# Bytes. Sizes that a graph computes from its input are unknown until it runs.
MOST_MEMORY = 4 * 2**30
_WAKING = 0.2  # seconds; on Windows, Ctrl-C does not end a wait
_STOPPING = 3  # seconds to wait for the node that is running when a run is stopped


class RunError(ValueError):
    """onnxruntime cannot load a model, or cannot run it on some input."""


class Session:
    """A loaded model. Calling it on inputs by name returns its outputs by name."""

    def __init__(self, model: ModelProto, time_limit: float = inf) -> None:
        _limit_memory()
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4  # errors reach us as exceptions
        options.enable_mem_pattern = False  # it would reserve one more block for all maps
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        content = _with_float32_filters(model).SerializeToString()
        self._time_limit = time_limit
        with _run_errors():
            self._session = onnxruntime.InferenceSession(
                content, options, ["CPUExecutionProvider"], enable_fallback=False
            )

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
        names = [output.name for output in self._session.get_outputs()]
        options = onnxruntime.RunOptions()
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        result: Future = Future()

        def run() -> None:
            try:
                result.set_result(self._session.run(names, inputs, options))
            except Exception as error:
                result.set_exception(error)

        # While onnxruntime runs, its thread can neither hear Ctrl-C nor look at the clock.
        worker, end = Thread(target=run, daemon=True), monotonic() + self._time_limit
        try:
            worker.start()
            while not wait([result], _WAKING).done:
                if monotonic() > end:
                    raise ValueError(
                        "cannot check the rewrite, since one run of the model takes more than "
                        f"{self._time_limit:g} s; if it does end, raise --time-limit or time_limit"
                    )
        finally:
            options.terminate = True
            worker.join(_STOPPING)
        with _run_errors():
            return dict(zip(names, result.result(), strict=True))


@cache
def _limit_memory() -> None:
    """Make the arena that all our sessions share."""
    kinds = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, onnxruntime.OrtMemType.DEFAULT
    memory = onnxruntime.OrtMemoryInfo("Cpu", kinds[0], 0, kinds[1])
    # The strategy 1 takes only what is asked for, and gives all of it back after a run.
    arena = onnxruntime.OrtArenaCfg({"max_mem": MOST_MEMORY, "arena_extend_strategy": 1})
    onnxruntime.create_and_register_allocator(memory, arena)


@contextmanager
def _run_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no narrower class
        cause = " ".join(str(error).split())
        if "Available memory" in cause:
            cause = f"it needs more memory than the limit of {MOST_MEMORY >> 30} GiB"
        raise RunError(cause) from None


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

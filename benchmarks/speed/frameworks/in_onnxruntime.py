"""The network as an ONNX graph written for ONNX Runtime, which only predicts."""

import os
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from ..problem import Problem
from . import Variant

CUDA = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
OPSET = helper.make_opsetid("", 17)


def build(problem: Problem) -> onnx.ModelProto:
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def apply(operator: str, *arguments: Any, **attributes: Any) -> None:
        """Add a node that takes the last one's output, and these constants."""
        inputs = [nodes[-1].output[0] if nodes else "images"]
        for argument in arguments:
            inputs.append(f"constant_{len(constants)}")
            constants.append(numpy_helper.from_array(np.asarray(argument), inputs[-1]))
        nodes.append(helper.make_node(operator, inputs, [f"map_{len(nodes)}"], **attributes))

    apply("Transpose", perm=(0, 3, 1, 2))
    if problem.stages[0].reads != problem.probe.shape[1:3]:
        apply("Slice", (0, 0), problem.stages[0].reads, (2, 3))
    for stage in problem.stages:
        kernel = stage.kernel.transpose(3, 2, 0, 1)
        apply("Conv", kernel, stage.bias, strides=[stage.stride] * 2, pads=(0, 0, *stage.padding))
        apply("Relu")  # before pooling, where it is fused into the convolution
        if stage.pool > 1:
            window = [stage.pool] * 2
            apply("MaxPool", kernel_shape=window, strides=window, pads=(0, 0, *stage.overhang))
    apply("Conv", problem.output_weights[None, :, None, None])
    apply("ReduceMax", axes=(1, 2, 3), keepdims=0)

    float32 = onnx.TensorProto.FLOAT
    images = helper.make_tensor_value_info("images", float32, ("N", *problem.probe.shape[1:]))
    outputs = helper.make_tensor_value_info(nodes[-1].output[0], float32, ("N",))
    graph = helper.make_graph(nodes, "network", [images], [outputs], constants)
    return helper.make_model_gen_version(graph, opset_imports=[OPSET])


class Runner:
    def __init__(self, problem: Problem, variant: Variant) -> None:
        options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
        options.graph_optimization_level = (
            levels.ORT_ENABLE_ALL if variant.blocked else levels.ORT_ENABLE_EXTENDED
        )
        # By default it counts the machine's cores, whichever of them this process has.
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        provider = ("CUDAExecutionProvider", {"use_tf32": 0}) if CUDA else "CPUExecutionProvider"
        model = build(problem).SerializeToString()
        self.session = onnxruntime.InferenceSession(model, options, [provider])

    def on_device(self, images: np.ndarray) -> onnxruntime.OrtValue:
        return onnxruntime.OrtValue.ortvalue_from_numpy(images, "cuda" if CUDA else "cpu")

    def predict(self, images: Any) -> np.ndarray:
        return self.session.run(None, {"images": images})[0]

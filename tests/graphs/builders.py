"""Small ONNX models for the tests, and the comparison of two models in onnxruntime."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper, parser


def model(text, opset=17, ir_version=8, **weights):
    """A model from ONNX's text format. Each keyword adds an array, or whole numbers of a shape."""
    header = f'<ir_version: {ir_version}, opset_import: ["" : {opset}, "local" : 1]>'
    result = parser.parse_model(f"{header} g {text}")
    if "local" not in text:
        del result.opset_import[1]
    for seed, (name, value) in enumerate(weights.items()):
        array = whole_numbers(value, seed, largest=1) if isinstance(value, tuple) else value
        result.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return result


def pooling(attributes, shape="1,2,8,8", signed=True, element="float", **options):
    """One MaxPool, after a Relu unless it is `signed`."""
    first, output = "Identity" if signed else "Relu", ",".join("?" * (shape.count(",") + 1))
    return model(
        f"({element}[{shape}] x) => ({element}[{output}] y)"
        f"{{ r = {first}(x) [pool] y = MaxPool<{attributes}>(r) }}",
        **options,
    )


def whole_numbers(shape, seed=0, largest=9):
    """Numbers so small that float32 adds and multiplies them without rounding."""
    return np.random.default_rng(seed).integers(-largest, largest + 1, shape).astype(np.float32)


def run(model, **inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def operators(model):
    return [node.op_type for node in model.graph.node]


def assert_same(original, rewritten, tolerance=0, **inputs):
    """The rewritten model is valid, has no MaxPool, and gives the same outputs."""
    onnx.checker.check_model(rewritten, full_check=True)
    assert b'"\x07MaxPool' not in rewritten.SerializeToString()  # an op_type, at any depth
    assert rewritten.opset_import == original.opset_import
    assert rewritten.graph.output[: len(original.graph.output)] == original.graph.output[:]
    for old, new in zip(run(original, **inputs), run(rewritten, **inputs), strict=False):
        atol = tolerance * np.abs(old).max()
        np.testing.assert_allclose(new, old, rtol=0, atol=atol, strict=True)

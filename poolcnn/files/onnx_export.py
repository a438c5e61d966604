"""Export to ONNX, for use without Python or JAX."""

import json

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..atomic import PathLike, write_atomically
from ..classifier.estimator import PoolCNNClassifier
from ..endings import ONNX, check_ending
from ..inputs.forms import row_shape

_OPSET, _IR_VERSION = 18, 8  # the first with antialiased resizing


def export_onnx(classifier: PoolCNNClassifier, path: PathLike) -> None:
    """Write a fitted classifier, with its preprocessing and class names, as an ONNX file.

    The input `images` is float32 of shape (N, H, W, C) for any N, H and W, or (N, columns) after a
    fit on flattened images. Its values are those that `predict` takes as floats. The outputs are
    `label` (N,) and `probabilities` (N, classes).
    """
    try:  # here, so that `from poolcnn import *` and `help` work without the extra
        from onnx import TensorProto, helper
    except ImportError as error:
        raise ImportError("Export needs the onnx package; run: pip install onnx") from error
    from .onnx_graph import Graph
    from .onnx_network import network_outputs
    from .onnx_preprocessing import prepared

    check_is_fitted(classifier)
    check_ending(path, ONNX)
    graph, preprocessing, link = Graph(), classifier.preprocessing_, classifier.link_
    frame, columns = preprocessing.image_shape, preprocessing.row_length
    images = "images"
    input_shape: list[str | int] = ["N", "height", "width", preprocessing.channels]
    if columns:
        images = graph("Reshape", images, [-1, *row_shape(columns), 1])
        input_shape = ["N", columns]

    x = prepared(graph, images, preprocessing)
    outputs = [network_outputs(graph, x, net, frame) for net in classifier.networks_]
    scaled = graph("Mul", graph("Sum", *outputs), link.scale / len(outputs))
    logits = graph("Add", scaled, np.array(link.offsets, float))
    classes = classifier.classes_
    if len(classes) == 2:
        logits = graph("Pad", logits, [0, 1, 0, 0])  # the softmax of (0, d) is the sigmoid of d
    graph("Softmax", logits, name="probabilities")
    is_whole = classes.dtype.kind in "iu"
    names = classes.astype(np.int64) if is_whole else classes.astype(str).astype(object)
    graph("Gather", names, graph("ArgMax", logits, axis=1, keepdims=0), name="label")

    describe = helper.make_tensor_value_info
    inputs = [describe("images", TensorProto.FLOAT, input_shape)]
    results = [
        describe("label", TensorProto.INT64 if is_whole else TensorProto.STRING, ["N"]),
        describe("probabilities", TensorProto.FLOAT, ["N", len(classes)]),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "poolcnn", inputs, results, graph.constants),
        producer_name="poolcnn",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    white = preprocessing.values.divisor(np.dtype("f4"))
    properties = {"classes": names.tolist(), "white": white, "working_size": frame}
    helper.set_model_props(model, {key: json.dumps(value) for key, value in properties.items()})
    write_atomically(path, model.SerializeToString())

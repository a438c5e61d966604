"""Export to ONNX, for use without Python or JAX."""

import json
import math
from typing import TYPE_CHECKING

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..atomic import PathLike, write_atomically
from ..classifier.estimator import PoolCNNClassifier
from ..endings import ONNX, check_ending
from ..inputs.forms import row_shape
from ..networks.network import Network, check_network

if TYPE_CHECKING:
    from onnx import ModelProto

# The modules that need the onnx package are imported inside the functions, so that
# `from poolcnn import *` and `help` work without it.

_LONGEST_SIDE = 2**16  # of a network's last map


def export_onnx(classifier: PoolCNNClassifier | Network, path: PathLike) -> None:
    """Write a fitted classifier, with its preprocessing and class names, or a network as ONNX.

    The input `images` is float32 of shape (N, H, W, C) for any N, H and W, or (N, columns) after a
    fit on flattened images. Its values are those that `predict` takes as floats. The outputs are
    `label` (N,), `probabilities` (N, classes) and `class_index` (N,).

    A network has the single output `outputs`, which is `net(images)`. If it was built for an
    `image_shape`, that fixes H and W.
    """
    if not isinstance(classifier, PoolCNNClassifier | Network):
        raise TypeError(
            "export_onnx(model, path) takes a PoolCNNClassifier or a Network, got "
            f"{type(classifier).__name__}"
        )
    try:
        import onnx  # noqa: F401
    except ImportError as error:
        raise ImportError("Export needs the onnx package; run: pip install onnx") from error
    check_ending(path, ONNX)
    if isinstance(classifier, Network):
        model = _network_model(classifier)
    else:
        model = _classifier_model(classifier)
    write_atomically(path, model.SerializeToString())


def _network_model(net: Network) -> "ModelProto":
    from .onnx_graph import Graph
    from .onnx_network import network_outputs

    check_network(net)
    # On a side that is one more than a multiple of all strides, every pooling layer gets the most
    # padding that it can need. On other sides the excess is too short for a further window, so the
    # graph for such a side is right for all smaller ones.
    side = _LONGEST_SIDE * math.prod(layer.stride for layer in net.layers) + 1
    graph, classes = Graph(), np.shape(net.output_weights)[1:]
    x = graph("Transpose", "images", perm=[0, 3, 1, 2])
    outputs = network_outputs(graph, x, net, net.image_shape or (side, side))
    graph("Reshape", outputs, [-1, *classes], name="outputs")
    shape = ["N", *(net.image_shape or ("height", "width")), net.in_channels]
    return graph.model({"images": ("f4", shape)}, {"outputs": ("f4", ["N", *classes])})


def _classifier_model(classifier: PoolCNNClassifier) -> "ModelProto":
    from .onnx_graph import Graph
    from .onnx_network import network_outputs
    from .onnx_preprocessing import prepared

    check_is_fitted(classifier)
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
        logits = graph("Mul", logits, [0.0, 1.0])  # the softmax of (0, d) is the sigmoid of d
    graph("Softmax", logits, name="probabilities")
    graph("ArgMax", logits, axis=1, keepdims=0, name="class_index")
    is_whole = classes.dtype.kind in "iu"
    names = classes.astype(np.int64) if is_whole else classes.astype(str).astype(object)
    graph("Gather", names, "class_index", name="label")

    white = preprocessing.values.divisor(np.dtype("f4"))
    properties = {"classes": names.tolist(), "white": white, "working_size": frame}
    return graph.model(
        {"images": ("f4", input_shape)},
        {
            "label": (names.dtype, ["N"]),
            "probabilities": ("f4", ["N", len(classes)]),
            "class_index": ("i8", ["N"]),
        },
        {key: json.dumps(value) for key, value in properties.items()},
    )

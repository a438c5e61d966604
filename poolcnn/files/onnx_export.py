"""Export to ONNX, for use without Python or JAX."""

from typing import TYPE_CHECKING

from ..atomic import PathLike, write_atomically
from ..classifier.estimator import PoolCNNClassifier
from ..endings import ONNX, check_ending
from ..networks.network import Network, check_network

if TYPE_CHECKING:
    from onnx import ModelProto

# The modules that need the onnx package are imported inside the functions, so that
# `from poolcnn import *` and `help` work without it.


def export_onnx(classifier: PoolCNNClassifier | Network, path: PathLike) -> None:
    """Write a fitted classifier, with its preprocessing and class names, or a network as ONNX.

    The input `images` is float32 of shape (N, H, W, C) for any N, H and W, or (N, columns) after a
    fit on flattened images. Its values are those that `predict` takes as floats. The outputs are
    `label` (N,), `probabilities` (N, classes), `class_index` (N,), `window` (N, 4) and
    `unlike` (N,).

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
        from .onnx_classifier import classifier_model

        model = classifier_model(classifier.model_)
    write_atomically(path, model.SerializeToString())


def _network_model(net: Network) -> "ModelProto":
    from ..networks.onnx_nodes import any_size, network_outputs, network_scores
    from ..onnx_graph import Graph

    check_network(net)
    graph, classes = Graph(), net.output_shape
    x = graph("Transpose", "images", perm=[0, 3, 1, 2])
    scores = network_scores(graph, x, net, net.image_shape or any_size(net))
    graph("Reshape", network_outputs(graph, scores, net), [-1, *classes], name="outputs")
    shape = ["N", *(net.image_shape or ("height", "width")), net.in_channels]
    return graph.model({"images": ("f4", shape)}, {"outputs": ("f4", ["N", *classes])})

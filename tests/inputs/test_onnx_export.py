"""onnxruntime gives the classifier's own answers."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from poolcnn import FAMILIES, Network, export_onnx
from poolcnn.classifier.inputs import onnx_resizing
from poolcnn.classifier.inputs.preprocessing import Preprocessing
from poolcnn.classifier.inputs.resizing import letterbox, resize
from poolcnn.classifier.model.link import Link
from poolcnn.onnx_graph import Graph

from .builders import assembled, random_classifier
from .samples import fitted, noise


def assert_same_answers(classifier, path, *batches):
    export_onnx(classifier, path)
    onnx.checker.check_model(path, full_check=True)
    assert "Resize" not in {node.op_type for node in onnx.load(path).graph.node}  # runtimes differ
    session = onnxruntime.InferenceSession(path)
    for images in batches:
        labels, probabilities, indices, _, unlike = session.run(
            None, {"images": images.astype("f4")}
        )
        assert_allclose(probabilities, classifier.predict_proba(images), atol=2e-5)
        assert labels.tolist() == classifier.predict(images).tolist()
        assert unlike.tolist() == classifier.unlike(images).tolist()
        assert classifier.classes_[indices].tolist() == labels.tolist()
        assert np.ptp(probabilities[:, 0]) > 1e-3
    return session.get_modelmeta().custom_metadata_map


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_agrees_at_any_image_size(tmp_path, family):
    preprocessing = Preprocessing((15, 18), 3)
    classifier = random_classifier(
        family, ["007", "crème", "z"], preprocessing, 2, standardize=True
    )
    sizes = [(15, 18), (7, 9), (100, 31), (90, 5), (10, 77), (40, 12), (15, 9), (120, 144)]
    batches = [noise(4, *size, 3) / 255 for size in sizes]
    metadata = assert_same_answers(classifier, tmp_path / "a.onnx", *batches)
    assert json.loads(metadata["classes"]) == ["007", "crème", "z"]


@pytest.mark.parametrize("size", [(2, 9000), (9000, 2), (130, 130)])
@pytest.mark.parametrize("framed", [False, True])
def test_no_tensor_of_the_resizing_outgrows_the_image(size, framed):
    graph, image = Graph(), noise(1, *size, 1) / np.float32(255)
    if framed:
        onnx_resizing.letterboxed(graph, "x", graph("Identity", size), (64, 64))
        expected = letterbox(image, (64, 64))
    else:
        halves = (size[0] // 2, size[1] // 2)
        onnx_resizing.resized(graph, "x", graph("Identity", size), graph("Identity", halves))
        expected = resize(image, halves)
    model = graph.model({"x": ("f4", (1, 1, *size))}, {})
    model.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in graph.nodes)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    tensors = session.run(None, {"x": image.transpose(0, 3, 1, 2)})
    assert_allclose(tensors[-1][0, 0], expected[0, ..., 0], atol=1e-5)
    assert max(tensor.size for tensor in tensors) < 3 * image.size


def test_dilations_and_windows_cut_by_the_border_agree(tmp_path):
    rng = np.random.default_rng(0)
    layers = [("max", 3), ("conv", rng.normal(size=(3, 3, 1, 4)), rng.normal(size=4), 2)]
    net = Network.from_layers([*layers, ("sub", 2), ("max", 4)], rng.normal(size=4))
    classifier = assembled([net], [4, 9], Preprocessing((16, 31), peak=0.5), Link(0.2, (0.1,)))
    assert_same_answers(classifier, tmp_path / "a.onnx", noise(4, 16, 31, 1) / 255)


def test_flattened_images_keep_their_own_scale(tmp_path):
    rows = noise(4, 64) / 16
    preprocessing = fitted(rows)[0]
    classifier = random_classifier("max-pool", [0, 1], preprocessing)
    assert_same_answers(classifier, tmp_path / "a.onnx", rows)


@pytest.mark.parametrize(("classes", "reduction"), [((), "max"), ((3,), "mean")])
def test_a_bare_network_agrees_at_any_image_size(tmp_path, classes, reduction):
    rng = np.random.default_rng(0)
    layers = [("conv", rng.normal(size=(3, 3, 2, 4)), rng.normal(size=4)), ("max", 3), ("avg", 2)]
    weights = rng.normal(size=(4, *classes))
    net = Network.from_layers([*layers, ("sub", 2)], weights, reduction=reduction)
    export_onnx(net, tmp_path / "a.onnx")
    onnx.checker.check_model(tmp_path / "a.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    for size in [(12, 13), (2, 29)]:
        images = noise(2, *size, 2) / np.float32(255)
        assert_allclose(session.run(None, {"images": images})[0], net(images), atol=1e-5)


def test_anything_else_is_refused_in_a_line(tmp_path):
    with pytest.raises(TypeError, match=r"PoolCNNClassifier or a Network, got str$"):
        export_onnx("model.safetensors", tmp_path / "a.onnx")

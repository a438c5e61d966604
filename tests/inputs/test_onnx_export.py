"""onnxruntime gives the classifier's own answers."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from poolcnn import FAMILIES, Network, export_onnx
from poolcnn.classifier.link import Link
from poolcnn.inputs.preprocessing import Preprocessing

from .builders import assembled, random_classifier
from .samples import noise


def assert_same_answers(classifier, path, *batches):
    export_onnx(classifier, path)
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    for images in batches:
        labels, probabilities = session.run(None, {"images": images.astype("f4")})
        assert_allclose(probabilities, classifier.predict_proba(images), atol=2e-5)
        assert labels.tolist() == classifier.predict(images).tolist()
        assert np.ptp(probabilities[:, 0]) > 1e-3
    return session.get_modelmeta().custom_metadata_map


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_agrees_at_any_image_size(tmp_path, family):
    preprocessing = Preprocessing((15, 18), 3, standardize=True)
    classifier = random_classifier(family, ["007", "crème", "z"], preprocessing, count=2)
    sizes = [(15, 18), (7, 9), (100, 31), (10, 77), (40, 12), (15, 9)]
    batches = [noise(4, *size, 3) / 255 for size in sizes]
    metadata = assert_same_answers(classifier, tmp_path / "a.onnx", *batches)
    assert json.loads(metadata["classes"]) == ["007", "crème", "z"]


def test_dilations_and_windows_cut_by_the_border_agree(tmp_path):
    rng = np.random.default_rng(0)
    layers = [("max", 3), ("conv", rng.normal(size=(3, 3, 1, 4)), rng.normal(size=4), 2)]
    net = Network.from_layers([*layers, ("sub", 2), ("max", 4)], rng.normal(size=4))
    classifier = assembled([net], [4, 9], Preprocessing((16, 31), peak=0.5), Link(0.2, (0.1,)))
    assert_same_answers(classifier, tmp_path / "a.onnx", noise(4, 16, 31, 1) / 255)


def test_flattened_images_keep_their_own_scale(tmp_path):
    rows = noise(4, 64) / 16
    preprocessing = Preprocessing.fit(rows)[0]
    classifier = random_classifier("max-pool", [0, 1], preprocessing)
    assert_same_answers(classifier, tmp_path / "a.onnx", rows)

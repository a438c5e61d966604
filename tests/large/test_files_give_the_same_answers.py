import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from poolcnn import PoolCNNClassifier, export_onnx, load, save
from poolcnn.classifier.inputs.preprocessing import Preprocessing
from poolcnn.classifier.model.answers import locate
from poolcnn.classifier.reports.summary import describe_model

from ..inputs.builders import random_classifier
from .plates import plates


@pytest.fixture
def framed():
    return random_classifier("max-pool", ["a", "b", "c"], Preprocessing((16, 20)), count=2)


@pytest.fixture(params=["mixed", "detailer", "sorter", "averager", "framed", "pretrained_watcher"])
def classifier(request):
    fitted = request.getfixturevalue(request.param)
    return fitted.with_threshold(0.7, normal=fitted.classes_[1])


def images_for(classifier, shape):
    images = np.stack(plates(["dot", None, "glint"], [shape], seed=4)[0])[..., None] / np.float32(
        255
    )
    return images.repeat(classifier.preprocessing_.channels, axis=3)


@pytest.mark.filterwarnings("ignore::poolcnn.UnlikeWarning")
def test_a_saved_model_answers_and_describes_itself_as_before(classifier, tmp_path):
    save(classifier, tmp_path / "model")
    loaded, images = load(tmp_path / "model"), images_for(classifier, (72, 96))
    assert_array_equal(loaded.predict_proba(images), classifier.predict_proba(images))
    assert_array_equal(loaded.predict(images), classifier.predict(images))
    assert_array_equal(loaded.unlike(0 * images), classifier.unlike(0 * images))
    assert describe_model(loaded.model_) == describe_model(classifier.model_)
    assert (
        b"backbones" not in (tmp_path / "model").read_bytes()
    )  # the path of the backbone's folder


def test_an_export_gives_the_same_labels_and_windows(classifier, tmp_path):
    export_onnx(classifier, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for shape in ((72, 96), (20, 333), (180, 150)):
        images = images_for(classifier, shape)
        found = locate(classifier, images)
        outputs = session.run(["label", "probabilities", "window", "unlike"], {"images": images})
        assert outputs[0].tolist() == [each.label for each in found]
        assert_allclose(outputs[1], [each.probabilities for each in found], atol=1e-4)
        assert_allclose(outputs[2], [each.window for each in found], atol=1e-2)
        assert outputs[3].tolist() == [each.unlike for each in found]


@pytest.mark.parametrize("scale", [1, np.int64(1), np.float32(0.5)])
def test_any_kind_of_number_serves_as_the_scale(scale, tmp_path):
    images = np.stack(plates(["dot", None])[0])[..., None] / np.float32(255)
    fitted = PoolCNNClassifier(scale=scale, steps=40, n_networks=1, normal=1, random_state=0)
    save(fitted.fit(images, [0, 1]), tmp_path / "model")
    for classifier in (fitted, load(tmp_path / "model")):
        export_onnx(classifier, tmp_path / "model.onnx")
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        (probabilities,) = session.run(["probabilities"], {"images": images})
        assert_allclose(probabilities, fitted.predict_proba(images), atol=1e-4)


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("scaled", {"most_area": 2**40}, "the limit is"),
        ("scaled", {"factor": 0}, "damaged.*factor"),
        ("scaled", {"grid": [16, 16]}, "as its backbone needs"),
        ("threshold", {"normal": 3}, "a class that it does not have"),
        ("threshold", {"probability": 2}, "between 0 and 1"),
    ],
)
def test_a_damaged_file_is_refused(sorter, tmp_path, part, change, message):
    save(sorter.with_threshold(0.5, normal="none"), path := tmp_path / "model")
    with safetensors.safe_open(path, "numpy") as file:
        record = json.loads(file.metadata()["poolcnn"])
    classifier = record["classifier"]
    (classifier["members"][0]["view"] if part == "scaled" else classifier)[part] |= change
    safetensors.numpy.save_file(
        safetensors.numpy.load_file(path), path, {"poolcnn": json.dumps(record)}
    )
    with pytest.raises(ValueError, match=message):
        load(path)


def test_locating_needs_nothing_of_training(sorter, tmp_path):
    save(sorter, tmp_path / "model")
    Image.fromarray(plates(["dot"])[0][0]).save(tmp_path / "dot.png")
    program = (
        "import sys, pathlib, poolcnn.cli.applying as commands;"
        "commands.enable_compilation_cache = lambda: None;"
        "commands.run_locate(pathlib.Path(sys.argv[1]), [pathlib.Path(sys.argv[2])], None, 0, 0);"
        "print({'flax', 'optax', 'sklearn', 'torch'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, tmp_path / "model", tmp_path / "dot.png"]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == "set()"

"""Saved models come back the same, and bad files are refused with their name and the cause."""

import json
import os
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from poolcnn import Network, PoolCNNClassifier, Recipe, Selection, evaluate, load, save
from poolcnn.classifier.data.fingerprints import Fingerprints
from poolcnn.classifier.inputs.loading import load_images
from poolcnn.classifier.inputs.preprocessing import Preprocessing
from poolcnn.files import models

from .builders import assembled, random_classifier, spot_detector
from .samples import noise

VERSION_1 = Path(__file__).parent / "version_1"
VERSION_2 = Path(__file__).parent / "version_2"


@pytest.fixture
def path(tmp_path):
    save(spot_detector(), tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def rewrite(path, old, new):
    with safetensors.safe_open(path, "numpy") as file:
        text = file.metadata()["poolcnn"]
    tensors = safetensors.numpy.load(path.read_bytes())
    path.write_bytes(safetensors.numpy.save(tensors, {"poolcnn": text.replace(old, new)}))


def test_version_1_files_keep_their_outputs():
    expected = json.loads((VERSION_1 / "expected.json").read_text("utf-8"))
    images = (np.arange(3 * 9 * 20 * 3) ** 2 % 251).astype("u1").reshape(3, 9, 20, 3)
    classifier = load(VERSION_1 / "classifier.safetensors")
    assert classifier.classes_.tolist() == ["007", "crème", "z"]
    assert_allclose(classifier.predict_proba(images), expected["probabilities"], atol=1e-5)
    net = load(VERSION_1 / "network.safetensors")
    assert_allclose(net(images / np.float32(255)), expected["outputs"], atol=1e-5)


def test_a_version_1_classifier_is_migrated_and_saves_again(path):
    save(load(VERSION_1 / "classifier.safetensors"), path)
    migrated = load(path)
    assert migrated.class_weight is migrated.class_frequencies_ is None
    with pytest.warns(UserWarning, match="saved without fingerprints"):
        assert evaluate(migrated, noise(3, 9, 20, 3), migrated.classes_).count == 3


def test_version_2_files_keep_their_outputs_and_know_their_training_images():
    expected = json.loads((VERSION_2 / "expected.json").read_text("utf-8"))
    images = (np.arange(9 * 16 * 20 * 3) ** 2 % 251).astype("u1").reshape(9, 16, 20, 3)
    classifier = load(VERSION_2 / "classifier.safetensors")  # trained on the first six
    assert_allclose(classifier.predict_proba(images), expected["probabilities"], atol=1e-5)
    assert_allclose(classifier.class_frequencies_, [0.25, 0.75])
    with pytest.warns(UserWarning, match="Left out 6 of 9"):
        evaluate(classifier, images[:, :, ::-1] // 2, ["a", "b", "b"] * 3)
    net = load(VERSION_2 / "network.safetensors")
    assert_allclose(net(images / np.float32(255)), expected["outputs"], atol=1e-5)


def test_a_classifier_keeps_its_whole_state(path):
    preprocessing = load_images(noise(2, 64) / 16).preprocessing
    saved = random_classifier("max-pool", ["a", "b", "c"], preprocessing, 2, standardize=True)
    saved.set_params(pools=(2,), recipe=Recipe.plain(7), selection=Selection(levels=(2, 3)))
    saved.set_params(random_state=np.int64(3), image_size=(16, 16))
    saved.candidates_ = [{"pools": (2,), "holdout_error": 0.25, "chosen": True}]
    saved.set_params(class_weight={"a": 1, "b": 2.5, "c": 1})
    saved.fingerprints_ = Fingerprints.of(noise(3, 16, 16, 1) / 255)
    save(saved, path)
    loaded = load(path)
    assert loaded.get_params() == saved.get_params()
    for name in ("preprocessing_", "link_", "candidates_"):
        assert getattr(loaded, name) == getattr(saved, name)
    assert loaded.members_[0].view == saved.members_[0].view
    jax.tree.map(assert_array_equal, vars(loaded.fingerprints_), vars(saved.fingerprints_))
    assert len(jax.tree.map(assert_array_equal, loaded.networks_, saved.networks_)) == 2


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["007", "é\n$"]),
        np.array(["a", "b"], object),
        np.array([b"a", b"b"]),
        np.array([4, 9], "u1"),
        np.array([-1.0, 1.0]),
        np.array([False, True]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[ns]"),
    ],
)
def test_classes_keep_their_type(path, classes):
    save(spot_detector(classes), path)
    assert_array_equal(load(path).classes_, classes, strict=True)


def test_a_network_keeps_float64_strided_weights_and_dilations(path):
    kernel = np.random.default_rng(0).normal(size=(2, 2, 3, 3)).transpose(1, 0, 3, 2)
    layers = [("conv", kernel, np.ones(3), 4), ("max", 2), ("sub", 3)]
    saved = Network.from_layers(layers, np.ones((3, 2)), (1, 2), (9, 12))
    save(saved, path)
    loaded = load(path)
    assert jax.tree.structure(loaded) == jax.tree.structure(saved)
    assert_array_equal(loaded.layers[0].kernel, kernel, strict=True)


@pytest.mark.parametrize("kept", [0, 5, 100, -1])
def test_a_truncated_file_is_refused(path, kept):
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match=r"model\.safetensors: .*truncated"):
        load(path)


def test_a_foreign_safetensors_file_is_refused(path):
    safetensors.numpy.save_file({"weight": np.ones(3)}, path)
    with pytest.raises(ValueError, match=r"model\.safetensors: .*poolcnn did not write"):
        load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 4', '"version": 5', "format version 5.*upgrade"),
        ('"link"', '"lynx"', "damaged"),
        ("}", "", "damaged"),
        ('"lit"', '"lit", "third"', "outputs for 3 classes"),
        ('"channels": 1', '"channels": 3', "channels"),
        ('"peak": 1.0', '"peak": 0', "> 0.0.*peak"),
        ('"scale": 10.0', '"scale": NaN', "link.scale"),
        ("[16, 16]", "[99999, 99999]", "working size, and the limit"),
        ('["conv", 1]', '["conv", 1], ["max", 99999]', "window, and the limit"),
        ('"class_type": "U"', '"class_type": "U99999999"', "table of classes, and the limit"),
        ('"class_frequencies": null', '"class_frequencies": [1, 0]', "class_frequencies"),
        pytest.param('["conv", 1]', ", ".join(['["sub", 1]'] * 10_001), "layers", id="deep"),
    ],
)
def test_a_damaged_or_excessive_description_is_refused(path, old, new, message):
    rewrite(path, old, new)
    with pytest.raises(ValueError, match=rf"model\.safetensors: .*{message}"):
        load(path)


@pytest.mark.parametrize(
    ("kernel", "count", "message"),
    [((1, 1, 1, 1000), 1, "one feature map"), ((64, 64, 1, 1), 9, "multiplications")],
)
def test_a_small_file_that_implies_too_much_work_is_refused(path, kernel, count, message):
    net = Network.from_layers([("conv", np.ones(kernel), np.zeros(kernel[3]))], np.ones(kernel[3]))
    link = spot_detector().link_
    save(assembled([net] * count, ["a", "b"], Preprocessing((16, 16)), link), path)
    rewrite(path, "[16, 16]", "[2048, 2048]")
    with pytest.raises(ValueError, match=f"{message}.*the limit"):
        load(path)


def test_a_file_past_the_size_limit_is_not_read(path):
    os.truncate(path, models.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="limit of 256 MiB"):
        load(path)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(NotFittedError):
        save(PoolCNNClassifier(), path)
    with pytest.raises(ValueError, match="NaN"):
        save(Network.from_layers([], [np.nan]), path)

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(spot_detector(["x", "y"]), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_permissions_and_links(path):
    path.chmod(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    save(spot_detector(["x", "y"]), link)
    assert load(path).classes_.tolist() == ["x", "y"]
    assert path.stat().st_mode & 0o777 == 0o600

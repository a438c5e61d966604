import hashlib
import json
import pickle
from types import SimpleNamespace

import jax
import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
from huggingface_hub import constants
from numpy.testing import assert_allclose, assert_array_equal

from poolcnn import PoolCNNClassifier
from poolcnn.classifier.backbones import sources
from poolcnn.classifier.backbones.backbone import CPU, CUDA
from poolcnn.classifier.backbones.sources import load_backbone
from poolcnn.classifier.model.answers import locate

from .plates import holds, plates, write_backbone


def test_features_equal_those_of_transformers(backbone):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    ours = load_backbone(backbone)
    reference = transformers.Dinov2Model.from_pretrained(backbone)
    image = np.random.default_rng(0).random((24, 56, 3), np.float32)
    pixels = (image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        found = reference.eval()(
            torch.tensor(pixels).float().permute(2, 0, 1)[None], output_hidden_states=True
        )
        earlier, last = reference.layernorm(found.hidden_states[3])[0], found.last_hidden_state[0]
    expected = torch.cat([earlier[1:], last[1:], last[:1].expand(21, -1)], dim=1)
    assert_allclose(ours.features(image), expected.reshape(3, 7, -1), atol=1e-4)


def test_features_stay_what_transformers_gave(backbone):
    features = load_backbone(backbone).features(np.linspace(0, 1, 16 * 24).reshape(16, 24, 1))
    assert features.shape == (2, 3, 48)
    assert_allclose(features[1, 2, ::12], [-1.32717, 1.87808, -0.59924, -0.53521], atol=1e-4)


@pytest.mark.parametrize("offered", [[CPU], [CUDA, CPU]])
def test_the_backbone_follows_jax_to_a_gpu_if_the_runtime_can(offered, backbone, monkeypatch):
    started, session, ours = [], onnxruntime.InferenceSession, load_backbone(backbone)

    def start_on_the_cpu(model, options, providers):
        started.append(providers[0])
        return session(model, options, [CPU])

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: offered)
    monkeypatch.setattr(onnxruntime, "InferenceSession", start_on_the_cpu)
    for platform in ("cpu", "gpu", "gpu", "cpu"):
        array = SimpleNamespace(device=SimpleNamespace(platform=platform, local_hardware_id=1))
        monkeypatch.setattr(jax, "device_put", lambda _, array=array: array)
        ours.features(np.zeros((16, 24, 1)))
    first, *others = started
    assert first == CPU
    found = [(name, settings["device_id"], settings["use_tf32"]) for name, settings in others]
    assert found == [(CUDA, 1, 0)] * (CUDA in offered)


def test_the_maximum_finds_marks_and_a_class_is_their_absence(sorter):
    marks = ["dot", "glint", None] * 4
    images, centres = plates(marks, seed=1)
    found = locate(sorter, images)
    assert any(member.locates for member in sorter.members_)
    assert [each.label == "none" for each in found] == [mark is None for mark in marks]
    for answer, centre, mark in zip(found, centres, marks, strict=True):
        assert mark is None or holds(answer.window, centre, slack=4)


def test_the_mean_is_chosen_for_a_class_that_is_everywhere(averager):
    images = np.full((2, 500, 400, 3), 0.5) + np.random.default_rng(1).normal(0, 0.1, (500, 400, 3))
    images[1] += [0.03, 0, -0.03]
    assert averager.networks_[0].reduction == "mean"
    assert np.diff(averager.decision_function(images.clip(0, 1))) > 0
    assert averager.prepare(images.clip(0, 1)).shape[1:] == (18, 14, 48)  # as in training


def test_the_backbone_is_not_trained_and_survives_pickling(sorter, backbone):
    images, _ = plates(["dot", None])
    copy = pickle.loads(pickle.dumps(sorter))
    assert_array_equal(copy.predict_proba(images), sorter.predict_proba(images))
    for name, weights in load_backbone(backbone).weights.items():
        assert_array_equal(sorter.backbone_.weights[name], weights)


def test_a_named_backbone_comes_from_the_hubs_cache_and_is_verified(tmp_path, monkeypatch):
    revision, snapshots = "a" * 40, tmp_path / "models--maker--tiny/snapshots"
    checksums = dict.fromkeys((sources.CONFIG, sources.WEIGHTS), "")
    monkeypatch.setattr(sources, "RELEASES", {"maker/tiny": sources.Release(revision, checksums)})
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    snapshots.mkdir(parents=True)
    write_backbone(snapshots / ("b" * 40))
    with pytest.raises(OSError, match=r"Cannot download config\.json of maker/tiny.*a folder"):
        load_backbone("tiny")

    for path in write_backbone(snapshots / revision).iterdir():
        checksums[path.name] = hashlib.sha256(path.read_bytes()).hexdigest()
    assert [load_backbone(name).name for name in ("maker/tiny", "tiny")] == ["maker/tiny"] * 2
    checksums[sources.WEIGHTS] = "0" * 64
    with pytest.raises(ValueError, match="does not match"):
        load_backbone("tiny")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "vit"}, "does not describe a DINOv2"),
        ({"hidden_size": 32}, "has no weight"),
        ({"num_hidden_layers": 10**9}, "lacks weights"),
    ],
)
def test_a_folder_of_something_else_is_refused(tmp_path, change, message):
    path = write_backbone(tmp_path / "other") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        load_backbone(path.parent)


def test_an_unknown_name_and_other_channels_are_refused(backbone):
    with pytest.raises(ValueError, match="is no folder"):
        load_backbone("resnet")
    images = np.random.default_rng(0).random((6, 16, 16, 2))
    with pytest.raises(ValueError, match="grey or RGB"):
        PoolCNNClassifier(pretrained=backbone).fit(images, [0, 1] * 3)


def test_one_image_of_each_class_is_enough(backbone):
    images, _ = plates(["dot", "glint"])
    classifier = PoolCNNClassifier(pretrained=backbone).fit(images, ["dot", "glint"])
    assert classifier.predict(images).tolist() == ["dot", "glint"]
    assert classifier.held_out_ is None


def test_a_backbone_that_would_not_fit_a_model_file_as_float32_is_refused(tmp_path, monkeypatch):
    weights = write_backbone(tmp_path / "half") / "model.safetensors"
    halves = {k: v.astype("f2") for k, v in safetensors.numpy.load_file(weights).items()}
    safetensors.numpy.save_file(halves, weights)
    monkeypatch.setattr(sources, "MAX_BYTES", weights.stat().st_size)
    with pytest.raises(ValueError, match="as float32, its weights exceed"):
        sources.load_backbone(weights.parent)

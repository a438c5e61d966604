from collections import Counter
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from poolcnn import PoolCNN
from poolcnn.classifier.inputs.preprocessing import Preprocessing
from poolcnn.classifier.model.answers import answers
from poolcnn.classifier.views import scanning
from poolcnn.files.models import load_model
from poolcnn.files.onnx_classifier import classifier_model

from ..inputs.builders import random_classifier
from .plates import plates

TINY = PoolCNN("max-pool", (2,), (3,))


@pytest.fixture(scope="module")
def guarded():
    return load_model(Path(__file__).parents[1] / "inputs/version_3/guarded.safetensors")


def test_views_of_one_size_share_their_resizing(guarded, monkeypatch):
    sizes, resized = [], Preprocessing.resized
    monkeypatch.setattr(
        Preprocessing, "resized", lambda *given: sizes.append(given[2]) or resized(*given)
    )
    scaled, focus = guarded.members[0].scaled, guarded.focus_check
    focus = replace(focus, view=replace(scaled, grid=focus.view.grid))
    list(answers(replace(guarded, focus_check=focus), plates(["dot"])[0], windows=True))
    assert sizes == [scaled.working_shape((72, 96))]


def test_weights_go_to_the_device_once(guarded, monkeypatch):
    images = plates(["dot"])[0]
    first = guarded.predict_proba(images)
    monkeypatch.delattr(jax, "device_put")
    assert (guarded.predict_proba(images) == first).all()


def test_all_tiles_are_started_before_any_is_read(monkeypatch):
    events = []

    class Pending:
        shape = 1, 1, 2, 2, 1

        def __array__(self, *_, **__):
            events.append("read")
            return np.zeros(self.shape)

    monkeypatch.setattr(scanning, "_group_scores", lambda *_: events.append("start") or Pending())
    scanning.scan([TINY.random_network(0, 1)], np.zeros((6, 8, 1)), scanning.Grid(3, 1), (2, 2))
    assert events == ["start"] * 6 + ["read"] * 6


def test_any_size_of_image_takes_one_of_a_few_programs(monkeypatch):
    shapes = set()

    def record(networks, images, counts):
        shapes.add(images.shape)
        return np.zeros((len(networks), 1, *counts, 1))

    monkeypatch.setattr(scanning, "_group_scores", record)
    sides = np.random.default_rng(0).integers(3, 150, (200, 2))
    images = [np.zeros((*shape, 1), np.float32) for shape in sides]
    scanning.scan_images([TINY.random_network(0, 1)], images, scanning.Grid(3, 1))
    assert 1 < len(shapes) <= 16


def test_networks_in_several_programs_keep_their_order():
    networks = [TINY.random_network(seed, 1) for seed in range(scanning.AT_ONCE + 1)]
    image = np.random.default_rng(0).random((16, 30, 1), np.float32)
    expected = [net.score_map(image[None])[0, :14, :28, None] for net in networks]
    assert_allclose(scanning.scan(networks, image, scanning.Grid(3, 1)), expected, atol=1e-6)


def test_a_single_frame_gets_the_answer_that_it_gets_among_others():
    classifier = random_classifier("max-pool", ["a", "b", "c"], Preprocessing((16, 20)), count=2)
    images = plates(["dot", None])[0]
    together = classifier.decision_function(images)
    assert_allclose(classifier.decision_function(images[1:]), together[1:], atol=1e-5)


def test_an_export_has_no_step_twice(guarded):
    nodes = classifier_model(guarded).graph.node
    steps = Counter((node.op_type, *node.input, str(node.attribute)) for node in nodes)
    assert max(steps.values()) == 1

"""The winning window is the one that the answer comes from."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose

from poolcnn import FAMILIES, draw_explanation, explain
from poolcnn.classifier.inputs.preprocessing import Preprocessing

from .builders import random_classifier, spot_detector
from .samples import noise, write_image


@pytest.mark.parametrize("family", FAMILIES)
def test_the_maxima_give_the_decision_and_only_the_window_matters(family):
    classifier = random_classifier(family, ["a", "b", "c"], Preprocessing((15, 18), 3), count=2)
    image = noise(15, 18, 3)
    result = explain(classifier, image)
    decision = classifier.decision_function([image])[0]
    assert result.label == result.scored_label == "abc"[decision.argmax()]
    assert np.mean([m.scores.max() for m in result.maps]) == pytest.approx(decision.max(), abs=1e-5)

    scores = result.maps[0].scores
    top, left, bottom, right = map(int, result.maps[0].winner)
    altered = noise(15, 18, 3, seed=1)
    altered[top:bottom, left:right] = image[top:bottom, left:right]
    raw = [classifier.networks_[0].score_map(classifier.prepare([x]))[0] for x in (image, altered)]
    same = np.isclose(*raw, atol=1e-6).all(axis=-1)
    assert same[np.unravel_index(scores.argmax(), scores.shape)]
    assert same.mean() < 0.5
    assert bottom - top <= 7


def test_the_window_is_in_pixels_of_the_original_file(tmp_path):
    image = np.zeros((80, 160), np.uint8)
    image[20:30, 110:120] = 255
    result = explain(spot_detector(), write_image(tmp_path / "a.png", image))
    assert result.label == "lit"
    assert_allclose(result.maps[0].winner, (20, 110, 30, 120))
    assert result.sensitivity.shape == (8, 16)
    assert result.sensitivity[2, 11] == result.sensitivity.sum() == pytest.approx(10)
    box = draw_explanation(result).axes[0].patches[0]
    assert_allclose(box.get_bbox().extents, (110, 20, 120, 30))


def test_with_two_classes_the_scores_speak_for_the_second():
    result = explain(spot_detector(), np.full((16, 16), 51, np.uint8))
    assert (result.label, result.scored_label) == ("dark", "lit")
    assert_allclose(result.maps[0].scores, -3, atol=1e-5)
    assert result.probability == pytest.approx(1 / (1 + np.exp(-3)))


def test_class_names_are_drawn_as_text():
    figure = draw_explanation(explain(spot_detector(["a", r"$\bad{$"]), noise(16, 16)))
    figure.savefig(io.BytesIO(), dpi=20)  # as mathematics, the name would raise here
    assert r"$\bad{$" in figure.get_suptitle()


def test_control_and_direction_characters_do_not_reach_an_svg():
    figure = draw_explanation(explain(spot_detector(["a", "b\x01\u202e"]), noise(16, 16)))
    svg = io.StringIO()
    figure.savefig(svg, format="svg")
    assert r"b\x01\u202e" in svg.getvalue()
    assert not {"\x01", "\u202e"} & set(svg.getvalue())

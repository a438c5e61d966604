"""A frame from a dead camera is flagged wherever it gets a label, even the normal one."""

from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from poolcnn import evaluate, explain, load, locate_all, save
from poolcnn.classifier.fitting.focus import with_focus_check
from poolcnn.classifier.inputs.loading import load_images
from poolcnn.classifier.model.outliers import OutlierCheck, traits

from ..inputs.builders import spot_detector
from ..inputs.samples import noise, write_image

USUAL, BLACK = noise(120, 16, 16) // 3, np.zeros((16, 16), np.uint8)


@pytest.fixture
def checked(run):
    classifier = spot_detector()
    classifier.normal_, classifier.outlier_check_ = 0, OutlierCheck.of(load_images(USUAL[:30]))
    save(classifier, "model")
    write_image(Path("data/dark/black.png"), BLACK)
    write_image(Path("data/dark/usual.png"), USUAL[30])
    return classifier


@pytest.mark.parametrize("count", [5, 10, 18])
def test_a_few_images_are_enough_to_flag_a_blank_frame(count):
    check = OutlierCheck.of(load_images(USUAL[:count]))
    assert check.unlike(traits(np.float32([BLACK, BLACK + 1])[..., None])).all()
    assert check.unlike(traits(USUAL[20:, ..., None] / 255)).mean() < 0.05


def test_a_few_images_are_enough_to_flag_a_blur():
    classifier = load(Path(__file__).parents[1] / "inputs/version_2/scaled.safetensors")
    images = noise(6, 72, 96)
    classifier.model_ = with_focus_check(classifier.model_, load_images(images[:5]))
    classifier.outlier_check_ = None
    assert classifier.unlike([images[5], gaussian_filter(images[5], 2)]).tolist() == [False, True]


def test_a_model_without_the_check_says_so(run, checked):
    assert "does not flag" not in run("info", "model").out
    checked.outlier_check_ = OutlierCheck.of(load_images(USUAL[:4]))
    save(checked, "model")
    assert "does not flag" in run("info", "model").out


def test_a_flagged_image_has_a_row_among_the_places(run, checked):
    (flagged,), passed = locate_all(checked, [BLACK, USUAL[30]])
    assert (flagged.label, flagged.unlike, passed) == ("dark", True, [])
    header, row = run("locate", "model", "data", "--all", "--unlike").out.splitlines()
    assert header.endswith("right,unlike")
    assert row.startswith(f"{Path('data/dark/black.png')},dark,")
    assert row.endswith(",1")


def test_an_evaluation_counts_the_flagged_images(run, checked):
    assert evaluate(checked, [BLACK, USUAL[30]], ["dark"] * 2).unlike_count == 1
    assert "1 of 2 images are unlike" in run("evaluate", "model", "data").out


def test_an_explanation_has_the_flag(run, checked):
    assert [explain(checked, image).unlike for image in (BLACK, USUAL[30])] == [True, False]
    assert "is unlike the" in run("explain", "model", "data/dark/black.png", "-o", "why.png").err

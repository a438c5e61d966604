"""The release that saved each of these models gave the answers in `answers.json` beside it."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from poolcnn import load, locate, save

from .plates import plates

EXPECTED = {
    f"{path.parent.name}/{name}": answers
    for path in sorted(Path(__file__).parents[1].glob("inputs/version_*/answers.json"))
    for name, answers in json.loads(path.read_text("utf-8")).items()
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_answers_as_it_did_also_after_another_save(name, tmp_path):
    marked, _ = plates(["dot", "slash", "glint", None, None, "dot"], ((72, 96), (50, 120)), seed=9)
    images, expected = [*marked, np.zeros((72, 96), np.uint8)], EXPECTED[name]
    save(
        opened := load(Path(__file__).parents[1] / f"inputs/{name}.safetensors"), tmp_path / "again"
    )
    for classifier in (opened, load(tmp_path / "again")):
        found = locate(classifier, images)
        assert [each.label for each in found] == expected["labels"]
        assert [each.unlike for each in found] == expected["unlike"]
        assert_allclose([each.window for each in found], expected["windows"], atol=0.01)
        assert_allclose(classifier.decision_function(images), expected["decisions"], atol=1e-3)

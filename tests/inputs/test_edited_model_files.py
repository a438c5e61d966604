"""However its description is edited, a model file opens and works, or raises a ValueError."""

import json
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from poolcnn import Network, load, locate, save
from poolcnn.classifier.inputs.preprocessing import Preprocessing
from poolcnn.classifier.model.link import Link
from poolcnn.classifier.reports.summary import describe_model

from .builders import assembled
from .samples import noise

FILES = sorted(Path(__file__).parent.glob("version_*/*.safetensors"))
ODD = [None, True, -1, 0, 3, 0.5, 10**400, float("inf"), float("nan"), "", "max", [], [1], {}]


def paths_in(value, path=()):
    entries = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for key, entry in entries:
        yield (*path, key)
        yield from paths_in(entry, (*path, key))


def record_of(file):
    with safetensors.safe_open(file, "numpy") as opened:
        return json.loads(opened.metadata()["poolcnn"])


def edited(file, path, value, folder):
    record = record_of(file)
    reduce(getitem, path[:-1], record)[path[-1]] = value
    tensors = safetensors.numpy.load_file(file)
    (folder / "edited").write_bytes(
        safetensors.numpy.save(tensors, {"poolcnn": json.dumps(record)})
    )
    return folder / "edited"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("edits")


@settings(max_examples=300)
@given(st.sampled_from(FILES), st.sampled_from(ODD), st.data())
def test_an_edit_is_refused_or_harmless(folder, file, value, data):
    path = data.draw(st.sampled_from(list(paths_in(record_of(file)))))
    with suppress(ValueError):
        model = load(edited(file, path, value, folder))
        if not isinstance(model, Network):
            describe_model(model.model_)
            save(model, folder / "again")
            assert np.isfinite(locate(model, noise(1, 24, 24))[0].probability)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("link", "scale"), 10**400),
        (("preprocessing", "values", "own_units"), -1),
        (("scaling",), None),
    ],
)
def test_an_edit_that_would_change_the_answers_is_refused(folder, path, value):
    file = Path(__file__).parent / "version_2/scaled.safetensors"
    with pytest.raises(ValueError, match="cannot load the model"):
        load(edited(file, ("classifier", *path), value, folder))


def test_scores_that_are_not_finite_give_no_label():
    huge = ("conv", np.full((1, 1, 1, 1), 1e30, "f4"), np.zeros(1, "f4"))
    net = Network.from_layers([huge, huge], [1])
    classifier = assembled([net], ["a", "b"], Preprocessing((16, 16)), Link(1.0, (0.0,)))
    for answer in (classifier.predict, lambda images: locate(classifier, images)):
        with pytest.raises(ValueError, match="scores are not finite"):
            answer(noise(2, 16, 16))

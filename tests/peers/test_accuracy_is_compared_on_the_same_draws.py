import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from benchmarks import runner
from benchmarks.accuracy import __main__ as accuracy
from benchmarks.accuracy import methods
from benchmarks.accuracy.draws import draws
from benchmarks.accuracy.methods import Method
from benchmarks.accuracy.photos import photo_sets
from benchmarks.accuracy.report import _standard_error, standing
from poolcnn.classifier.backbones.backbone import Backbone

from ..large.plates import plates


def distinct(images):
    return {image.tobytes() for image in images}


def test_draws_differ_by_seed_and_never_hold_a_test_image():
    first, second, whole, _ = draws("digits", None, [200, 2000], count=2)
    assert whole.size == 1797 - 500
    assert distinct(first.training()[0]) != distinct(second.training()[0])
    assert distinct(first.training()[0]) < distinct(whole.training()[0])
    assert not distinct(whole.training()[0]) & distinct(first.test()[0])


@pytest.mark.parametrize(
    ("ours", "standard_error", "verdict"),
    [(0.07, 0, "win"), (0.09, 0, "tie"), (0.1, 0, "tie"), (0.13, 0, "loss"), (0.07, 0.04, "tie")],
)
def test_only_a_difference_beyond_the_spread_wins_or_loses(ours, standard_error, verdict):
    assert standing([ours] * 3, [0.08, 0.1, 0.12], standard_error) == verdict


def test_one_image_does_not_decide_between_near_perfect_scores():
    noise = _standard_error(SimpleNamespace(error=0, count=2500), "error")
    assert [standing([0], [mistakes / 2500], noise) for mistakes in (1, 5)] == ["tie", "win"]


def test_a_method_is_scored_once_and_again_only_on_request(tmp_path, monkeypatch, capsys):
    seeds = []

    class AlwaysThree:
        def __init__(self, seed, name):
            seeds.append(seed)

        def fit(self, images, labels):
            assert len(images) == len(labels) == 20

        def predict_proba(self, images):
            return np.eye(10)[[3] * len(images)]

    monkeypatch.setattr(Method, "loader", lambda self: AlwaysThree)
    options = "--parts errors --methods hog --sets digits --sizes 20 --draws 2 --jobs 1"
    for extra in ([], [], ["--redo"]):
        accuracy.main([*options.split(), "--out", str(tmp_path), *extra])
    assert seeds == [0, 1, 0, 1]
    error = np.mean(draws("digits", None, [20], count=1)[0].test()[1] != 3)
    assert f"| digits | 20 | {error:.3f} (0.000) [2] |" in capsys.readouterr().out

    # A line of release 0.1.0 names no code, and is reported as that of other code.
    path = tmp_path / "errors.hog.jsonl"
    line = json.loads(path.read_text().splitlines()[0])
    line["job"] = {name: line["job"][name] for name in ("task", "settings")} | {"version": "0.1.0"}
    path.write_text(
        json.dumps({name: line[name] for name in ("job", "result", "seconds", "hardware")})
    )
    accuracy.main([*options.split(), "--out", str(tmp_path), "--report-only"])
    report = capsys.readouterr().out
    assert f"{error:.3f} (0.000) [1] |" in report
    assert "results of other code" in report


def test_windows_are_scored_against_the_masks_and_a_fixed_point(tmp_path):
    (folder := tmp_path / "parts" / "masks").mkdir(parents=True)
    for index, place in enumerate([(10, 10), (10, 12), (30, 90)]):
        mask = np.zeros((40, 100), np.uint8)
        mask[place] = 255
        for path in (folder, folder.parent):
            Image.fromarray(mask).save(path / f"{index}.png")
    for name in ("train", "test"):
        (folder.parent / f"{name}.csv").write_text("path,label\n0.png,a\n1.png,a\n2.png,b\n")
    (photos,) = photo_sets(tmp_path, None, seeds=1)
    assert photos.hits(np.array([[10, 15], [10, 18], [30, 90]]), np.ones(3, bool)) == [
        True,
        False,
        True,
    ]
    assert photos.hits_of_a_fixed_point() == [True, True, False]


def test_a_fit_on_good_images_alone_is_scored_on_the_defects(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(methods.OUR_SETTINGS, "poolcnn-good", {"normal": "good", "steps": 60})
    monkeypatch.setattr(runner, "prepare_jax", lambda: None)
    monkeypatch.setattr(Backbone, "features", Backbone.features)  # the benchmark replaces it
    (folder := tmp_path / "sets" / "plates").mkdir(parents=True)
    for seed, name in enumerate(("train", "test")):
        marks, rows = ["dot"] * 4 + [None] * 12, ["path,label"]
        for index, (image, mark) in enumerate(zip(plates(marks, seed=seed)[0], marks, strict=True)):
            Image.fromarray(image).save(folder / f"{name}{index}.png")
            rows.append(f"{name}{index}.png,{mark or 'good'}")
        (folder / f"{name}.csv").write_text("\n".join(rows))
    options = "--sets plates --methods poolcnn-good --seeds 1 --jobs 1"
    accuracy.main([*options.split(), "--photos", str(folder.parent), "--out", str(tmp_path)])
    assert "| plates | 16 | 1.000 " in capsys.readouterr().out.partition("alone: AUC")[2]

import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from poolcnn import (
    PoolCNNClassifier,
    evaluate,
    export_onnx,
    load,
    locate,
    locate_all,
    read_data,
    save,
)
from poolcnn.classifier.model.link import alarmed
from poolcnn.classifier.model.threshold import HeldOut

from .plates import MARKS, holds, plates
from .test_an_inspection_job import rows_of, write_images


@pytest.mark.parametrize("name", ["watcher", "pretrained_watcher"])
def test_good_images_alone_are_enough_to_find_and_locate_a_defect(name, request):
    classifier = request.getfixturevalue(name)
    assert classifier.classes_.tolist() == ["good", "unusual"]
    images, centres = plates(["dot", "glint"] * 5 + [None] * 40, seed=3)
    found = locate(classifier, images)
    assert [each.label for each in found[:10]] == ["unusual"] * 10
    assert all(
        holds(each.window, centre, 4) for each, centre in zip(found, centres[:10], strict=False)
    )
    assert sum(each.label == "unusual" for each in found[10:]) <= 6
    figures = evaluate(classifier, images, ["dot", "glint"] * 5 + ["good"] * 40)
    assert (figures.recall["unusual"], figures.auc) == (1, 1)


def test_a_kind_of_defect_that_no_training_image_showed_does_not_pass(scanner):
    images, centres = plates(["glint"] * 8, seed=3)
    found = locate(scanner, images)
    assert [each.label for each in found] == ["bad"] * 8
    assert all(holds(each.window, centre, 4) for each, centre in zip(found, centres, strict=True))


def test_the_table_of_thresholds_counts_the_false_alarms_that_the_labels_give(scanner):
    held = scanner.held_out_
    alarms = (held.probabilities.argmax(axis=1) != held.labels)[held.labels == scanner.normal_]
    assert held.tradeoff(scanner.normal_, 0.5).false_alarms == alarms.sum()
    assert np.abs(held.probabilities - 0.5).min() > 1e-9


def test_a_first_defect_does_not_cost_the_guard():
    images, _ = plates(["dot"] + [None] * 23)
    classifier = PoolCNNClassifier(steps=80, n_networks=8, random_state=0)
    classifier.fit(images, ["bad"] + ["good"] * 23)
    assert [bool(each.alarm) for each in classifier.members_] == [False, True]
    assert {each.label for each in locate(classifier, plates(["glint"] * 4, seed=3)[0])} == {"bad"}


def test_an_alarm_only_ever_lowers_the_normal_class():
    assert alarmed(np.array([-3.0, 2]), np.array([1.0, -8]), 0).tolist() == [1, 2]
    assert alarmed(np.array([3.0, -2]), np.array([-1.0, 8]), 1).tolist() == [-1, -2]
    decisions, alarms = np.array([[1.0, 5, 2], [4, 0, 1]]), np.array([[2.0, 0, 2], [-8, 0, -8]])
    assert alarmed(decisions, alarms, 1).tolist() == [[1, 0, 2], [4, 0, 1]]


def test_one_class_is_refused_unless_it_is_named_as_normal():
    images, _ = plates([None] * 4, [(20, 20)])
    with pytest.raises(ValueError, match=r"only one class.*--normal good"):
        PoolCNNClassifier().fit(images, ["good"] * 4)
    with pytest.raises(ValueError, match="'fine' is none of good"):
        PoolCNNClassifier(normal="fine").fit(images, ["good"] * 4)
    with pytest.raises(ValueError, match="one specimen"):
        PoolCNNClassifier(normal="good").fit(images, ["good"] * 4, groups=["a"] * 4)


@pytest.mark.parametrize("label", [0, "well"])
def test_the_normal_label_keeps_its_type(label, tmp_path):
    images, _ = plates([None] * 8, [(20, 20)])
    classifier = PoolCNNClassifier(normal=label, steps=10, n_networks=1, random_state=0)
    save(classifier.fit(images, [label] * 8), tmp_path / "model")
    loaded, (fresh, _) = load(tmp_path / "model"), plates([None] * 3, [(20, 20)], seed=1)
    assert set(loaded.classes_.tolist()) == {label, "unusual"}
    assert loaded.with_threshold(0.9999999).predict(fresh).tolist() == [label] * 3
    assert set(evaluate(loaded, fresh, [label, label, 7]).recall) == {label, "unusual"}


def test_fit_learns_from_the_good_folder_and_scores_every_other_as_unusual(run, backbone):
    write_images("data/train/good", plates([None] * 24)[0])
    for seed, mark in enumerate([None, "dot", "slash"], start=1):
        write_images(f"data/test/{mark or 'good'}", plates([mark] * 4, seed=seed)[0])
    assert "--normal good" in run("fit", "data").err
    options = f"--normal good --backbone {backbone} --false-alarms 0 --report page.html -o new"
    result = run("fit", "data", *options.split())
    assert re.search(r"unusual +(0 +8|1 +7) ", result.out)
    assert re.search(r"\(in use\) +- +- +0 of 24 ", result.out)
    assert "on 12 test images" in Path("page.html").read_text()
    assert "has seen no defect" in run("info", "new").out


@pytest.mark.parametrize("given", ["data", "data/good"])
@pytest.mark.parametrize("folders", [[""], [f"part{number}" for number in range(5)]])
def test_a_lone_folder_that_is_named_as_normal_is_the_class(tmp_path, given, folders):
    for folder in folders:
        write_images(tmp_path / "data/good" / folder, plates([None] * 2)[0])
    (tmp_path / "empty").mkdir()
    data = read_data(tmp_path / given, normal="good")
    assert data.train.labels.tolist() == ["good"] * 2 * len(folders)
    assert (data.train.groups is None) == (len(folders) == 1)
    assert not any("empty" in note for note in data.notes)


def test_a_blurred_or_black_frame_is_flagged_wherever_the_label_goes(watcher, tmp_path):
    sharp = np.stack(plates([None] * 6, seed=8)[0]) / np.float32(255)
    # The camera's noise is added after the blur, so the frame's own traits hardly change.
    noise = np.random.default_rng(0).normal(0, 0.02, sharp.shape[1:])
    blurred = gaussian_filter(sharp[0], 3) * 5 - 4 * sharp[0].mean() + noise
    images = np.float32([*sharp, blurred, 0 * blurred])
    assert watcher.unlike(images).tolist() == [False] * 6 + [True] * 2
    with pytest.warns(UserWarning, match="2 of 8 images are unlike.*: 6, 7"):
        watcher.predict(images)
    export_onnx(watcher, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (flags,) = session.run(["unlike"], {"images": images[..., None]})
    assert flags.tolist() == [False] * 6 + [True] * 2


def test_the_focus_is_judged_at_a_finer_scale_than_the_frame(watcher):
    model, (images, _) = watcher.model_, plates([None], seed=8)
    (chunk,) = model.read([images[0], gaussian_filter(images[0], 2)])
    sharp, blurred = model.focus_check.sharpness(model.preprocessing, chunk)
    assert blurred < model.focus_check.least < sharp


def test_every_place_gets_a_row_and_a_good_part_none(run, scanner):
    (spotted, clean), _ = plates([None, None], [(72, 300)], seed=9)
    centres = [(20, 30), (50, 150), (30, 260)]
    for row, column in centres:
        spotted[row - 3 : row + 4, column - 3 : column + 4] -= np.uint8(130 * MARKS["dot"])
    places, none = locate_all(scanner, [spotted, clean])
    assert (len(places), none) == (3, [])
    assert all(any(holds(each.window, centre) for each in places) for centre in centres)
    assert places[0].window == locate(scanner, [spotted])[0].window

    write_images("new", [spotted, clean])
    save(scanner, "model")
    rows = rows_of(run("locate", "model", "new", "--all", "--overlays", "shown"))
    assert [Path(row["path"]).name for row in rows] == ["0.png"] * 3
    for name, colour in (("1-0", (255, 99, 71)), ("2-1", (50, 205, 50))):
        with Image.open(f"shown/{name}.window.png") as picture:
            pixels = np.asarray(picture)
        is_coloured = np.ptp(pixels, axis=2) > 100
        assert (pixels == colour).all(axis=2).any()
        assert is_coloured[:, pixels.shape[1] // 2 :].any() == (name == "1-0")  # boxes


def test_a_threshold_is_set_on_new_images_and_evaluate_shows_its_trade(run, watcher):
    write_images("new/good", plates([None] * 20, seed=11)[0])
    write_images("new/dot", plates(["dot"] * 4, seed=12)[0])
    save(watcher, "model")
    chosen = run("threshold", "model", "--on", "new", "--false-alarms", "0.25")
    assert re.search(r"\(in use\) +4 of 4 .* 5 of 20 ", chosen.out)
    result = run("evaluate", "model", "new", "--report", "page.html")
    assert chosen.out in result.out
    assert "5 of the 24 labelled images got a wrong label" in Path("page.html").read_text()
    assert "no held-out defect" in run("threshold", "model", "--catch", "0.9").err


def test_a_threshold_stops_no_more_than_its_share_even_near_one():
    suspicions = np.array([0.99995, 0.9999, 0.9998, 0.5, 0.1])
    shares = np.stack([1 - suspicions, suspicions], axis=1)
    held = HeldOut(np.arange(5), shares, np.array([1, 0, 0, 0, 0]), np.arange(5))
    found = [held.tradeoff(0, held.threshold_to_stop(0, share)) for share in (0, 0.3, 0.5)]
    assert [(each.caught, each.false_alarms) for each in found] == [(1, 0), (1, 1), (1, 2)]

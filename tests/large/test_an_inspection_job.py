import csv
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from poolcnn import load, save
from poolcnn.classifier.model.threshold import HeldOut, Threshold

from .plates import holds, plates


def write_images(folder, images):
    Path(folder).mkdir(parents=True)
    for index, image in enumerate(images):
        Image.fromarray(image).save(f"{folder}/{index}.png")


def rows_of(result):
    assert result.status == 0, result.err
    return list(csv.DictReader(result.out.splitlines()))


def test_fit_reports_the_trade_the_mistakes_and_a_wrong_label(run, backbone):
    write_images("data/<b>bad", plates(["dot"] * 15)[0])
    write_images("data/good", plates([None] * 30 + ["dot"], seed=1)[0])
    options = f"--backbone {backbone} --steps 300 --networks 1 --catch 1 --report page.html -o new"
    result = run("fit", "data", *options.split())
    assert "  View: the best of the patches of tiny" in result.err
    assert "Looks for: <b>bad" in result.err
    assert "on 46 held-out images" in result.out
    assert re.search(r"\(in use\) +15 of 15 \(100.0%\) +\d\d.\d% to 100.0% +1 of 31 ", result.out)
    page = Path("page.html").read_text()
    assert "30.png" in page.partition("Likely wrong labels")[2]
    assert "<b>" not in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    info = run("info", "new").out
    assert "Trained on: 46 images (15, 31)" in info
    assert result.out in info


def test_fit_mentions_the_backbone_for_large_images(run):
    write_images("data/a", plates(["dot"])[0])
    write_images("data/b", plates([None])[0])
    assert "--pretrained" in run("fit", "data", "--size", "16", "--steps", "20").err


def test_locate_gives_windows_in_the_files_pixels_and_draws_them(run, scanner):
    images, centres = plates(["dot"] * 2, [(72, 96), (60, 500)], seed=5)
    write_images("a", images[:1])
    write_images("b", images[1:])
    save(scanner, "model")
    rows = rows_of(run("locate", "model", "a", "b", "--overlays", "shown"))
    assert list(rows[0]) == ["path", "label", "probability", "top", "left", "bottom", "right"]
    for row, centre in zip(rows, centres, strict=True):
        assert holds([int(cell) for cell in list(row.values())[3:]], centre)
    with Image.open("shown/2-0.window.png") as picture:
        red = np.argwhere((np.asarray(picture) == (255, 99, 71)).all(axis=2)) * 60 / picture.height
        assert picture.height == 128  # a strip is enlarged until its box can be seen
    box = red[np.abs(red[:, 1] - centres[1][1]) < 50]
    assert holds([*box.min(axis=0), *box.max(axis=0)], centres[1])


def test_predict_gives_all_probabilities_and_flags_a_black_frame(run, scanner):
    write_images("new", [plates([None], seed=6)[0][0], np.zeros((72, 96), np.uint8)])
    save(scanner, "model")
    plain = run("predict", "model", "new")
    assert list(rows_of(plain)[0]) == ["path", "label", "probability"]
    assert re.findall(r"(\d).png is unlike", plain.err) == ["1"]
    usual, black = rows_of(run("predict", "model", "new", "--probabilities", "--unlike"))
    assert (usual["unlike"], black["unlike"]) == ("0", "1")
    assert usual["probability_good"] == usual["probability"]
    assert float(usual["probability_bad"]) == pytest.approx(
        1 - float(usual["probability"]), abs=2e-6
    )


def test_a_stored_threshold_decides_in_predict_and_evaluate(run, scanner):
    write_images("new/good", plates([None] * 2, seed=7)[0])
    save(scanner, "model")
    assert run("threshold", "model", "--threshold", "1e-9", "-o", "model").status == 0
    assert load("model").threshold_ == Threshold(normal=1, probability=1e-9)
    assert [row["label"] for row in rows_of(run("predict", "model", "new"))] == ["bad"] * 2
    assert "Error rate: 100.00%" in run("evaluate", "model", "new").out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("threshold model -o out", "Give --threshold, --catch or --false-alarms"),
        ("threshold model -o out --threshold 0.3", "No class is clearly the normal one"),
        ("threshold model -o out --catch 0.9 --normal dark", "no held-out images"),
        ("fit --catch 95", "such as 0.95"),
        ("fit --normal fine", "'fine' is none of"),
        ("fit --report model", "ends in .html"),
    ],
)
def test_options_that_cannot_work_are_explained(run, command, message):
    result = run(*command.split())
    assert result.status == 1
    assert message in result.err


def test_info_opens_a_file_of_version_1(run):
    result = run("info", str(Path(__file__).parents[1] / "inputs/version_1/classifier.safetensors"))
    assert "View: " in result.out
    assert "no held-out predictions" in result.out


def test_a_threshold_catches_its_share_with_the_fewest_false_alarms():
    suspicions = np.array([0.9, 0.8, 0.6, 0.2, 0.7, 0.4, 0.1])
    labels, shares = np.array([1, 1, 1, 1, 0, 0, 0]), np.stack([1 - suspicions, suspicions], axis=1)
    held = HeldOut(np.arange(7), shares, labels, np.arange(7))
    found = [held.tradeoff(0, held.threshold_to_catch(0, share)) for share in (0.5, 0.7, 1)]
    assert found == [(0.75, 2, 4, 0, 3), (0.5, 3, 4, 1, 3), (0.15, 4, 4, 2, 3)]
    three = np.array([[0.5, 0.2, 0.3], [0.7, 0.2, 0.1]])
    assert Threshold(0, 0.4).labels(three).tolist() == [2, 0]

"""evaluate, predict, explain and export, on a model whose answers are known."""

import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from poolcnn import Network, read_data, save
from poolcnn.classifier.inputs.preprocessing import Preprocessing
from poolcnn.classifier.model.link import Link

from ..inputs.builders import assembled, spot_detector
from ..inputs.samples import write_image


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "poolcnn", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in result.stdout for name in ("fit", "evaluate", "predict", "explain"))
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert imported & {"typer", "jax", "numpy", "sklearn", "matplotlib"} == {"typer"}


def test_predict_imports_nothing_that_only_training_needs(run, monkeypatch, request):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path.cwd()))
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    write_image(Path("a.png"), 255)
    command = [sys.executable, "-X", "importtime", "-m", "poolcnn", "predict", "model", "a.png"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "a.png,lit" in result.stdout
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert imported & {"jax", "flax", "optax", "sklearn", "scipy.stats", "matplotlib"} == {"jax"}


def test_predict_prints_the_readable_files_and_names_all_others(run):
    write_image(Path("some/b.png"), 255)
    Path("some/a.png").write_text("<html>")
    Path("bad.npz").touch()
    write_image(Path("c.png"), 0)
    status, out, err = run("predict", "model", "some", "absent.png", "bad.npz", "c.png")
    assert status == 1
    assert out.splitlines()[1:] == [f"{Path('some/b.png')},lit,0.993307", "c.png,dark,0.993307"]
    named = [line.split(": ")[1] for line in err.splitlines()]
    assert sorted(named) == ["absent.png", "bad.npz", str(Path("some/a.png"))]


def test_a_report_stays_short_with_a_thousand_classes(run):
    net = Network.from_layers([], np.arange(1000.0)[None])  # always says the last class
    save(assembled([net], range(1000), Preprocessing((2, 2)), Link(1.0, (0.0,) * 1000)), "model")
    np.savez("a.npz", x=np.linspace(0.5, 1, 4000).reshape(1000, 2, 2), y=np.arange(1000))
    lines = run("evaluate", "model", "a.npz").out.splitlines()
    assert "Balanced error: 99.90%" in lines
    assert len(lines) < 25
    assert max(map(len, lines)) < 100
    assert lines[-1].split() == ["9", "1", "0.0%", "0.0%", "to", "79.3%", "999"]


def test_predict_prints_a_row_for_each_image_in_order(run):
    write_image(Path("z.png"), 255)
    write_image(Path("more/a, é.PNG"), 51)
    Path("more/notes.pdf").touch()
    np.savez("a.npz", x=np.zeros((1, 16, 16)))
    status, out, err = run("predict", "model", "z.png", "more", "a.npz", "z.png")
    assert status == 0
    assert out.splitlines() == [
        "path,label,probability",
        "z.png,lit,0.993307",
        '"more/a, é.PNG",dark,0.952574',
        "a.npz:x[0],dark,0.993307",
        "z.png,lit,0.993307",
    ]
    assert "notes.pdf" in err


def test_no_name_becomes_a_formula_and_the_output_reads_back(run):
    save(spot_detector(["-1", "=SUM(A1)"]), "model")
    write_image(Path("=a.png"), 255)
    write_image(Path("b.png"), 0)
    out = run("predict", "model", "=a.png", "b.png").out
    rows = [row[:2] for row in csv.reader(io.StringIO(out))]
    assert rows[1:] == [["./=a.png", "'=SUM(A1)"], ["b.png", "-1"]]
    Path("out.csv").write_text(out)
    assert read_data("out.csv").train.labels.tolist() == ["=SUM(A1)", "-1"]


def test_evaluate_scores_folder_names_against_numbered_classes(run):
    save(spot_detector([9, 10]), "model")
    for name, grey in {"train/10/a": 0, "test/10/a": 255, "test/10/b": 255, "test/10/c": 0}.items():
        write_image(Path(f"data/{name}.png"), grey)
    status, out, _ = run("evaluate", "model", "data")
    assert status == 0
    assert out.splitlines() == [
        "Error rate: 33.33% on 3 labelled images (95% interval 4.16% to 85.20%)",
        "Specimens: 2",
        "Balanced error: 33.33%",
        "Majority-class error: 0.00%",
        "Brier score: 0.3289",
        "Calibration error: 0.3266",
        "",
        "true \\ predicted  9  10  recall    95% interval",
        "9                 0   0       -               -",
        "10                1   2   66.7%  14.8% to 95.8%",
    ]


def test_names_are_shown_not_obeyed_by_the_terminal(run):
    names = ["[/bold]", "\x1b[31mred\u202e:smile:"]
    save(spot_detector(names), "model")
    np.savez("a.npz", x=np.zeros((3, 16, 16)), y=[*names, "\x1b[2J"])
    _, out, err = run("evaluate", "model", "a.npz")
    assert "[/bold]  \\x1b[31mred\\u202e:smile:" in out
    assert "no class \\x1b[2J" in err
    assert "\x1b" not in out + err


def test_explain_reports_the_window_and_writes_a_png(run):
    image = np.zeros((16, 16), np.uint8)
    image[3, 12] = 255
    write_image(Path("a.png"), image)
    status, out, _ = run("explain", "model", "a.png", "-o", "why.png")
    assert status == 0
    assert "Best window for lit: rows 3 to 4, columns 12 to 13" in out
    with Image.open("why.png") as figure:
        assert figure.format == "PNG"


def test_export_writes_a_model_that_runs(run):
    assert run("export", "model", "-o", "a.onnx").status == 0
    images = np.ones((1, 5, 9, 1), np.float32)
    assert onnxruntime.InferenceSession("a.onnx").run(["label"], {"images": images})[0] == ["lit"]


def test_export_without_onnx_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install onnx" in run("export", "model", "-o", "a.onnx").err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict model broken.png", "broken.png: cannot read the image"),
        ("predict model absent.png", "absent.png: No such file"),
        ("predict absent good.png", "absent: No such file"),
        ("predict good.png good.png", "good.png: cannot load the model"),
        ("predict network good.png", "network: this is a bare Network"),
        ("evaluate model good.png", "good.png: data must be"),
        ("evaluate model absent", "absent: No such file"),
        ("explain model good.png -o good.png", "good.png: this is an input"),
        ("export model -o model", "model: this is an input"),
    ],
)
def test_a_failure_is_one_line_that_names_the_file(run, command, message):
    write_image(Path("good.png"), 0)
    Path("broken.png").write_text("<html>")
    save(Network.from_layers([], [1.0]), "network")
    status, out, err = run(*command.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.startswith(f"Error: {message}")

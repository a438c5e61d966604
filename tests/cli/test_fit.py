"""fit reports on unseen images and saves the model that it reports on."""

import builtins
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from poolcnn import PoolCNNClassifier, load, save
from poolcnn.classifier.fitting.examples import Examples
from poolcnn.classifier.fitting.folds import draw_folds, held_classes
from poolcnn.classifier.model.threshold import HeldOut

from ..inputs.builders import spot_detector
from ..inputs.samples import noise, write_image


@pytest.fixture
def fits(monkeypatch):
    """Puts a spot detector in the place of training, and lists what each fit was given."""
    calls = []

    def fit(self, X, y, groups=None, progress=None):
        vars(self).update(vars(spot_detector(np.unique(y))) | self.get_params())
        self.preprocessing_ = X.preprocessing
        examples = Examples.of(X, y, groups)
        self.group_digests_ = examples.group_digests
        if len(held_classes(examples, draw_folds(examples, 4, np.random.default_rng(0)))) > 1:
            shares, self.fingerprints_ = self.predict_proba(X), examples.fingerprints
            self.held_out_ = HeldOut(np.arange(len(X)), shares, examples.labels, examples.specimens)
        calls.append((255 * X.pixels[:, 0, 0, 0]).round().astype(int).tolist())
        progress(1.0)
        return self

    monkeypatch.setattr(PoolCNNClassifier, "fit", fit)
    return calls


def write_classes(root, **greys):
    for label, values in greys.items():
        for index, grey in enumerate(values):
            write_image(Path(root, label, f"{index}.png"), grey)


def test_a_real_fit_learns_from_files_and_its_model_predicts_them(run):
    for index in range(20):
        label, offset = ("007", 0) if index % 2 else ("10", 150)
        write_image(Path(f"data/{label}/{index}.png"), noise(16, 16, seed=index) // 3 + offset)
    status, out, err = run("fit", "data", "-o", "new", "--steps", "60")
    assert status == 0
    assert "Error rate: 0.00% on 20 held-out images" in out
    assert "working size 16x16" in err
    rows = [line.split(",") for line in run("predict", "new", "data").out.splitlines()[1:]]
    assert [label for _, label, _ in rows] == ["007"] * 10 + ["10"] * 10

    status, out, err = run("evaluate", "new", "data")
    assert (status, out) == (1, "")
    assert "trained on all 20 of these images" in err
    write_image(Path("data/007/new.png"), noise(16, 16, seed=20) // 3)
    _, out, err = run("evaluate", "new", "data")
    assert "on 1 labelled images" in out
    assert "Left out 20 of 21 test images" in err


def test_one_fit_gives_both_the_figures_and_the_model(run, fits):
    write_classes("data", dark=range(10), lit=range(200, 210))
    assert "on 20 held-out images" in run("fit", "data", "-o", "new").out
    assert [len(greys) for greys in fits] == [20]


@pytest.mark.parametrize("has_groups", [False, True])
def test_an_error_that_was_measured_without_groups_says_so(run, fits, has_groups):
    write_classes("data", dark=range(10), lit=range(200, 210))
    rows = [f"{c}/{i}.png,{c},{c}{i // 2}" for c in ("dark", "lit") for i in range(10)]
    Path("data/a.csv").write_text("\n".join(["path,label,group", *rows]))
    group = "group" * has_groups
    out = run("fit", "data/a.csv", "--group", group, "-o", "new", "--report", "a.html").out
    for text in (out, run("info", "new").out, Path("a.html").read_text("utf-8")):
        assert ("The fit had no groups, so this error can be far too low" in text) != has_groups


@pytest.mark.parametrize(
    ("most", "ending"), [(1000, ""), (4, ", of which its windows saw at most 4")]
)
def test_the_number_of_training_images_names_the_cap_on_windows(run, monkeypatch, most, ending):
    scanner = load(Path(__file__).parents[1] / "inputs/version_3/guarded.safetensors")
    scanner.held_out_ = None
    monkeypatch.setattr(PoolCNNClassifier, "fit", lambda *_: scanner)
    monkeypatch.setattr("poolcnn.classifier.fitting.windows.MOST_STORED", most)
    write_classes("data", dark=range(3), lit=range(200, 203))
    assert f"trained on 6 images{ending}.\n" in run("fit", "data", "-o", "new").err
    assert f"){ending}\nImages:" in run("info", "new").out


def test_a_test_part_is_scored_without_the_training_groups(run, fits):
    images = np.arange(6, dtype=np.uint8).repeat(256).reshape(6, 16, 16)
    parts = {"x_train": images[:4], "x_test": images[4:], "y_train": [0, 1] * 2, "y_test": [0, 1]}
    np.savez("a.npz", **parts, groups_train=[1, 2, 3, 4], groups_test=["4", "x"])
    assert "Left out 1 of 2 test images" in run("fit", "a.npz").err


def test_each_class_is_counted_in_each_part(run, fits):
    write_classes("data/train", dark=range(3), lit=range(200, 205))
    write_classes("data/test", dark=[9], lit=[210, 211])
    err = run("fit", "data").err
    assert "Training images: dark (3), lit (5)\nTest images: dark (1), lit (2)\n" in err


def test_a_model_that_only_guesses_says_so_first(run):
    for index in range(40):
        write_image(Path(f"data/{index % 2}/{index}.png"), noise(16, 16, seed=index))
    out = run("fit", "data", "-o", "new", "--steps", "20", "--networks", "4").out
    assert out.startswith("On held-out images this model is no better than guessing.\nError rate")
    assert run("info", "new").out.startswith("On held-out images this model is no better")


def test_groups_and_duplicates_are_held_out_together(run, fits):
    write_classes("data", dark=[0, 1, 1, 2, 10, 11, 11, 12], lit=[200, 201, 201, 202] * 2)
    rows = [f"{c}/{i}.png,{c},{c}{i // 2}" for c in ("dark", "lit") for i in range(8)]
    Path("data/a.csv").write_text("\n".join(["path,label,group", *rows]))
    assert "No error can be reported" in run("fit", "data/a.csv").err
    write_classes("data", lit=[200, 201, 201, 202, 210, 211, 211, 212])
    assert "Specimens: 4\n" in run("fit", "data/a.csv").out


def test_options_name_the_columns_and_sources_are_joined(run, fits):
    write_classes("data", dark=range(10), lit=range(200, 210))
    for name in ("dark", "lit"):
        rows = [f"{name}/{i}.png,{name},{name}{i // 2},{i}" for i in range(10)]
        Path(f"data/{name}.csv").write_text("\n".join(["path,shade,tray,label", *rows]))
    out = run("fit", "data/dark.csv", "data/lit.csv", "--label", "shade", "--group", "tray").out
    assert "on 20 held-out images" in out
    assert "Specimens: 10\n" in out


def test_a_test_part_is_scored_without_its_copies_of_training_images(run, fits):
    write_classes("data/train", dark=[0, 1], lit=[200, 201])
    write_classes("data/test", lit=[201, 202, 3])
    _, out, err = run("fit", "data", "-o", "new")
    assert "Error rate: 50.00% on 2 test images" in out
    assert "Left out 1 of 3 test images" in err
    assert fits == [[0, 1, 200, 201]]


def test_one_image_a_class_gives_a_model_and_no_error_figure(run, fits):
    write_classes("data", dark=[0], lit=[200])
    status, out, err = run("fit", "data", "-o", "new")
    assert (status, out, fits) == (0, "", [[0, 200]])
    assert "No error can be reported" in err


def test_likely_slips_in_the_labels_are_pointed_out(run, fits):
    write_classes("data", dark=[0, 1, 1], lit=[200, 201])
    assert "These" not in run("fit", "data").err
    write_classes("data", lit=[200, 201, 0], lti=[202])
    err = run("fit", "data").err
    assert "only one image: lti\n" in err
    assert f"another label: {Path('data/lit/2.png')}\n" in err


def test_models_and_onnx_files_do_not_replace_each_other(run):
    Path("other.safetensors").write_text("kept")
    assert "names a poolcnn model" in run("export", "model", "-o", "other.safetensors").err
    assert Path("other.safetensors").read_text() == "kept"
    with pytest.raises(ValueError, match="names an ONNX file"):
        save(load("model"), "model.ONNX")


def test_the_version_is_shown(run):
    assert run("--version")[:2] == (0, f"poolcnn {version('poolcnn')}\n")


def test_the_seed_draws_the_samples_and_options_reach_the_model(run, fits):
    x = np.arange(250, dtype="u1").repeat(256).reshape(-1, 16, 16)
    y = np.arange(250) % 2
    np.savez("a.npz", x_train=x[:200], y_train=y[:200], x_test=x[200:], y_test=y[200:])
    options = ["--size", "16x20", "--steps", "7", "--networks", "3", "-o", "new"]
    for seed in "112":
        assert "on 50 test" in run("fit", "a.npz", "-n", "30", "--seed", seed, *options).out
    assert fits[0] == fits[1] != fits[2]
    assert len(set(fits[0])) == 30
    model = load("new")
    assert (model.steps, model.n_networks, model.random_state) == (7, 3, 2)
    assert model.preprocessing_.image_shape == (16, 20)


def test_without_data_it_fits_200_shapes_and_shows_progress_on_a_terminal(run, fits, monkeypatch):
    monkeypatch.setattr("poolcnn.cli.fitting._SHAPES_TEST", 50)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    _, out, err = run("fit")
    assert "on 50 test images" in out
    assert "Training on 200 images" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("data -o absent/new", "absent/new: the folder absent does not exist"),
        ("data -o data", "data: is a folder"),
        ("data -o new.onnx", "names an ONNX file, which export makes"),
        ("data -o data/dark/0.png", "names an image"),
        ("data --size big", "--size big"),
        ("data -n 9", "--samples 9: there are 2 training images"),
        ("single -o model", "only one class"),
        ("broken -o model", "bad.png: cannot read the image"),
        ("renamed.npz -o model", "None of the labels"),
    ],
)
def test_bad_input_is_found_before_training(run, fits, arguments, message):
    for root in ("data", "broken/train"):
        write_classes(root, dark=[0], lit=[200])
    for root in ("single", "broken/test"):
        write_classes(root, dark=[1, 2])
    x = noise(2, 16, 16)
    np.savez("renamed.npz", x_train=x, y_train=["dark", "lit"], x_test=x, y_test=["night", "day"])
    Path("broken/test/dark/bad.png").touch()
    status, _, err = run("fit", *arguments.split())
    assert (status, fits, err.count("\n")) == (1, [], 1)
    assert message in err


def test_the_model_is_saved_though_nobody_reads_the_report(run, fits, monkeypatch):
    def closed_stdout(*text, file=None, **options):
        if file is None:
            raise BrokenPipeError

    write_classes("data", dark=range(5), lit=range(200, 205))
    with monkeypatch.context() as patch:
        patch.setattr(builtins, "print", closed_stdout)
        assert run("fit", "data", "-o", "new").status == 1
    assert load("new").classes_.tolist() == ["dark", "lit"]


def test_an_interrupted_fit_leaves_the_old_model_whole(run, monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(PoolCNNClassifier, "fit", interrupt)
    write_classes("data", dark=[0], lit=[200])
    before = Path("model").read_bytes()
    assert run("fit", "data", "-o", "model").status != 0
    assert Path("model").read_bytes() == before

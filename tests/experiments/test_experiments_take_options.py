import numpy as np
import pytest
from PIL import Image

from benchmarks import approximation, data, exponent, ranking, rate, real_images, runner, shapes
from benchmarks.protocol import draw
from benchmarks.results import Record

F1, F3 = "max-pool", "late-subsample"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs an experiment without fitting or saving plots, and gives its jobs and its report."""
    asked = []

    def pretend(jobs, path, **_):
        asked[:] = jobs
        fit = {"error": 0.25, "objective": 0, "weights": 1}
        return [Record(job, fit | {"rewritten": fit}, 1, "") for job in jobs]

    def call(experiment, *arguments):
        experiment.main(["--runs", "1", "--out", str(tmp_path / "out"), *map(str, arguments)])
        return asked, capsys.readouterr().out

    monkeypatch.setattr(runner, "run", pretend)
    monkeypatch.setattr("benchmarks.plots.save", lambda *_: "a plot")
    return call


def saved(path, side=32, labels=(4, 9), **changes):
    x = np.random.default_rng(0).integers(256, size=(6, side, side), dtype=np.uint8)
    y = np.resize(labels, 6)
    arrays = {"x_train": x[:4], "y_train": y[:4], "x_test": x[4:], "y_test": y[4:]} | changes
    np.savez(path, **{name: array for name, array in arrays.items() if array is not None})
    return path


def test_the_paper_stands_only_beside_the_sizes_that_it_has(run):
    jobs, report = run(shapes, "--sizes", 300, 400, "--families", F3, "--plain-runs", 0, 0)
    assert [(job.labels["family"], job.labels["n"]) for job in jobs] == [(F3, 300), (F3, 400)]
    assert "| Family | n = 300 | n = 400 | Paper, larger n |\n| --- | --- | --- | --- |\n" in report
    assert "| F₃ late-subsample | 0.250 (0.000) [1] | 0.250 (0.000) [1] | 0.27 (0.17) |" in report
    assert "F₁" not in report


@pytest.mark.parametrize(
    ("experiment", "size"),
    [(real_images, "--sizes"), (ranking, "--size")],
    ids=["table", "ranking"],
)
def test_own_images_keep_their_name_and_their_pixels(run, tmp_path, experiment, size):
    file = saved(tmp_path / "cells.npz", side=20, labels=("ill", "well"))
    jobs, report = run(experiment, "--images", file, size, 500, "--families", F1, F3)
    assert "`cells.npz`" in report
    assert not any(word in report for word in ("SVHN", "CIFAR", "Paper", "Shapes"))
    assert {(job.labels["family"], job.labels["n"]) for job in jobs} == {(F1, 500), (F3, 500)}
    for job in jobs:
        assert draw(job.settings["source"], 500, 0).x_train.shape == (500, 20, 20)


def test_supplied_files_pass_for_the_papers_sets_only_on_the_users_word(run, tmp_path):
    saved(tmp_path / "svhn_4_9.npz"), saved(tmp_path / "cifar10_cat_dog.npz", labels=(3, 5))
    arguments = "--data", tmp_path, "--sizes", 500, "--families", F1
    _, report = run(real_images, *arguments)
    assert not any(word in report for word in ("SVHN", "CIFAR", "Paper"))
    _, report = run(real_images, *arguments, "--beside-paper")
    assert "**SVHN, 4 against 9**, from a supplied copy" in report
    assert "| 0.250 (0.000) [1] | 0.31 (0.08) |" in report


def test_a_folders_checksum_follows_its_pixels(tmp_path):
    for index, name in enumerate(["train/a", "train/b", "test/a"]):
        (tmp_path / name).mkdir(parents=True)
        Image.new("L", (5, 4), index).save(tmp_path / name / "0.png")
    first = data.load_own(tmp_path)
    assert (first.arrays.x_train.shape, list(first.arrays.y_train)) == ((2, 4, 5), ["a", "b"])
    assert data.load_own(tmp_path) == first
    Image.new("L", (5, 4), 9).save(tmp_path / "test/a/0.png")
    assert data.load_own(tmp_path).checksum != first.checksum


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x_test": None, "y_test": None}, "no test part"),
        ({"y_train": np.arange(4)}, "two classes"),
        ({"y_test": np.arange(2)}, "two classes"),
        ({"x_test": np.zeros((2, 8, 8), np.uint8)}, "one shape"),
    ],
)
def test_unsuitable_images_are_refused_with_the_reason(run, tmp_path, capsys, changes, message):
    with pytest.raises(SystemExit):
        run(real_images, "--images", saved(tmp_path / "own.npz", **changes))
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("experiment", "arguments", "message"),
    [
        (shapes, ["--sizes", 200, 200], "twice"),
        (shapes, ["--sizes", 200, "--plain-runs", 1, 1], "one number for each"),
        (ranking, ["--families", F1], "must include"),
    ],
)
def test_options_that_contradict_are_refused(run, capsys, experiment, arguments, message):
    with pytest.raises(SystemExit):
        run(experiment, *arguments)
    assert message in capsys.readouterr().err


def test_the_rate_is_measured_at_the_sizes_and_for_the_learners_asked_for(tmp_path, capsys):
    choice = "--sizes 20 40 --sides 8 9 --models patch --learners neighbours --runs 2 --jobs 1"
    rate.main([*choice.split(), "--quick", "--out", str(tmp_path)])
    report = capsys.readouterr().out
    assert "| Model | Learner | n = 20 | n = 40 | Log-log slope |" in report
    assert "| patch | Nearest neighbours, side 9 | 0." in report
    assert "| Excess risk | side 8 | side 9 |" in report
    assert "parts" not in report


def test_the_exponent_is_reported_beside_the_theorems(tmp_path, monkeypatch, capsys):
    def pretend(jobs, path, **_):
        def fit(n, smoothness, **_):
            error = n ** (-smoothness / 4)
            return {"l2_error": error, "excess_risk": error**2, "constant_l2_error": 1}

        return [Record(job, fit(**job.labels), 1, "") for job in jobs]

    monkeypatch.setattr(runner, "run", pretend)
    choice = "--runs 1 --sizes 16 256 --sides 3 7"
    monkeypatch.chdir(tmp_path)
    exponent.main(choice.split())
    report = capsys.readouterr().out.replace(" [1]", "")
    assert "| 2 | 7 | 2 | F₁ | 1.000 | 0.2500 | 0.0625 | −0.50 | −0.50 | −1.00 | −0.25 |" in report
    assert "| 1 | 3 | 1 | Dense network | 1.000 | 0.5000 | 0.2500 | −0.25 | −0.33" in report
    assert "| 2 | 3 |" not in report


def test_a_quick_approximation_leaves_the_real_report_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(approximation, "CASES", dict([*approximation.CASES.items()][:1]))
    approximation.main(["--quick"])
    assert [path.name for path in (tmp_path / "results").iterdir()] == ["quick"]
    assert "A quick run" in (tmp_path / "results/quick/approximation/report.md").read_text("utf-8")

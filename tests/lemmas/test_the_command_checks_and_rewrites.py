import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import poolcnn
import theory
from benchmarks import rewrites
from theory.checks import inequalities
from theory.checks.runner import CHECKS
from theory.cli import app

QUICK = ["--cases", "3", "--compiled", "0"]


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A saved classifier of colour images in three classes, and the images."""
    rng = np.random.default_rng(0)
    labels = np.arange(48) % 3
    images = (rng.random((48, 8, 8, 3)) + np.eye(3)[labels][:, None, None]) / 2
    classifier = poolcnn.PoolCNNClassifier(level=2, channels=3, depth=1, steps=60, random_state=0)
    path = tmp_path_factory.mktemp("trained") / "model.safetensors"
    poolcnn.save(classifier.fit(images, labels), path)
    return path, images


def test_the_table_needs_no_test_package(tmp_path):
    program = (
        "import runpy, sys; sys.modules.update(hypothesis=None, pytest=None, tests=None);"
        "runpy.run_module('theory', run_name='__main__')"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program, *QUICK], cwd=tmp_path, encoding="utf-8"
    )
    rows = [line.split("|")[1:3] for line in printed.splitlines() if line.startswith("| ")]
    assert [(name.strip(), int(cases)) for name, cases in rows[1:]] == [
        (check.title, 3) for check in CHECKS
    ]
    assert [name.strip() for name, _ in rows[-2:]] == ["17, truncation only", "18, error only"]


def test_a_failing_lemma_is_named_and_sets_the_exit_status(monkeypatch):
    monkeypatch.setattr(inequalities, "excess_risk", lambda *_: -1)
    result = run(*QUICK)
    assert result.exit_code == 1
    assert result.stdout.count("FAILED") == 1
    assert "Lemma 16 fails on case 1 of seed 0" in result.stderr


@pytest.mark.parametrize(("family", "form"), [("subsample", "paper"), ("late-subsample", "lean")])
def test_a_rewritten_file_predicts_as_the_trained_classifier(trained, tmp_path, family, form):
    path, images = trained
    output = tmp_path / "rewritten.safetensors"
    assert run("rewrite", path, "--to", family, "--construction", form, "-o", output).exit_code == 0
    before, after = poolcnn.load(path), poolcnn.load(output)
    assert theory.network_class(after.network_).family == family
    assert len(set(before.predict(images))) > 1
    np.testing.assert_allclose(
        after.decision_function(images), before.decision_function(images), atol=1e-4
    )


def test_a_classifier_refuses_a_head_that_it_would_ignore(trained):
    with pytest.raises(ValueError, match="none can have a head"):
        poolcnn.load(trained[0]).map_networks(
            lambda net: replace(net, head=((np.eye(3), [0] * 3),))
        )


@pytest.mark.parametrize("head", [(), (2, 3)])
def test_a_bare_network_is_rewritten_too(tmp_path, head):
    net = poolcnn.PoolCNN("max-pool", 2, (2, 2), pools=(2,), head=head).random_network(0)
    poolcnn.save(net, tmp_path / "net")
    assert (
        run("rewrite", tmp_path / "net", "--to", "subsample", "-o", tmp_path / "out").exit_code == 0
    )
    found = theory.network_class(poolcnn.load(tmp_path / "out"))
    assert (found.family, found.head) == ("subsample", head)


@pytest.mark.parametrize(
    ("output", "message"), [("out", "cannot load the model"), ("notes.txt", "give -o another name")]
)
def test_a_bad_file_is_one_line_of_error_and_spoils_nothing(tmp_path, output, message):
    path = tmp_path / "notes.txt"
    path.write_text("not a model")
    result = run("rewrite", path, "--to", "subsample", "-o", tmp_path / output)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["not a model"]


def test_the_benchmark_compares_every_label(trained, tmp_path, capsys):
    path, images = trained
    np.savez(tmp_path / "data.npz", x_test=images)
    rewrites.main([str(path), str(tmp_path / "data.npz"), "--lean-only"])
    assert capsys.readouterr().out.count("| 48 of 48 |") == 3

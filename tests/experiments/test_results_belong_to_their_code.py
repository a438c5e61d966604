import dataclasses
import shutil
from pathlib import Path

import pytest

from benchmarks import options, ranking, rate, real_images, results, runner, shapes
from poolcnn import PoolCNNClassifier

from .jobs import calls, draws, expected, values

# Lines written by the code of release 0.1.0, around made-up figures.
RELEASE = Path(__file__).parent / "release_0_1_0"


@pytest.mark.parametrize("package", results.PACKAGES)
def test_an_edit_anywhere_in_the_source_changes_the_fingerprint(tmp_path, package):
    file = tmp_path / package / "part" / "module.py"
    file.parent.mkdir(parents=True)
    file.write_bytes(b"rate = 0.1\n")
    first = results.fingerprint(tmp_path)
    file.write_bytes(b"rate = 0.1\r\n")
    file.with_suffix(".pyc").touch()
    assert results.fingerprint(tmp_path) == first
    file.write_bytes(b"rate = 0.2\n")
    assert results.fingerprint(tmp_path) != first


def test_changed_code_runs_again_and_keeps_the_old_results(tmp_path, monkeypatch, capsys):
    path, jobs, old = tmp_path / options.RESULTS_FILE, draws(tmp_path, 3), results.CODE

    def report(*arguments):
        parser = options.Parser("draws", None, 3)
        chosen = parser.parse(["--out", str(tmp_path), "--report-only", *arguments])
        records = options.collect(jobs, chosen)
        options.finish(jobs, records, chosen)
        return values(records), f"other code ({old})" in (tmp_path / "report.md").read_text()

    runner.run(jobs, path)
    monkeypatch.setattr(results, "CODE", "edited")
    assert report() == (expected(range(3)), True)
    capsys.readouterr()
    runner.run(jobs[:1], path)
    assert f"keeps the results of other code: {old}" in capsys.readouterr().err
    assert [seed for seed, _ in calls(tmp_path)] == [0, 1, 2, 0]
    assert report() == (expected([0]), False)
    assert report(old) == (expected(range(3)), True)


def test_a_worker_that_has_other_code_gives_no_result(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "CODE", "the driver's")
    assert runner.run(draws(tmp_path, 2), tmp_path / "results", n_jobs=2) == []
    assert calls(tmp_path) == []


@pytest.mark.parametrize(
    ("experiment", "arguments", "rows"),
    [
        (shapes, [], ["max-pool | 0.026 (0.000) [1] |", "max-pool | 0.185 (0.000) [1] |"]),
        (real_images, ["--quick"], ["F₂ subsample | 0.171 (0.000) [1] | 0.35 (0.05) | – |"]),
        (ranking, [], ["Plain, capped | 0.185", "poolcnn, capped | 0.026", "none | 0.011"]),
        (rate, [], ["F₁ | 0.1224 [1] | –", "network | 0.2062 [1] | –", "bours | 0.1921 [1] | –"]),
    ],
    ids=["shapes", "real_images", "ranking", "rate"],
)
def test_files_of_release_0_1_0_open_for_a_report(
    experiment, arguments, rows, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("benchmarks.plots.save", lambda *_: "a plot")  # slow to draw
    shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)
    out = tmp_path / experiment.__name__.rpartition(".")[2]
    experiment.main(["--out", str(out), "--runs", "1", "--report-only", *arguments])
    report = capsys.readouterr().out
    assert "other code (0.1.0)" in report
    assert [report.count(row) for row in rows] == [1] * len(rows)


def test_old_results_are_found_after_a_new_parameter_or_recipe_but_never_reused(monkeypatch):
    path = RELEASE / "shapes" / options.RESULTS_FILE
    jobs = shapes.jobs(2, shapes.SIZES, quick=False)
    assert results.load(jobs, path) == []
    classifier = jobs[0].settings["classifier"]
    classifier.recipe = dataclasses.replace(classifier.recipe, learning_rate=0.123)
    get_params = PoolCNNClassifier.get_params
    monkeypatch.setattr(
        PoolCNNClassifier, "get_params", lambda self, deep: get_params(self, deep) | {"new": 1}
    )
    (record,) = results.load(jobs, path, code=results.LATEST)
    assert (record.job, record["error"]) == (jobs[0], 0.026)

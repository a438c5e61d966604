import dataclasses
import json
import os
import re

import pytest
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import options, results
from benchmarks.data import RealImages
from benchmarks.results import Job
from benchmarks.runner import run

from .jobs import calls, draw, draws, expected, hoard, values


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out" / options.RESULTS_FILE


def seeds_called(folder):
    return [seed for seed, _ in calls(folder)]


def test_an_interrupted_run_resumes_to_the_results_of_an_unbroken_one(tmp_path, path):
    (tmp_path / "interrupt-3").touch()
    with pytest.raises(KeyboardInterrupt):
        run(draws(tmp_path, 5), path)
    (tmp_path / "interrupt-3").unlink()
    assert values(run(draws(tmp_path, 5), path)) == expected(range(5))
    assert seeds_called(tmp_path) == [0, 1, 2, 3, 3, 4]


@pytest.mark.parametrize(("cut", "redone"), [(1, []), (2, [2]), (40, [2])])
def test_a_torn_last_line_costs_at_most_its_own_job(tmp_path, path, cut, redone):
    run(draws(tmp_path, 3), path)
    torn = path.read_bytes()[:-cut]
    path.write_bytes(torn)
    assert values(run(draws(tmp_path, 4), path)) == expected(range(4))
    assert seeds_called(tmp_path) == [0, 1, 2, *redone, 3]
    assert path.read_bytes().startswith(torn)


def test_results_of_other_settings_are_kept_but_not_mixed_in(tmp_path, path):
    run(draws(tmp_path, 3, scale=1), path)
    assert values(run(draws(tmp_path, 2, scale=5), path)) == expected(range(2), scale=5)
    assert values(results.load(draws(tmp_path, 3, scale=1), path)) == expected(range(3))


def test_a_redone_job_counts_in_place_of_the_first_which_stays_on_file(tmp_path, path):
    first, _ = run(draws(tmp_path, 2), path)
    before = path.read_bytes()
    (again,) = run(draws(tmp_path, 1), path, redo=True)
    assert seeds_called(tmp_path) == [0, 1, 0]
    assert again.seconds != first.seconds
    assert path.read_bytes().startswith(before)


def test_an_estimators_parameters_and_the_datas_checksum_are_part_of_a_job(path):
    def job(neighbours, checksum):
        data = RealImages("digits", checksum, arrays=object())
        return Job(draw, {"model": KNeighborsClassifier(neighbours), "data": data})

    results.append(path, job(3, "a"), {"result": {}, "seconds": 1, "hardware": ""})
    assert results.load([dataclasses.replace(job(3, "a"), labels={"name": "new"})], path)
    assert not results.load([job(4, "a"), job(3, "b")], path)


def test_a_line_records_seed_code_time_and_machine(tmp_path, path):
    run(draws(tmp_path, 1), path)
    line = json.loads(path.read_text())
    assert (line["job"]["settings"]["seed"], line["job"]["version"]) == (0, results.CODE)
    assert line["seconds"] > 0
    assert "JAX" in line["hardware"]


def test_another_files_results_are_reused(tmp_path, path):
    run(draws(tmp_path, 2), tmp_path / "other")
    assert values(run(draws(tmp_path, 3), path, reuse=[tmp_path / "other"])) == expected(range(3))
    assert seeds_called(tmp_path) == [0, 1, 2]


def test_progress_shows_the_count_and_the_time_left(tmp_path, path, capsys):
    run(draws(tmp_path, 1), path)
    run(draws(tmp_path, 3), path)
    assert re.search(r"\[2/3, \d:\d\d:\d\d left\] seed=1", capsys.readouterr().err)


def test_a_failed_job_is_reported_loses_nothing_and_is_tried_again(tmp_path, path, capsys):
    jobs = draws(tmp_path, 3)
    chosen = options.Parser("draws", None, 3).parse(["--out", str(path.parent), "--jobs", "1"])
    (tmp_path / "raise-1").touch()
    records = options.collect(jobs, chosen)
    assert values(records) == expected([0, 2])
    assert "the fit diverged" in capsys.readouterr().err
    assert "the fit diverged" in path.read_text()
    with pytest.raises(SystemExit, match="1 of 3 jobs failed"):
        options.finish(jobs, records, chosen, "Two runs.")
    assert "Two runs." in (path.parent / "report.md").read_text()
    (tmp_path / "raise-1").unlink()
    assert values(options.collect(jobs, chosen)) == expected(range(3))


def test_a_job_that_kills_its_worker_fails_alone(tmp_path, path):
    (tmp_path / "die-1").touch()
    assert values(run(draws(tmp_path, 5), path, n_jobs=2)) == expected([0, 2, 3, 4])
    assert path.read_text().count('"failure"') == 1
    assert os.getpid() not in {process for _, process in calls(tmp_path)}


def test_a_worker_that_has_grown_is_kept(path):
    records = run([Job(hoard, {"seed": seed}) for seed in range(6)], path, n_jobs=2)
    assert max(record["calls"] for record in records) >= 3


def test_report_only_runs_nothing(tmp_path, path):
    run(draws(tmp_path, 2), path)
    chosen = options.Parser("draws", None, 3).parse(["--out", str(path.parent), "--report-only"])
    assert values(options.collect(draws(tmp_path, 3), chosen)) == expected(range(2))
    assert seeds_called(tmp_path) == [0, 1]


def test_a_quick_run_does_not_overwrite_a_full_report():
    parser = options.Parser("draws", None, 25)
    assert parser.parse(["--quick"]).out != parser.parse([]).out

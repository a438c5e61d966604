import contextlib
import dataclasses
import shutil
import sys
from collections import Counter

import jax
import pytest

from benchmarks import results
from benchmarks.speed import __main__ as speed
from benchmarks.speed import architectures, commands, compare, comparisons, report, timing
from benchmarks.speed.bench import Bench
from benchmarks.speed.frameworks import Variant
from poolcnn import FAMILIES, PoolCNN
from tests.experiments.test_results_belong_to_their_code import RELEASE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="pinning needs Linux")


def row(**rates):
    found = {Variant(name): {"rates": [rate]} for name, rate in rates.items()}
    return report.Row("a network", "steps", found)


ROWS = [row(poolcnn=80, flax=10, torch=5), row(poolcnn=20, flax=2, torch=10, keras=1)]


def test_each_case_is_set_against_its_own_fastest_peer():
    assert report.summary({"training": ROWS}).rows == [
        ["training", "steps", "2", "4.00×", "2.00×", "flax, torch"]
    ]


@pytest.mark.parametrize("partial", [row(flax=3), row(poolcnn=3)])
def test_a_missing_measurement_gives_no_summary(partial):
    assert report.summary({"training": [*ROWS, partial]}).rows[0][3:5] == ["–", "–"]


def test_the_seed_draws_distinct_architectures_from_all_families_alike():
    models = architectures.drawn(8, seed=0)
    assert Counter(model.family for model in models) == dict.fromkeys(FAMILIES, 2)
    assert len(set(map(architectures.describe, models))) == 8
    assert models[:4] != architectures.drawn(4, seed=1)


@pytest.mark.parametrize("on_cpu", [True, False])
def test_every_chunk_divides_its_images_and_an_accelerator_may_take_all(on_cpu, monkeypatch):
    monkeypatch.setattr(Bench, "on_cpu", on_cpu)
    for section in (comparisons.prediction, comparisons.wide, comparisons.calls):
        for case in section(Bench(None, [], architectures=1)).cases:
            chunks = {variant.chunk for variant in case.variants} - {None}
            assert all(case.work.images % chunk == 0 for chunk in chunks)
            assert on_cpu or case.work.kind == "step" or case.work.images in chunks


@pytest.fixture
def timed(monkeypatch):
    """Stands in for the timing processes, and lists the variants in the order of their timings."""
    order = []

    def rate(variant):
        return {"poolcnn": 90, "flax": 10}.get(variant.framework, 30 + variant.channels_last)

    def call(function, argument):
        if function is timing.prepare:
            return [{"rate": rate(argument.variant), "compile": 1, "memory": 1}]
        if function is timing.time_window:
            order.append(argument.name)
            return [rate(argument)]

    monkeypatch.setattr(compare, "_workers", lambda lanes: contextlib.nullcontext(call))
    monkeypatch.setattr(compare, "SETTLING_SECONDS", 0)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: name)
    return order


def run(out, *arguments):
    speed.main(["--quick", "--out", str(out), "--sections", "wide", *arguments])
    return (out / "report.md").read_text(encoding="utf-8")


def test_contenders_take_turns_and_a_far_slower_peer_keeps_its_trial(timed, tmp_path):
    text = run(tmp_path, "--frameworks", "poolcnn", "flax", "torch")
    assert timed[:6] == ["poolcnn", "torch", "torch, channels-last"] * 2
    assert "step, default recipe | 90.0 (0.0) | 10.0 | 31.0 (0.0), channels-last | 2.90× |" in text


def test_measurements_are_taken_again_only_on_request_or_by_other_code(
    timed, tmp_path, monkeypatch
):
    def timings(*arguments):
        timed.clear()
        return run(tmp_path, *arguments), len(timed)

    first, count = timings("--frameworks", "poolcnn", "flax")
    assert timings("--frameworks", "poolcnn", "flax") == (first, 0)
    assert timings("--frameworks", "poolcnn", "flax", "--redo") == (first, count)
    old = results.CODE
    monkeypatch.setattr(results, "CODE", "edited")
    text, count = timings("--frameworks", "poolcnn", "--redo")
    assert count > 0
    assert "flax" not in text
    assert run(tmp_path, "--report-only", old).endswith(first.partition("\n\n")[2])


def test_files_of_release_0_1_0_open_for_a_report_on_any_machine(tmp_path, capsys):
    shutil.copytree(RELEASE / "speed", tmp_path, dirs_exist_ok=True)
    speed.main(["--out", str(tmp_path), "--report-only"])
    text = capsys.readouterr().out
    assert "other code (0.1.0)" in text
    assert "| 5,700 (10) | 570 (10), channels-last, 16 at once | 10.00× |" in text
    assert '"measured": 172.9' in text
    assert "[7.593, 5.487, 14.123]" in text


def test_all_compiling_for_a_prediction_falls_within_its_first_timed_call(monkeypatch):
    """The clock here counts compilations, so that the test does not depend on time."""
    compiled = []

    def listen(event, seconds, **_):
        compiled.extend([event] * event.endswith("backend_compile_duration"))

    problem = architectures.pose(PoolCNN("no-pool", 1, (2,), bounds=(2, 2), image_shape=(3, 3)))
    work = timing.Work("prediction", 3, windows=1, seconds=0, on_device=True)
    task = timing.Task(problem, Variant("poolcnn"), work)
    monkeypatch.setattr(timing, "perf_counter", lambda: len(compiled))
    monkeypatch.setattr(timing, "seconds_of", lambda run, count: (run(count), 1e-9)[1])
    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        assert timing.prepare(task)["compile"] == pytest.approx(len(compiled))
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert compiled


def test_each_checkout_runs_its_own_commands_and_only_cold_ones_get_an_empty_cache(tmp_path):
    log, users = tmp_path / "log", []
    for name in ("ours", "theirs"):
        package = tmp_path / name / "poolcnn"
        package.mkdir(parents=True)
        (package / "__init__.py").touch()
        line = f"{name!r}, os.environ['XDG_CACHE_HOME'], file=open({str(log)!r}, 'a')"
        (package / "__main__.py").write_text(f"import os; print({line})")
        users.append(commands.User(package.parent, tmp_path / f"home of {name}"))
        users[-1].settle_in()
    warm = set(log.read_text().splitlines())
    log.unlink()
    cold = commands.Command("a command", ("-m", "poolcnn"), runs=2)
    commands.time_command(cold, users)
    commands.time_command(dataclasses.replace(cold, cold=False), users)
    lines = log.read_text().splitlines()
    assert [line.split()[0] for line in lines] == ["ours", "theirs"] * 4
    assert len(set(lines[:4]) - warm) == 4
    assert set(lines[4:]) == warm

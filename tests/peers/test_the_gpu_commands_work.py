import subprocess
import sys

import pytest

from benchmarks import results
from benchmarks.speed import gpu, gpu_programs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="pinning and CUDA need Linux")

COMPILED = """HloModule steps

%add (a: f32[], b: f32[]) -> f32[] {
  ROOT %sum = f32[] add(%a, %b)
}

%fused.1 (x: f32[4]) -> f32[4] {
  ROOT %nested = f32[4]{0} fusion(%x), kind=kLoop, calls=%add
}

%body (x: (f32[4])) -> (f32[4]) {
  %product = (f32[4]{0}, s8[0]{0}) custom-call(%x), custom_call_target="__cublas$gemm"
  ROOT %relu = f32[4]{0} fusion(%product), kind=kLoop, calls=%fused.1
}

ENTRY %main (x: f32[4]) -> f32[4] {
  %count = s32[] fusion(), kind=kLoop, calls=%fused.1
  ROOT %loop = (f32[4]{0}) while(%x), condition=%condition, body=%body
}
"""


def cells(markdown):
    return [line.strip("| ").split(" | ") for line in markdown.splitlines()[2:]]


def test_kernels_are_counted_inside_loops_but_not_inside_fusions():
    assert gpu_programs.launches(COMPILED) == {"fusion": 2, "custom-call": 1, "while": 1}


@pytest.mark.skipif(not gpu_programs.has_plugin(), reason="needs JAX's CUDA plugin")
def test_every_program_compiles_for_an_h100_and_a_small_step_has_few_kernels():
    command = [sys.executable, "-m", gpu_programs.__name__]
    printed = subprocess.check_output(command, cwd=results.CHECKOUT, encoding="utf-8")
    rows = dict(zip(gpu_programs.PROGRAMS, cells(printed), strict=True))
    assert 0 < int(rows["step"][1]) <= 36


@pytest.mark.parametrize("program", gpu_programs.PROGRAMS)
def test_every_program_is_lowered_without_the_plugin(program):
    function, arguments = gpu_programs.PROGRAMS[program][1]()
    text = function.trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()
    assert len(text) < 2e6
    assert "custom_call" not in text  # as the CPU's kernels would be


def test_without_a_gpu_the_command_refuses_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("jax.default_backend", lambda: "cpu")
    with pytest.raises(SystemExit, match="no GPU"):
        gpu.main(["--out", str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()


def test_a_quick_run_fills_the_table(tmp_path):
    gpu.main(["--quick", "--out", str(tmp_path), "--frameworks", "poolcnn", "flax"])
    rows = cells((tmp_path / "gpu.md").read_text("utf-8"))
    assert {(work.partition(":")[0], against) for work, _, _, against, _, _ in rows} == {
        ("Prediction", "flax"),
        ("Training", "flax"),
        ("Default fit", "two cores"),
    }
    assert all(float(row[-1].removesuffix("×")) >= 0 for row in rows)
    assert "1 passed" in (tmp_path / "tests.log").read_text("utf-8")


@pytest.mark.parametrize(
    ("status", "count", "ending"), [(1, 1, "failed"), (None, 4, "ran out of time")]
)
def test_failed_tests_end_the_run_and_late_parts_do_not(
    status, count, ending, tmp_path, monkeypatch
):
    limits = []
    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    monkeypatch.setattr(gpu, "run_for", lambda seconds, *_: limits.append(seconds) or status)
    with pytest.raises(SystemExit, match="--parts tests"):
        gpu.main(["--out", str(tmp_path)])
    assert len(limits) == count
    assert max(limits) < 600
    assert f"`tests` {ending}" in (tmp_path / "report.md").read_text("utf-8")


def test_a_part_is_stopped_at_its_deadline(tmp_path):
    assert gpu.run_for(0, ["-c", "import signal; signal.pause()"], tmp_path / "log") is None


def test_the_tests_that_the_command_names_exist():
    for test in gpu.TESTS:
        file, _, name = test.partition("[")[0].partition("::")
        assert f"def {name}(" in (results.CHECKOUT / file).read_text("utf-8")

"""Run the tests that matter on a GPU and the benchmark's sections for it, within ten minutes."""

import argparse
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import jax

from benchmarks import processes, results
from benchmarks.options import QUICK_WARNING, default_folder
from benchmarks.tables import MISSING, Table, write_report

from . import fits, report
from .bench import OURS, Bench, share_the_accelerator
from .frameworks import PACKAGES

# Keras and torch.compile take too long to start.
FRAMEWORKS = (OURS, "flax", "torch", "onnxruntime")
LOWERINGS, TRAINING, BACKBONE = (
    "tests/kernels/test_every_lowering_equals_numpy.py",
    "tests/training/test_training_learns.py",
    "tests/large/test_a_backbone_is_frozen_and_fetched.py",
)
QUICK_TESTS = (f"{BACKBONE}::test_features_stay_what_transformers_gave",)
TESTS = (
    f"{LOWERINGS}::test_a_convolution_and_its_gradients[gpu]",
    f"{LOWERINGS}::test_each_arrangement_of_a_gpus_copies",
    f"{LOWERINGS}::test_a_gpus_sums_of_slices",
    f"{LOWERINGS}::test_pooling_and_its_gradient[gpu]",
    f"{LOWERINGS}::test_normalisation_and_its_gradient[gpu]",
    "tests/networks/test_families_equal_the_reference.py::test_many_images_and_many_channels",
    f"{TRAINING}::test_learns_what_the_start_cannot_do",
    f"{TRAINING}::test_networks_trained_in_one_program_equal_those_trained_alone",
    *QUICK_TESTS,
)
MOST_TEST_PROCESSES = 8  # each holds a context on the GPU
# The parts that are run share the seconds in these proportions. What one leaves, the next may use.
SECONDS, SHARES = 570, {"tests": 4, "calls": 5, "seeds": 3, fits.SECTION: 7}


class Outcome(NamedTuple):
    """How a part ended. Its status is None if it was stopped at its deadline."""

    part: str
    status: int | None

    def __str__(self) -> str:
        ending = {0: "succeeded", None: "ran out of time"}.get(self.status, "failed")
        return f"The part `{self.part}` {ending}."


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.speed.gpu", description=__doc__)
    installed = [name for name in FRAMEWORKS if find_spec(PACKAGES[name])]
    add = parser.add_argument
    add("--frameworks", nargs="+", choices=PACKAGES, default=installed, help="those to measure")
    add("--parts", nargs="+", choices=SHARES, default=SHARES, help="default all")
    add("--quick", action="store_true", help="tiny sizes on any device, only to see that it works")
    add("--out", type=Path, help="default results/gpu, or results/quick/gpu")
    return parser.parse_args(argv)


def arguments_of(part: str, bench: Bench) -> list[str]:
    """What Python is started with."""
    if part == "tests":
        tests = QUICK_TESTS if bench.quick else TESTS
        workers = 0 if bench.quick else min(len(processes.core_each()), MOST_TEST_PROCESSES)
        return ["-m", "pytest", "-q", "-n", str(workers), *tests]
    options = "--sections", part, "--out", str(bench.out), "--frameworks", *bench.frameworks
    return ["-m", "benchmarks.speed", *options, *["--quick"] * bench.quick]


def run_for(seconds: float | None, arguments: Sequence[str], log: Path) -> int | None:
    """Python's exit status, or None if it took longer and was stopped with all that it started."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=results.CHECKOUT, stdout=output, process_group=0
        )
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def run_parts(parts: Sequence[str], bench: Bench) -> Iterator[Outcome]:
    shares, deadline = {part: SHARES[part] for part in SHARES if part in parts}, monotonic()
    for part, share in shares.items():
        deadline += SECONDS * share / sum(shares.values())
        # A quick run is a test, and a test's outcome should not depend on the machine's speed.
        left = None if bench.quick else deadline - monotonic()
        outcome = Outcome(part, run_for(left, arguments_of(part, bench), bench.out / f"{part}.log"))
        print(outcome, file=sys.stderr)
        yield outcome
        if part == "tests" and outcome.status:
            return  # the speed of wrong answers is of no interest


def table(bench: Bench) -> Table:
    """One row for each measurement on file."""
    rows = []
    for section, work, unit in (
        ("calls", "Prediction", "images/s"),
        ("seeds", "Training", "steps/s"),
    ):
        for row in report.rows_of(bench.stored(section)):
            cells = f"{work}: {row.name}, {row.group}", unit, row.cell(OURS)
            peer = row.fastest_peer
            rows.append([*cells, peer or MISSING, row.cell(peer or ""), report.times(row.ratio)])
    for name, whole, two_cores, ratio in fits.table(bench.stored(fits.SECTION)).rows:
        rows.append([f"Default fit: {name}", "s", whole, "two cores", two_cores, ratio])
    return Table("gpu", ["Work", "Unit", OURS, "Against", "Its figure", "Ratio"], rows)


def main(argv: Sequence[str] | None = None) -> None:
    options = parse(argv)
    share_the_accelerator()
    if not options.quick and jax.default_backend() != "gpu":
        raise SystemExit(
            'JAX finds no GPU here. Beside one, run pip install "jax[cuda13]" and leave '
            "JAX_PLATFORMS unset; without one, --quick shows that this command works."
        )
    out = (options.out or default_folder("gpu", options.quick)).resolve()
    out.mkdir(parents=True, exist_ok=True)
    bench = Bench(out, options.frameworks, quick=options.quick)
    outcomes = list(run_parts(options.parts, bench))
    summary = " ".join([f"Measured on {bench.machine}.", *map(str, outcomes)])
    write_report(out, *[QUICK_WARNING] * bench.quick, summary, table(bench), report.LEGEND)
    if unfinished := [each.part for each in outcomes if each.status != 0]:
        raise SystemExit(
            f"Not everything has finished; see the logs in {out}. "
            f"--parts {' '.join(unfinished)} goes on from what is on file."
        )


if __name__ == "__main__":
    main()

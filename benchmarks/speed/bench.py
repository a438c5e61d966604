"""The settings of one run of the benchmark, and its files of measurements."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax

from benchmarks import processes, results
from benchmarks.processes import Lanes
from benchmarks.results import Job
from benchmarks.tables import hardware

OURS = "poolcnn"


def share_the_accelerator() -> None:
    """Keep this process, and those that it starts, from reserving most of a device's memory."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


@dataclass(frozen=True)
class Bench:
    """The command line's options. `frameworks` are measured; all that are on file are reported."""

    out: Path
    frameworks: Sequence[str]
    architectures: int = 8
    compiled: int = 2
    seed: int = 0
    quick: bool = False
    redo: bool = False
    report_only: str | None = None
    against: Path | None = None

    @property
    def on_cpu(self) -> bool:
        return jax.default_backend() == "cpu"

    @property
    def machine(self) -> str:
        """The processor, and the cores or accelerators. A report shows one machine's figures."""
        accelerators = f"{jax.local_device_count()} × {jax.devices()[0].device_kind}"
        devices = f"{len(processes.core_each())} core(s)" if self.on_cpu else accelerators
        return f"{hardware()}, {devices}" + (", in a quick run" if self.quick else "")

    @property
    def lanes(self) -> Lanes:
        """Small networks train fastest as one process a core, or as one that has the GPU."""
        return processes.core_each() if self.on_cpu else processes.all_cores()

    def job(self, function: Callable, **settings: Any) -> Job:
        """A measurement. It is this machine's: ratios across machines would mean nothing."""
        return Job(function, settings | {"machine": self.machine})

    def file(self, section: str, framework: str) -> Path:
        return self.out / f"{section}.{framework}.jsonl"

    def lacks(self, section: str, framework: str, job: Job) -> bool:
        """Whether this run has yet to take that measurement."""
        return self.redo or not results.load([job], self.file(section, framework))

    def store(self, section: str, framework: str, job: Job, result: dict, seconds: float) -> None:
        outcome = {"result": result, "seconds": seconds, "hardware": self.machine}
        results.append(self.file(section, framework), job, outcome)

    def stored(self, section: str) -> list[dict[str, Any]]:
        """A section's lines from one machine: this one, or for a report alone any other."""
        files = sorted(self.out.glob(f"{section}.*.jsonl"))
        lines = [line for file in files for line in results.stored(file, self.report_only)]
        machines = [line["hardware"] for line in lines]
        elsewhere = self.report_only and machines and self.machine not in machines
        machine = machines[-1] if elsewhere else self.machine
        return [line for line in lines if line["hardware"] == machine]

"""Whole commands from the start of a process to its end, in this checkout and in another."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from PIL import Image

import poolcnn
from benchmarks import results
from benchmarks.tables import Table, median_iqr

from .bench import OURS, Bench
from .report import times

SECTION = "commands"
LEGEND = (
    "Seconds for a whole process, imports included: median (interquartile range) [runs]. A cold "
    "run finds the compilation cache empty. The ratio is the other checkout's time over ours."
)
PAPER_FIT = (
    "import poolcnn; "
    "poolcnn.PoolCNNClassifier.paper(random_state=0, {}).fit(*poolcnn.datasets.shapes(200))"
)
QUICK_GRID = "levels=(2,), channels=(2,), depths=(1,), steps=20"
MODEL, IMAGE = "model.safetensors", "image.png"


@dataclass(frozen=True)
class Command:
    """Python's arguments, and whether each of the runs starts with an empty cache."""

    name: str
    arguments: Sequence[str]
    runs: int
    cold: bool = True


@dataclass(frozen=True)
class User:
    """Has a folder with a copy of a checkout's package, their files and their cache."""

    checkout: Path
    folder: Path

    def run(self, arguments: Sequence[str], cold: bool = False) -> float:
        cache = tempfile.mkdtemp(dir=self.folder) if cold else str(self.folder / "cache")
        environment = os.environ | {"PYTHONPATH": str(self.folder), "XDG_CACHE_HOME": cache}
        for name in ("JAX_COMPILATION_CACHE_DIR", "PYTHONDONTWRITEBYTECODE"):
            environment.pop(name, None)
        command, start = [sys.executable, *arguments], perf_counter()
        process = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True)
        if process.returncode:
            raise RuntimeError(f"{command} failed in {self.checkout}: {process.stderr.decode()}")
        return perf_counter() - start

    def settle_in(self) -> None:
        """Make a default model and an image, and use them once, so that Python has its bytecode."""
        shutil.copytree(self.checkout / "poolcnn", self.folder / "poolcnn")
        (image,), _ = poolcnn.datasets.shapes(1)
        Image.fromarray(np.round(255 * image).astype(np.uint8)).save(self.folder / IMAGE)
        # Prediction takes as long after a short training as after a full one.
        self.run(["-m", "poolcnn", "fit", "--steps", "20", "-o", MODEL])
        self.run(["-m", "poolcnn", "predict", MODEL, IMAGE])


def measure(bench: Bench) -> None:
    """Time the commands that are missing. Both checkouts use this interpreter and its packages."""
    other = results.fingerprint(bench.against) if bench.against else None
    jobs = [bench.job(time_command, command=each, other=other) for each in _commands(bench.quick)]
    missing = [job for job in jobs if bench.lacks(SECTION, OURS, job)]
    if OURS not in bench.frameworks or not missing:
        return
    with contextlib.ExitStack() as stack:
        users = [
            User(checkout, Path(stack.enter_context(tempfile.TemporaryDirectory())))
            for checkout in filter(None, (results.CHECKOUT, bench.against))
        ]
        for user in users:
            user.settle_in()
        for job in missing:
            command = job.settings["command"]
            seconds = time_command(command, users)
            bench.store(SECTION, OURS, job, {"seconds": seconds}, np.sum(seconds))
            print(f"{SECTION}: {command.name}: {np.sum(seconds):.1f} s", file=sys.stderr)


def time_command(command: Command, users: Sequence[User]) -> list[list[float]]:
    """The seconds of each checkout's runs. They take turns, since a machine's speed drifts."""
    turns = [
        [user.run(command.arguments, command.cold) for user in users] for _ in range(command.runs)
    ]
    return np.transpose(turns).tolist()


def table(lines: Sequence[dict[str, Any]]) -> Table:
    """A row for each command and other checkout. Of two lines for one row, the later counts."""
    rows = {}
    for line in lines:
        settings, (ours, *other) = line["job"]["settings"], line["result"]["seconds"]
        name, theirs = settings["command"]["Command"]["name"], other[0] if other else []
        ratio = times(np.median(theirs) / np.median(ours) if theirs else None)
        cells = median_iqr(ours, 2), median_iqr(theirs, 2)
        rows[name, settings["other"]] = [name, *cells, settings["other"] or "", ratio]
    header = ["Command", "This checkout", "The other", "Its code", "Ratio"]
    return Table(SECTION, header, list(rows.values()))


def _commands(quick: bool) -> list[Command]:
    predict, runs = ("-m", "poolcnn", "predict", MODEL, IMAGE), 1 if quick else 3
    paper = "-c", PAPER_FIT.format(QUICK_GRID if quick else "")
    return [
        Command("`poolcnn predict` on one image, cold", predict, runs),
        Command("`poolcnn predict` on one image, again", predict, runs, cold=False),
        Command("`PoolCNNClassifier.paper().fit` on 200 shapes, cold", paper, runs=1),
    ]

"""What one pinned process does with one network: warm it up, check it, and time it when asked."""

import itertools
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, Literal

import numpy as np

from benchmarks.processes import wait_for_the_others

from .frameworks import Runner, Variant
from .problem import Problem

TRAINING_BATCHES = 2
TRIAL_SHARE = 1 / 8  # of a window's length

Run = Callable[[int], Any]
"""Repeats the work so many times."""
Repetition = tuple[int, Callable[[Runner], Run]]
"""The steps or images in one repetition, and what makes a runner repeat it."""


@dataclass(frozen=True)
class Work:
    """What is timed, and for how long.

    Attributes:
        kind: Optimiser steps, or prediction.
        images: The batch's size, or the number of images that this process predicts.
        windows: The number of timings.
        seconds: The length of a timing, unless one repetition takes longer.
        batch_norm: Whether the steps normalise.
        on_device: Whether prediction starts from the framework's own arrays, in place of NumPy's.
        our_steps: The fewest steps of one call of `poolcnn.train`.
        our_set_up: Whether that call's set-up and final check are timed with its steps. Where
            only a few steps are affordable, a call of one step is subtracted instead.
    """

    kind: Literal["step", "prediction"]
    images: int
    windows: int
    seconds: float
    batch_norm: bool = False
    on_device: bool = False
    our_steps: int = 1
    our_set_up: bool = True


@dataclass(frozen=True)
class Task:
    problem: Problem
    variant: Variant
    work: Work


@dataclass(frozen=True)
class Window:
    """One timing: `run(count)`, each repetition of which is `units` steps or images."""

    run: Run
    count: int
    units: int
    seconds_for_one: float = 0
    """If known, the time of `run(1)`, which is left out together with its repetition."""

    def rate(self) -> float:
        seconds = seconds_of(self.run, self.count)
        if 0 < self.seconds_for_one < seconds:
            return (self.count - 1) * self.units / (seconds - self.seconds_for_one)
        return self.count * self.units / seconds


_prepared: dict[Variant, Window] = {}


def forget(_: object) -> None:
    """Drop the last case, whose compiled programs would make the next seem to compile at once."""
    _prepared.clear()
    if "jax" in sys.modules:
        sys.modules["jax"].clear_caches()


def prepare(task: Task) -> dict[str, float]:
    """Get a variant ready for `time_window`. Return a rough rate, and what its start cost."""
    build, work = task.variant.loader(), task.work
    units, ready = _training(task) if work.kind == "step" else _prediction(task)
    # Nothing may call the network before this, or that call would do the compiling unseen.
    start = perf_counter()
    run = ready(build(task.problem))
    run(1)
    first = perf_counter() - start
    seconds = again = seconds_of(run, 1)
    _check(task, run)

    our_training = work.kind == "step" and task.variant.framework == "poolcnn"
    count = work.our_steps if our_training else 1
    seconds = seconds_of(run, count) if count > 1 else seconds
    while seconds < TRIAL_SHARE * work.seconds:
        count *= 4
        seconds = seconds_of(run, count)
    if seconds < work.seconds:  # a short trial is easily disturbed
        seconds = min(seconds, seconds_of(run, count))
    for_one = min(again, seconds_of(run, 1)) if our_training and not work.our_set_up else 0
    filling = max(count, round(count * work.seconds / seconds))
    _prepared[task.variant] = Window(run, filling, units, for_one)
    return {"rate": count * units / seconds, "compile": max(first - again, 0), "memory": _memory()}


def time_window(variant: Variant) -> float:
    """One timing of a prepared variant, in steps or images a second."""
    wait_for_the_others()
    return _prepared[variant].rate()


def seconds_of(function: Callable, *arguments: Any) -> float:
    start = perf_counter()
    function(*arguments)
    return perf_counter() - start


def _training(task: Task) -> Repetition:
    work, count = task.work, TRAINING_BATCHES * task.work.images
    # Brightness tells the classes apart; on pure noise a narrow network could die.
    targets = np.arange(count, dtype=np.float32) % 2
    noise = np.random.default_rng(0).random((count, *task.problem.probe.shape[1:]), np.float32)
    images = (noise + targets[:, None, None, None]) / 2
    return task.variant.copies, lambda runner: runner.trainer(
        images, targets, work.images, work.batch_norm
    )


def _prediction(task: Task) -> Repetition:
    size = task.variant.chunk or task.work.images
    # Each chunk has memory of its own, so that no framework finds its images in the cache.
    parts = [task.problem.images(size) for _ in range(task.work.images // size)]

    def ready(runner: Runner) -> Run:
        chunks = itertools.cycle(
            list(map(runner.on_device, parts)) if task.work.on_device else parts
        )
        return lambda count: [runner.predict(next(chunks)) for _ in range(count)][-1]

    return size, ready


def _check(task: Task, run: Run) -> None:
    problem, variant = task.problem, task.variant
    if task.work.kind == "prediction":
        problem.check(run(1))
    # Prediction checks what torch.compile makes of a network; here it would cost a second compile.
    elif variant.framework != "torch-compile":
        untrained = variant.loader()(problem)
        problem.check(untrained.predict(problem.images(len(problem.probe) * variant.copies)))


def _memory() -> int:
    """This process's largest resident size so far, in bytes. `getrusage` counts its parent's."""
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes)

"""Measures a comparison, with one set of fresh processes for each framework.

A machine's speed drifts, so the frameworks take turns within each case, timing by timing.
"""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from benchmarks import processes

from . import timing
from .architectures import pose
from .bench import OURS, Bench
from .comparisons import Case, Comparison
from .frameworks import Variant

# A peer's variant that reaches less of the best trial than this cannot turn out the fastest.
CONTENDING_SHARE = 0.6
# Threads that have run out of work spin for a while, on the cores that the next timing needs.
SETTLING_SECONDS = 0.05


def measure(section: str, comparison: Comparison, bench: Bench) -> None:
    """Time each case of which anything is missing, in all of this run's frameworks."""
    with contextlib.ExitStack() as stack:
        workers = {
            framework: stack.enter_context(_workers(comparison.lanes))
            for framework in bench.frameworks
        }
        for row, case in enumerate(comparison.cases):
            jobs = {
                variant: bench.job(time_case, case=case, variant=variant)
                for variant in case.variants
                if variant.framework in bench.frameworks
                and (variant.framework != "torch-compile" or row < bench.compiled)
            }
            if any(bench.lacks(section, variant.framework, job) for variant, job in jobs.items()):
                start = time.perf_counter()
                pause = SETTLING_SECONDS if len(comparison.lanes[0]) > 1 else 0
                found = time_case(case, list(jobs), workers, pause)
                seconds = time.perf_counter() - start
                for variant, job in jobs.items():
                    bench.store(
                        section, variant.framework, job, found[variant], seconds / len(jobs)
                    )
                print(f"{section}: {case.name}, {case.group}: {seconds:.1f} s", file=sys.stderr)


def time_case(
    case: Case, variants: Sequence[Variant], workers: Mapping[str, Callable], pause: float
) -> dict[Variant, dict[str, Any]]:
    """Try every variant, and then time ours and the peers that could be the fastest.

    Every lane does the same work at the same time, so their rates add up.
    """
    problem, found = pose(case.model, case.in_channels), {}
    for framework in {variant.framework for variant in variants}:
        workers[framework](timing.forget, None)
    trials = {}
    for variant in variants:
        time.sleep(pause)
        lanes = workers[variant.framework](timing.prepare, timing.Task(problem, variant, case.work))
        trials[variant] = sum(lane["rate"] for lane in lanes)
        found[variant] = {cost: max(lane[cost] for lane in lanes) for cost in ("compile", "memory")}

    best = max((rate for variant, rate in trials.items() if variant.framework != OURS), default=0)
    rates: dict[Variant, list[float]] = {
        variant: []
        for variant, rate in trials.items()
        if variant.framework == OURS or rate >= CONTENDING_SHARE * best
    }
    for _ in range(case.work.windows):
        for variant, taken in rates.items():
            time.sleep(pause)
            taken.append(sum(workers[variant.framework](timing.time_window, variant)))
    return {each: found[each] | {"rates": rates.get(each, [trials[each]])} for each in variants}


@contextlib.contextmanager
def _workers(lanes: processes.Lanes) -> Iterator[Callable]:
    """Yield what calls a function with the same argument in every lane."""
    with processes.fresh(lanes) as side_by_side:
        yield lambda function, argument: side_by_side(function, [argument] * len(lanes))

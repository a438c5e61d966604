"""Runs jobs on local cores or a Dask cluster, and resumes where a killed run stopped."""

import contextlib
import datetime
import os
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import joblib
from joblib.externals.loky import process_executor

from benchmarks import results
from benchmarks.results import Job, Record
from benchmarks.tables import hardware

WORKER_GROWTH_BYTES = 4 * 10**9


def run(
    jobs: Sequence[Job],
    path: Path,
    *,
    n_jobs: int = 1,
    scheduler: str | None = None,
    reuse: Sequence[Path] = (),
    redo: bool = False,
) -> list[Record]:
    """Run the jobs that this code has not finished, in order, and append each outcome to a file.

    A job that fails is reported on stderr and in the file, and is tried again by the next call.

    Args:
        jobs: What to run.
        path: The results file.
        n_jobs: The number of worker processes; -1 for one a core, 1 for this process.
        scheduler: The address of a Dask scheduler, whose workers then replace the local ones.
        reuse: Other results files, which are only read.
        redo: Run the finished jobs too. Their new results count, and the old stay on file.

    Returns:
        The records of the jobs that succeeded, now or earlier, in the order of `jobs`.
    """
    done = {id(record.job) for record in results.load(jobs, *reuse, path) if not redo}
    pending = [job for job in jobs if id(job) not in done]
    status = f"{len(done)} of {len(jobs)} jobs are already done."
    print(status, *results.inventory(path), file=sys.stderr)
    start = time.monotonic()
    with _backend(n_jobs, scheduler):
        for count, (job, outcome) in enumerate(_outcomes(pending), start=1):
            results.append(path, job, outcome)
            left = (time.monotonic() - start) / count * (len(pending) - count)
            status = outcome.get("failure") or f"{outcome['seconds']:.1f} s"
            print(
                f"[{len(done) + count}/{len(jobs)}, {datetime.timedelta(seconds=round(left))} "
                f"left] {job}: {status}",
                file=sys.stderr,
            )
    return results.load(jobs, *reuse, path)


def prepare_jax() -> None:
    """Give JAX one core and the compilation cache. A job calls this before it uses JAX."""
    import jax

    from poolcnn import enable_compilation_cache

    # A second core does little inside one small step, and much as a second worker.
    os.environ.setdefault("PJRT_NPROC", "1")
    # The workers would fight over a GPU, which one small network cannot fill anyway.
    jax.config.update("jax_platforms", os.environ.get("JAX_PLATFORMS", "cpu"))
    enable_compilation_cache()


@contextlib.contextmanager
def _backend(n_jobs: int, scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        # Loky starts fresh interpreters; JAX would not survive a plain fork.
        with joblib.parallel_config("loky", n_jobs=n_jobs, inner_max_num_threads=1):
            yield
    else:
        from distributed import Client  # an extra

        with Client(scheduler), joblib.parallel_config("dask", n_jobs=-1):
            yield


def _outcomes(jobs: Sequence[Job]) -> Iterator[tuple[Job, dict[str, Any]]]:
    """Yield each job with its outcome as it finishes, even if workers die."""
    pending, alone = dict(enumerate(jobs)), False
    while pending:
        batch = list(pending.items())[: 1 if alone else None]
        parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1)
        attempts = (joblib.delayed(_attempt)(*item, results.CODE) for item in batch)
        try:
            for index, outcome in parallel(attempts):
                yield pending.pop(index), outcome
            alone = False
        except Exception:
            # A worker died, and joblib cannot say of which job. Trying the oldest job on its own
            # either finishes it or convicts it.
            if alone:
                yield pending.pop(batch[0][0]), _failure()
            alone = not alone


def _attempt(index: int, job: Job, code: str) -> tuple[int, dict[str, Any]]:
    # Loky takes 300 MB of growth for a leak and replaces the worker, and has no setting for it.
    # The compiled programs of one grid are larger, and every run would load them all again.
    process_executor._MAX_MEMORY_LEAK_SIZE = WORKER_GROWTH_BYTES
    if code != results.CODE:  # another clone on a cluster, or an edit since the run began
        return index, {"failure": f"FAILED: the worker has the code {results.CODE}, not {code}"}
    start = time.perf_counter()
    try:
        result = job.function(**job.settings)
    except Exception:
        return index, _failure()
    return index, {"result": result, "seconds": time.perf_counter() - start, "hardware": hardware()}


def _failure() -> dict[str, Any]:
    return {"failure": f"FAILED\n{traceback.format_exc()}"}

"""Independent work on several cores."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

import jax

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


def thread_count(most: int, n_jobs: int | None = None) -> int:
    """How many threads to use for at most `most` tasks; `n_jobs` counts as in scikit-learn."""
    if most <= 1:
        return 1
    from joblib import effective_n_jobs  # one image is predicted sooner than this is imported

    return min(most, effective_n_jobs(n_jobs or -1))


def in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None = None
) -> list[Result]:
    """Map over threads, by default one a core.

    JAX compiles and runs without the GIL, and threads share its compiled programs.
    """
    threads = thread_count(len(items), n_jobs)
    if threads == 1:
        return [function(item) for item in items]
    # In a `with` statement, JAX's settings hold for one thread only.
    x64, device = jax.enable_x64.value, jax.default_device.value
    abandoned = threading.Event()

    def call(item: Item) -> Result:
        _worker.abandoned = abandoned
        with jax.enable_x64(x64), jax.default_device(device):
            return function(item)

    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(call, items))
        finally:
            abandoned.set()


def one_ahead(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map in order, working out each result while the caller uses the one before."""
    with ThreadPoolExecutor(1) as pool:
        pending = []
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 1:
                yield pending.pop(0).result()
        yield from (future.result() for future in pending)


def stop_if_abandoned() -> None:
    """Long work calls this now and then, so that Ctrl-C does not have to wait for its end."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError

"""Reports how much of a training is done."""

from collections.abc import Callable
from threading import Lock

Progress = Callable[[float], object]


class StepCounter:
    """Adds up the steps of several threads, and tells `progress` their share of `total`."""

    def __init__(self, total: int, progress: Progress | None) -> None:
        self.total, self.progress, self.done, self.lock = total, progress, 0, Lock()

    def add(self, steps: int) -> None:
        """Count steps that have just been taken."""
        with self.lock:
            self.done += steps
            if self.progress:
                self.progress(min(self.done / self.total, 1.0))


def part_of(progress: Progress | None, first: float, last: float) -> Progress | None:
    """What is told about a part of the work, which takes the whole from `first` to `last`."""
    return progress and (lambda share: progress(first + share * (last - first)))

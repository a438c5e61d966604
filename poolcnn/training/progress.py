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

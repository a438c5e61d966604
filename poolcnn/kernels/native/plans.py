"""Plans: which numbers of which buffers a kernel visits. They are made and checked in NumPy.

A plan is a list of *pieces*. A piece has a start in each buffer, and nested loops that each have a
count and a stride in each buffer. A kernel can reach nothing else, so checking a plan against the
sizes of its buffers shows that the kernel stays within them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .machine import lanes_for

# A task is about this many vector operations, so that waking a thread costs little beside it.
# On four wide networks, tasks four times as large were up to a fifth slower, and smaller no faster.
TASK_WORK, FEWEST_TASKS, MOST_TASKS = 2**17, 4, 32


@dataclass(frozen=True)
class Plan:
    """Pieces, along the first axis of each array.

    Attributes:
        starts: (pieces, buffers)
        counts: (pieces, loops)
        strides: (pieces, loops, buffers)
        repeated: (pieces,) How many leading lanes of the vectors another piece covers too.
        widths: For each buffer, how many adjacent numbers are read or written at once.
    """

    starts: np.ndarray
    counts: np.ndarray
    strides: np.ndarray
    repeated: np.ndarray
    widths: tuple[int, ...]

    @classmethod
    def of(cls, starts: Any, loops: Sequence[tuple[Any, Any]]) -> "Plan":
        """From starts and (count, strides) pairs, each for all pieces or with an entry a piece."""
        starts = np.atleast_2d(starts)
        pieces, buffers = starts.shape
        counts = np.empty((pieces, len(loops)), np.int64)
        strides = np.empty((pieces, len(loops), buffers), np.int64)
        for index, loop in enumerate(loops):
            counts[:, index], strides[:, index] = loop
        return cls(starts.astype(np.int64), counts, strides, np.zeros(pieces, int), (1,) * buffers)

    def __getitem__(self, pieces: np.ndarray) -> "Plan":
        arrays = self.starts, self.counts, self.strides, self.repeated
        starts, counts, strides, repeated = (array[pieces] for array in arrays)
        return Plan(starts, counts, strides, repeated, self.widths)

    def vectorized(self, loop: int, lanes: int | None = None) -> "Plan":
        """Let a loop, whose count is the same in all pieces, go a vector at a time.

        Buffers with a stride of 1 there hold vectors, and the others one number for all lanes.
        If the vectors do not fill the loop, a last one is moved back to overlap its neighbour.
        """
        length, unit = int(self.counts[0, loop]), self.strides[0, loop]
        lanes = lanes or lanes_for(length)
        has_tail = length % lanes > 0
        plan = self[np.arange(len(self.starts)).repeat(1 + has_tail)]
        plan.counts[:, loop] = length // lanes
        if has_tail:
            plan.starts[1::2] += (length - lanes) * unit
            plan.counts[1::2, loop], plan.repeated[1::2] = 1, -length % lanes
        plan.strides[:, loop] *= lanes
        return replace(plan, widths=tuple(lanes if stride == 1 else 1 for stride in unit))

    def split(self, loop: int, longest: Any) -> "Plan":
        """Cut the pieces so that a loop counts to at most `longest`, for all pieces or each."""
        parts = np.maximum(-(-self.counts[:, loop] // np.maximum(longest, 1)), 1)
        source = np.arange(len(parts)).repeat(parts)
        part = np.arange(len(source)) - (parts.cumsum() - parts)[source]
        plan = self[source]
        begin, end = (plan.counts[:, loop] * edge // parts[source] for edge in (part, part + 1))
        plan.starts[:] += begin[:, None] * plan.strides[:, loop]
        plan.counts[:, loop] = end - begin
        return plan

    def blocked(self, loops: Sequence[int], most: Any) -> "Plan":
        """Cut the pieces so that these loops, outermost first, count to about `most` together."""
        plan = self
        for depth, loop in enumerate(loops):
            inside = np.maximum(plan.counts[:, list(loops[depth + 1 :])].prod(axis=1), 1)
            plan = plan.split(loop, most // inside)
        return plan

    def merged(self, outer: int, inner: int) -> "Plan":
        """Let the inner loop take over the outer one, in pieces where it runs on without a gap."""
        plan = self[np.arange(len(self.starts))]
        counts, strides = plan.counts, plan.strides
        runs_on = (strides[:, outer] == counts[:, inner, None] * strides[:, inner]).all(axis=1)
        counts[runs_on, inner] *= counts[runs_on, outer]
        counts[runs_on, outer] = 1
        return plan

    def reordered(self, loops: Sequence[int]) -> "Plan":
        """The same plan with its loops in this order."""
        return replace(self, counts=self.counts[:, loops], strides=self.strides[:, loops])

    def with_widths(self, *widths: int) -> "Plan":
        """The same plan for a kernel that takes this many adjacent numbers of each buffer."""
        return replace(self, widths=widths)

    def task_count(self, work: int | None = None) -> int:
        """Into how many tasks for threads the work should be cut, however many cores run it."""
        tasks = (work or int(self.counts.prod(axis=1).sum())) // TASK_WORK
        return min(tasks, MOST_TASKS) if tasks >= FEWEST_TASKS else 1

    def tasks(self, count: int) -> np.ndarray:
        """For each piece its task, so that tasks are runs of pieces with about equal work."""
        work = self.counts.prod(axis=1) + 1
        return (work.cumsum() - work) * count // work.sum()

    def check(self, sizes: Sequence[int]) -> None:
        """Raise unless every access lies within buffers of these sizes."""
        travel = np.maximum(self.counts - 1, 0)[:, :, None] * self.strides
        lowest = self.starts + np.minimum(travel, 0).sum(axis=1)
        highest = self.starts + np.maximum(travel, 0).sum(axis=1) + self.widths
        if (self.counts < 0).any() or (lowest < 0).any() or (highest > sizes).any():
            raise AssertionError(
                f"a plan reaches from {lowest.min(axis=0)} to {highest.max(axis=0)} in buffers of "
                f"sizes {list(sizes)}; this is a fault in poolcnn, and nothing has been run"
            )

"""Compares learners on held-out images, and finishes the fit with the best."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ....networks.network import Network
from ....threads import in_threads
from ....training.progress import Progress, StepCounter
from ...data.splits import Split, fold_splits
from ...model.link import Link
from ..calibration import best_offsets
from ..pilot import calibrated_on
from ..task import Fitted, Task
from .learners import Learner

FOLDS = 3
LARGE_NETWORKS = 3
# Offsets are fitted on at most this many training images, and candidates judged on as many others.
MOST_SCORED = 300
# Among attempts that make equally few errors, losses that are this close count as equal.
TIE = 0.1


class Result(NamedTuple):
    """A trained network, the link that centres it, and its centred decisions on held-out images."""

    network: Network
    link: Link
    decisions: np.ndarray


class Attempt(NamedTuple):
    """A learner's first network, and its calibrated log-loss and weight for each held-out image."""

    learner: Learner
    network: Network
    losses: np.ndarray
    weights: np.ndarray
    guessing: np.ndarray  # the losses of an answer that ignores the image
    error: float

    @property
    def loss(self) -> float:
        """The mean log-loss."""
        return float(self.weights @ self.losses)

    def beats(self, losses: np.ndarray) -> bool:
        """Whether this is two standard errors better than other losses on the same images."""
        gains = losses - self.losses
        mean = self.weights @ gains
        return bool(mean > 2 * np.linalg.norm(self.weights * (gains - mean)))

    def joined(self, other: "Attempt") -> "Attempt":
        """This attempt, judged on the held-out images of another as well."""
        share = len(self.losses) / (len(self.losses) + len(other.losses))
        return self._replace(
            losses=np.append(self.losses, other.losses),
            weights=np.append(share * self.weights, (1 - share) * other.weights),
            guessing=np.append(self.guessing, other.guessing),
            error=share * self.error + (1 - share) * other.error,
        )


@dataclass
class Search:
    """The comparisons of one fit.

    Attributes:
        splits: The learning and the held-out images of each fold.
        attempts: All that have been tried.
        done: The share of the work that is finished.
    """

    task: Task
    splits: list[Split]
    rng: np.random.Generator
    n_jobs: int | None
    progress: Progress | None
    attempts: list[Attempt] = field(default_factory=list)
    done: float = 0

    def attempt(
        self, learners: Sequence[Learner], splits: list[Split], until: float
    ) -> list[Attempt]:
        """Train each learner on each split. Afterwards the share `until` of the work is done."""
        splits = [(learning, self._some(held)) for learning, held in splits]
        results = iter(self._run([(each, split) for each in learners for split in splits], until))
        places = np.concatenate([held for _, held in splits])
        held, attempts = self.task[places], []
        weights, guessing = (
            held.weights / held.weights.sum(),
            -np.log(held.frequencies[held.labels]),
        )
        for learner in learners:
            own = [next(results) for _ in splits]
            _, found = calibrated_on(held, places, np.concatenate([each.decisions for each in own]))
            losses = -np.log(found.probabilities[np.arange(len(held)), held.labels].clip(1e-6))
            error = weights[found.probabilities.argmax(axis=1) != held.labels].sum()
            attempts.append(Attempt(learner, own[0].network, losses, weights, guessing, error))
        self.attempts += attempts
        return attempts

    def finish(self, learner: Learner, count: int, chosen: Attempt | None = None) -> Fitted:
        """Train `count` networks on all images, beside one for each fold that calibrates them.

        The folds are drawn anew, so that the luck that made an attempt win does not flatter it.
        """
        learner = learner.guided_by(chosen.network) if chosen else learner
        folds, everything = draw_folds(self.task, self.rng), np.arange(len(self.task))
        splits = [(everything, everything[:0])] * count + folds
        results = self._run([(learner, split) for split in splits], until=1)

        offsets = np.mean([result.link.offsets for result in results[:count]], axis=0)
        link, held_out = Link(1, tuple(offsets.tolist())), None
        if folds:
            places = np.concatenate([held for _, held in folds])
            decisions = np.concatenate([result.decisions for result in results[count:]])
            correction, held_out = calibrated_on(self.task[places], places, decisions)
            link = link.then(correction)
        fitted = learner.fitted(tuple(result.network for result in results[:count]), link)
        candidates = [_row(attempt, attempt is chosen) for attempt in self.attempts]
        return fitted._replace(candidates=candidates, held_out=held_out)

    def _run(self, jobs: list[tuple[Learner, Split]], until: float) -> list[Result]:
        first, self.done, progress = self.done, until, self.progress
        counter = StepCounter(
            sum(learner.recipe.steps for learner, _ in jobs),
            progress and (lambda share: progress(first + share * (until - first))),
        )
        rngs, seen = self.rng.spawn(len(jobs)), [self._some(split[0]) for _, split in jobs]

        def run(index: int) -> Result:
            learner, (learning, held) = jobs[index]
            net = learner.train(learning, rngs[index], counter.add)
            decisions = learner.decisions(net, np.concatenate([seen[index], held]))
            known, (own, new) = self.task[seen[index]], np.split(decisions, [len(seen[index])])
            link = best_offsets(own, known.labels, known.weights)
            return Result(net, link, link.decisions(new))

        return in_threads(run, range(len(jobs)), self.n_jobs)

    def _some(self, places: np.ndarray) -> np.ndarray:
        """At most MOST_SCORED of the images, from each class in turn."""
        labels = self.task.labels[places]
        order = np.argsort(labels, kind="stable")
        ranks = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
        return places[order[np.argsort(ranks, kind="stable")[:MOST_SCORED]]]


def draw_folds(task: Task, rng: np.random.Generator) -> list[Split]:
    """Splits that hold out each specimen once. There are none if no specimen can be spared."""
    return fold_splits(task.labels, task.specimens, FOLDS, int(rng.integers(2**32)))


def best(attempts: Sequence[Attempt]) -> Attempt:
    """The attempt with the least loss. A tie goes to one that locates a rare thing."""
    ranked = sorted(attempts, key=lambda attempt: attempt.loss)
    first = ranked[0]
    tied = (each for each in ranked if each.error <= first.error and each.loss < first.loss + TIE)
    return next((each for each in tied if each.learner.seeks_the_rare), first)


def _row(attempt: Attempt, chosen: bool) -> dict[str, Any]:
    learner = attempt.learner
    outcome = {"holdout_error": float(attempt.error), "holdout_loss": attempt.loss}
    return (
        learner.row()
        | {"moves": learner.moves, "held_out": len(attempt.losses)}
        | outcome
        | {"chosen": chosen}
    )

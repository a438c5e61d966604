"""Successive halving: spend the steps on the runs that are doing well."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import optax

from ..networks.network import Network
from ..threads import in_threads
from .progress import Progress, StepCounter
from .recipe import Recipe
from .run import Run
from .sample import Sample
from .trainable import Trainable

# Each round takes this share of the steps, and then keeps this share of the runs.
ROUNDS = ((0.1, 1 / 4), (0.2, 1 / 3))
RECENT_STEPS = 50


class Standing(NamedTuple):
    """Where a run ended: its place among the entries, its last state, and its score there."""

    entry: int
    run: Run
    score: Any


def recent_loss(run: Run) -> float:
    """The mean training loss of the last steps; infinite if the run has diverged."""
    return float(np.nan_to_num(run.losses[-RECENT_STEPS:].mean(), nan=np.inf, posinf=np.inf))


def plan(runs: int, steps: int, finalists: int) -> list[tuple[int, int]]:
    """For each round, how many runs take part and how many steps each takes."""
    rounds, left = [], steps
    for share, kept in ROUNDS:
        if runs > finalists and (taken := int(share * steps)):
            rounds.append((runs, taken))
            runs, left = max(finalists, round(runs * kept)), left - taken
    return [*rounds, (runs, left)]


def race(
    runs: Sequence[Run],
    score: Callable[[Run], Any] = recent_loss,
    finalists: int = 1,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Standing]:
    """Train the runs, and after each round drop those with the highest scores.

    Each round is a whole schedule, so runs are compared when they have settled.

    Returns:
        Every run's standing: first the finalists from the best on, then those that were dropped.
    """
    rounds = plan(len(runs), runs[0].recipe.steps, finalists)
    counter = StepCounter(sum(count * steps for count, steps in rounds), progress)

    def play(standing: Standing, steps: int) -> Standing:
        run = standing.run.advanced(steps, counter.add)
        return Standing(standing.entry, run, score(run))

    standings = [Standing(entry, run, None) for entry, run in enumerate(runs)]
    for count, steps in rounds:
        played = in_threads(partial(play, steps=steps), standings[:count], n_jobs)
        standings[:count] = sorted(played, key=lambda standing: standing.score)
    return standings


def best_of_restarts(
    net: Trainable,
    sample: Sample,
    recipe: Recipe,
    rng: np.random.Generator,
    optimizer: optax.GradientTransformation | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Run:
    """Race `net` against fresh draws of its architecture, by training loss."""
    starts = [net]
    if recipe.restarts > 1:
        if not isinstance(net, Network):
            raise ValueError("only a Network can be drawn again for restarts; use train_many")
        starts += [net.redrawn(rng) for _ in range(recipe.restarts - 1)]
    runs = [Run.begin(each, sample, recipe, rng, optimizer) for each in starts]
    return race(runs, n_jobs=n_jobs, progress=progress)[0].run

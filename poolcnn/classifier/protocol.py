"""The paper's protocol (Section 5): choose an architecture by splitting the sample, and refit."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..networks.families import Family
from ..networks.network import Network
from ..training.failures import TrainingError, check_alive
from ..training.progress import Progress
from ..training.racing import Standing, best_of_restarts, race
from ..training.recipe import Recipe
from ..training.run import Run
from ..training.sample import Sample
from .link import Link, predicted
from .selection import Candidate, Selection
from .task import Fitted, Task

PAPER_RECIPE = Recipe(loss="squared", steps=1500, batch_size=16, learning_rate=0.1)

FINALISTS = 2
# A race among fewer candidates than this is filled with further starts of each.
FEWEST_RACERS = 6
# A race's winner goes on from its weights, for this share of the steps and of the rate.
REFIT_SHARE = 0.5
MOST_FRESH_REFITS = 10


def select_and_refit(
    task: Task,
    family: Family,
    selection: Selection,
    recipe: Recipe,
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: Progress,
) -> Fitted:
    """Train the candidates on four fifths, choose on the rest, and train the choice on all."""
    size, height, width, channels = task.images.shape
    candidates = selection.candidates(family, (height, width), size, channels, task.output_count)
    learning, held = task.split_indices(rng, stratify=False)
    if not len(held):
        raise ValueError("no image can be held out to choose on; a class needs two specimens")
    sample = task.sample()

    starts = max(recipe.restarts, FEWEST_RACERS // len(candidates) if selection.race else 1)
    entries = [each for each in candidates for _ in range(starts)]
    nets = [each.model.random_network(int(rng.integers(2**32)), channels) for each in entries]
    runs = [Run.begin(net, sample[learning], recipe, rng) for net in nets]
    score = partial(_score, held=sample[held], labels=task.labels[held])
    finalists = FINALISTS if selection.race else len(runs)
    standings = race(runs, score, finalists, n_jobs, lambda done: progress(0.9 * done))

    # Among the runs that finished, the fewest errors win, and then the lowest loss.
    standings.sort(key=lambda each: (-each.run.steps_done, each.score.error, each.score.loss))
    winner, best = standings[0], {entries[each.entry]: each for each in reversed(standings)}
    table = [_row(each, best[each], winner, channels) for each in candidates]
    link = Link.calibrated(recipe.loss, winner.score.outputs, task.labels[held])
    network = _refit(winner.run, sample, selection.race, rng, n_jobs)
    progress(1.0)
    return Fitted((network,), link, table)


@dataclass(frozen=True, order=True)
class Score:
    """How a run does on the held-out images. A race compares the loss alone."""

    loss: float
    error: float = field(compare=False)
    outputs: np.ndarray = field(compare=False)


def _score(run: Run, held: Sample, labels: np.ndarray) -> Score:
    outputs = held.map(run.network)
    with np.errstate(all="ignore"):  # a run that has diverged overflows
        loss = float(np.mean(np.asarray(run.recipe.loss_function(outputs, held.targets))))
    if not np.isfinite(loss):
        return Score(np.inf, 1.0, outputs)
    decisions = Link.for_loss(run.recipe.loss, outputs[0].size).decisions(outputs)
    return Score(loss, float(np.mean(predicted(decisions) != labels)), outputs)


def _row(candidate: Candidate, best: Standing, winner: Standing, channels: int) -> dict[str, Any]:
    """A candidate's line in `candidates_`."""
    return {
        "level": candidate.level,
        "pools": candidate.pools,
        "channels": candidate.channels,
        "depth": candidate.depth,
        "weights": candidate.model.weight_count(channels),
        "steps": best.run.steps_done,
        "holdout_error": best.score.error,
        "holdout_loss": best.score.loss,
        "chosen": best is winner,
    }


def _refit(
    run: Run, sample: Sample, warm: bool, rng: np.random.Generator, n_jobs: int | None
) -> Network:
    recipe = run.recipe

    def afresh(net: Network) -> Run:
        return best_of_restarts(net.redrawn(rng), sample, recipe, rng, n_jobs=n_jobs)

    if warm:
        steps = max(int(REFIT_SHARE * recipe.steps), 1)
        run = replace(run, sample=sample).advanced(steps, pace=REFIT_SHARE)
    else:
        run = afresh(run.network)
    # Unscaled starts of narrow networks often die, and a dead one is no minimiser.
    for _ in range(MOST_FRESH_REFITS):
        try:
            check_alive(run)
            break
        except TrainingError:
            run = afresh(run.network)
    else:
        check_alive(run)
    return run.network

"""The paper's protocol (Section 5): choose an architecture by splitting the sample, and refit."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ...networks.families import Family
from ...networks.network import Network
from ...training.failures import TrainingError, check_alive
from ...training.progress import Progress
from ...training.racing import Standing, best_of_restarts, race
from ...training.recipe import Recipe
from ...training.run import Run
from ...training.sample import Sample
from ..data.splits import holdout_split
from ..limits import check_training
from ..model.link import Link, predicted
from ..model.member import Member
from ..views.frame import Frame
from .calibration import calibration
from .examples import Examples
from .selection import Candidate, Selection
from .validation import Outcome

# On the shapes and SVHN a rate of 0.1 without decay was no better, and on planted parts far worse.
PAPER_RECIPE = Recipe(
    loss="squared", steps=1500, batch_size=16, learning_rate=0.02, weight_decay=0.5
)

FINALISTS = 2
# A race among fewer candidates than this is filled with further starts of each.
FEWEST_RACERS = 6
# A race's winner goes on from its weights, for this share of the steps and of the rate.
REFIT_SHARE = 0.5
MOST_FRESH_REFITS = 10


def select_and_refit(
    examples: Examples,
    family: Family,
    selection: Selection,
    recipe: Recipe,
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: Progress | None,
) -> Outcome:
    """Train the candidates on four fifths, choose on the rest, and train the choice on all."""
    sample, outputs = examples.sample(np.arange(len(examples))), examples.output_count
    shape = size, height, width, channels = len(sample), *sample.image_shape
    candidates = selection.candidates(family, (height, width), size, channels, outputs)
    for candidate in candidates:
        check_training(candidate.model, shape, 1, recipe.batch_size)
    learning, held = holdout_split(examples.labels, examples.specimens, int(rng.integers(2**32)))
    if not len(held):
        raise ValueError("no image can be held out to choose on; a class needs two specimens")
    recipe = selection.recipe_for(recipe, (height, width), size)
    report = progress or (lambda _: None)

    starts = max(recipe.restarts, FEWEST_RACERS // len(candidates) if selection.race else 1)
    entries = [each for each in candidates for _ in range(starts)]
    nets = [each.model.random_network(int(rng.integers(2**32)), channels) for each in entries]
    taught = examples.sample(learning)
    runs = [Run.begin(net, taught, recipe, rng) for net in nets]
    score = partial(_score, examples=examples, held=held)
    finalists = FINALISTS if selection.race else len(runs)
    standings = race(runs, score, finalists, n_jobs, lambda done: report(0.9 * done))

    # Among the runs that finished, the fewest errors win, and then the lowest loss.
    standings.sort(key=lambda each: (-each.run.steps_done, each.score.error, each.score.loss))
    winner, best = standings[0], {entries[each.entry]: each for each in reversed(standings)}
    table = [_row(each, best[each], winner, channels) for each in candidates]
    # The paper's threshold stays at ½, so only the factor is fitted.
    link = Link.for_loss(recipe.loss, outputs)
    decisions = link.decisions(winner.score.outputs)
    counts = examples.counts_among(held)
    link = link.then(*calibration([decisions], examples.labels[held], counts, offsets=0))
    network = _refit(winner.run, sample, selection.race, rng, n_jobs)
    report(1.0)
    return Outcome((Member(Frame(), (network,), link),), table)


@dataclass(frozen=True, order=True)
class Score:
    """How a run does on the held-out images. A race compares the loss alone."""

    loss: float
    error: float = field(compare=False)
    outputs: np.ndarray = field(compare=False)


def _score(run: Run, examples: Examples, held: np.ndarray) -> Score:
    sample, weights = examples.sample(held), examples.weights_among(held)
    outputs = sample.map(run.network)
    with np.errstate(all="ignore"):  # a run that has diverged overflows
        losses = np.asarray(run.recipe.loss_function(outputs, sample.targets))
        loss = float(np.average(losses, weights=weights))
    if not np.isfinite(loss):
        return Score(np.inf, 1.0, outputs)
    decisions = Link.for_loss(run.recipe.loss, examples.output_count).decisions(outputs)
    error = np.average(predicted(decisions) != examples.labels[held], weights=weights)
    return Score(loss, float(error), outputs)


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
    # A narrow network can end with the same output for every image; then another start is drawn.
    for _ in range(MOST_FRESH_REFITS):
        try:
            check_alive(run)
            break
        except TrainingError:
            run = afresh(run.network)
    else:
        check_alive(run)
    return run.network

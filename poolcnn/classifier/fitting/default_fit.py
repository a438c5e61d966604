"""The default fit: networks that learn from all images, beside a pilot that leaves some out.

The pilot's held-out images calibrate the probabilities, and judge mirrors and shifts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from ...checks import Shape
from ...networks.module import PoolCNN
from ...threads import in_threads
from ...training.failures import check_alive
from ...training.progress import Progress, StepCounter
from ...training.racing import best_of_restarts
from ...training.recipe import Recipe
from ...training.run import Run
from ..model.limits import affordable_batch
from .invariances import mirroring_is_harmless, shifts_hide_the_answer
from .pilot import Pilot, centred_link
from .task import Fitted, Task

STEPS_AT_500_IMAGES = 750
FEWEST_STEPS, MOST_STEPS = 300, 4000
# Images this small are filled by their subject, which a larger shift would cut.
SMALL_SIDE = 16
# Mirroring is decided after this share of the steps.
TRIAL_SHARE = 0.25


def default_recipe(architecture: PoolCNN, shape: tuple[int, ...]) -> Recipe:
    """One recipe for all images (N, H, W, C); its length, batches and shifts follow their size."""
    count, height, width, _ = shape
    return Recipe(
        loss="logistic",
        steps=default_steps(count),
        batch_size=min(Recipe.batch_size, affordable_batch(architecture, shape)),
        learning_rate=0.01,
        weight_decay=0.5,
        shift=default_shift((height, width)),
    )


def default_steps(count: int) -> int:
    """The length of a training on this many images."""
    return min(max(round(STEPS_AT_500_IMAGES * (count / 500) ** 0.5), FEWEST_STEPS), MOST_STEPS)


def default_shift(image_shape: Shape) -> int:
    """How far images of this size are shifted."""
    side = min(image_shape)
    return round(side / 8) if side > SMALL_SIDE else side // SMALL_SIDE


def fit_networks(
    task: Task,
    architecture: PoolCNN,
    recipe: Recipe,
    count: int,
    rng: np.random.Generator,
    *,
    adapt: bool,
    n_jobs: int | None,
    progress: Progress | None,
) -> Fitted:
    """Train `count` networks and a pilot. With `adapt`, the data decide on mirrors and shifts."""
    learning, held = task.split(rng, stratify=True)
    counter = StepCounter((2 if held else 1) * count * recipe.steps, progress)
    trainer, tasks = Trainer(architecture, rng, n_jobs, counter), [task] * count
    if not held:
        runs, pilot = trainer.trained(tasks, recipe), None
    elif adapt and int(TRIAL_SHARE * recipe.steps):
        runs, pilot = _adapted(trainer, tasks, learning, held, recipe)
    else:
        runs, pilot = _as_given(trainer, tasks, learning, held, recipe)

    for run in runs:
        check_alive(run)
    networks = tuple(run.network for run in runs)
    link = centred_link(networks, recipe.loss, task)
    used = runs[0].recipe
    moves = tuple(compress(("shifts", "mirrors", "flips"), (used.shift, used.mirror, used.flip)))
    if not pilot:
        return Fitted(networks, link, [], moves)
    correction, held_out = pilot.calibrated(task.places_of(held))
    return Fitted(networks, link.then(correction), [], moves, held_out)


@dataclass(frozen=True)
class Trainer:
    """Trains several networks of one architecture at once, and counts their steps."""

    architecture: PoolCNN
    rng: np.random.Generator
    n_jobs: int | None
    counter: StepCounter

    def trained(self, tasks: Sequence[Task], recipe: Recipe) -> list[Run]:
        """A new network for each task, after the recipe's steps."""
        jobs = list(zip(tasks, self.rng.spawn(len(tasks)), strict=True))
        return in_threads(partial(self._train, recipe=recipe), jobs, self.n_jobs)

    def continued(self, runs: Sequence[Run], steps: int) -> list[Run]:
        """The runs after a further schedule of this many steps."""
        advance = partial(Run.advanced, steps=steps, on_steps=self.counter.add)
        return in_threads(advance, runs, self.n_jobs)

    def _train(self, job: tuple[Task, np.random.Generator], recipe: Recipe) -> Run:
        task, rng = job
        net = self.architecture.random_network(int(rng.integers(2**32)), task.sample.image_shape[2])
        if recipe.restarts == 1:
            return Run.begin(net, task.sample, recipe, rng).advanced(recipe.steps, self.counter.add)
        run = best_of_restarts(net, task.sample, recipe, rng, n_jobs=1)
        self.counter.add(recipe.steps)
        return run


def _as_given(
    trainer: Trainer, tasks: list[Task], learning: Task, held: Task, recipe: Recipe
) -> tuple[list[Run], Pilot]:
    runs = trainer.trained(tasks + [learning] * len(tasks), recipe)
    return runs[: len(tasks)], Pilot(runs[len(tasks) :], learning, held)


def _adapted(
    trainer: Trainer, tasks: list[Task], learning: Task, held: Task, recipe: Recipe
) -> tuple[list[Run], Pilot]:
    """Train with mirrors if the pilot finds them harmless, and without shifts if they harm."""
    trial = replace(recipe, steps=int(TRIAL_SHARE * recipe.steps))
    runs, pilot = _as_given(trainer, tasks, learning, held, trial)

    mirror, remaining = mirroring_is_harmless(pilot), recipe.steps - trial.steps
    runs = trainer.continued(_mirroring(runs, mirror) + pilot.runs, remaining)
    runs, pilot = runs[: len(tasks)], replace(pilot, runs=runs[len(tasks) :])

    if recipe.shift and shifts_hide_the_answer(pilot):
        return _as_given(trainer, tasks, learning, held, replace(recipe, shift=0))
    # The finished pilot may tell left from right where the early one could not.
    if mirror and not mirroring_is_harmless(pilot):
        runs = trainer.continued(_mirroring(runs, False), remaining)
    return runs, pilot


def _mirroring(runs: list[Run], mirror: bool) -> list[Run]:
    return [replace(run, recipe=replace(run.recipe, mirror=mirror)) for run in runs]

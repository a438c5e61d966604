"""The default fit: networks that learn from all images, beside a pilot that leaves some out.

The pilot's held-out images calibrate the probabilities, and judge mirrors and shifts.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from ..networks.module import PoolCNN
from ..threads import in_threads
from ..training.failures import check_alive
from ..training.progress import Progress
from ..training.racing import best_of_restarts
from ..training.recipe import Recipe
from ..training.run import Run
from .invariances import mirroring_is_harmless, shifts_hide_the_answer
from .link import Link
from .task import Fitted, Task

STEPS_AT_500_IMAGES = 750
FEWEST_STEPS, MOST_STEPS = 300, 4000
# Images this small are filled by their subject, which a larger shift would cut.
SMALL_SIDE = 16
# Mirroring is decided after this share of the steps.
TRIAL_SHARE = 0.25


def default_recipe(task: Task) -> Recipe:
    """One recipe for all data; only its length and its shifts follow their size."""
    side = min(task.images.shape[1:3])
    steps = round(STEPS_AT_500_IMAGES * (len(task.labels) / 500) ** 0.5)
    return Recipe(
        loss="logistic",
        steps=min(max(steps, FEWEST_STEPS), MOST_STEPS),
        learning_rate=0.01,
        weight_decay=0.5,
        shift=round(side / 8) if side > SMALL_SIDE else side // SMALL_SIDE,
    )


def fit_networks(
    task: Task,
    model: PoolCNN,
    recipe: Recipe,
    count: int,
    rng: np.random.Generator,
    *,
    adapt: bool,
    n_jobs: int | None,
    progress: Progress,
) -> Fitted:
    """Train `count` networks and a pilot. With `adapt`, the data decide on mirrors and shifts."""
    learning, held = task.split(rng, stratify=True)
    samples = [task.sample()] * count
    if len(held.labels):
        samples.append(learning.sample())
    trial_steps = int(TRIAL_SHARE * recipe.steps) if adapt and len(held.labels) else 0
    first = replace(recipe, steps=trial_steps or recipe.steps)
    rngs, done = rng.spawn(len(samples)), np.zeros(len(samples))

    def report(index: int, steps: float) -> None:
        done[index] = steps
        progress(min(done.mean() / recipe.steps, 1.0))

    def start(index: int) -> Run:
        net = model.random_network(int(rngs[index].integers(2**32)), task.images.shape[3])
        return best_of_restarts(
            net,
            samples[index],
            first,
            rngs[index],
            n_jobs=1,
            progress=lambda share: report(index, share * first.steps),
        )

    def go_on(index: int, mirror: bool) -> None:
        run = replace(runs[index], recipe=replace(recipe, mirror=mirror and index < count))
        runs[index] = run.advanced(
            recipe.steps - trial_steps, lambda steps: report(index, done[index] + steps)
        )

    runs = in_threads(start, range(len(samples)), n_jobs)
    if trial_steps:
        mirror = mirroring_is_harmless(runs[-1], held)
        in_threads(partial(go_on, mirror=mirror), range(len(runs)), n_jobs)
        if recipe.shift and shifts_hide_the_answer(runs[-1], learning, held):
            unshifted = replace(recipe, shift=0)
            return fit_networks(
                task, model, unshifted, count, rng, adapt=False, n_jobs=n_jobs, progress=progress
            )
        if mirror and not mirroring_is_harmless(runs[-1], held):  # the pilot has learned more since
            in_threads(partial(go_on, mirror=False), range(count), n_jobs)

    for run in runs[:count]:
        check_alive(run)
    link = Link.for_loss(recipe.loss, task.output_count)
    if len(held.labels):
        outputs = np.asarray(runs[-1].network(held.images))
        link = Link.calibrated(recipe.loss, outputs, held.labels)
    return Fitted(tuple(run.network for run in runs[:count]), link, [])

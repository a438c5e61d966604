"""The default fit for large images: one window or many, at which scale, and for which class."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from ...inputs.preprocessing import Loaded
from ...inputs.scaling import Scaling
from ...networks.forward import receptive_field
from ...networks.module import PoolCNN
from ...training.recipe import Recipe
from ...windows.scanning import Grid
from ...windows.shelf import Shelf
from ..architecture import choose_architecture
from ..default_fit import default_recipe
from ..limits import MAX_IMAGE_PIXELS, check_scanning, refusing_the_fit
from ..model import map_images
from ..task import Fitted, Task
from .learners import InFrame, Learner, OnPixels, backgrounds
from .scales import factor_for, shorter_sides, windows_on
from .search import Attempt, Search, best

# Images are tried at the areas of squares with these sides, but never above their own size.
SIDES = (112, 224, 448)
WINDOW_CHANNELS, MEAN_CHANNELS = (8, 16, 32, 32), (16, 32, 48)
WINDOW_RECIPE = Recipe(steps=2000, batch_size=16, learning_rate=0.003, weight_decay=0.5, shift=4)
ROUNDS = 60
# Standardising makes a defect's contrast depend on the rest of its image, and found fewer defects
# than varied exposures did. But those drown images whose deviation is a tiny share of their mean.
FAINT = 0.005
# Candidates are compared after this share of the steps, and by default after at most so many.
TRIAL_SHARE, MOST_TRIAL_STEPS = 0.5, 500
# On fewer held-out images than this, luck often picked the winner, so the closest few go on.
ENOUGH_HELD_OUT, FINALISTS = 120, 3


def fit_from_scratch(
    search: Search, images: Loaded, scale: float | None, steps: int | None, count: int
) -> Fitted:
    """Compare the ways to read these images, and train `count` networks in the best one."""
    with ExitStack() as shelves:
        learners = [
            learner
            for factor in ([scale] if scale else _factors(images))[::-1]
            for learner in _on_windows(
                search.task, images, factor, count, shelves.enter_context(Shelf())
            )
        ]
        if not scale:
            learners += _in_frame(search.task)
        learners = [
            replace(each.with_steps(steps or each.recipe.steps), moves=each.move_sets()[0])
            for each in learners
        ]
        if not search.splits:  # nothing can be held out to choose on
            return search.finish(learners[0], count)
        full = {type(each): each.recipe.steps for each in learners}
        most = steps or MOST_TRIAL_STEPS
        trials = [
            each.with_steps(min(math.ceil(TRIAL_SHARE * each.recipe.steps), most))
            for each in learners
        ]
        chosen = _with_best_moves(search, _best_reading(search, trials))
        return search.finish(chosen.learner.with_steps(full[type(chosen.learner)]), count, chosen)


def _best_reading(search: Search, learners: list[Learner]) -> Attempt:
    """The best learner on the first fold, or on all folds if the first cannot tell."""
    first, *others = search.splits
    attempts = search.attempt(learners, [first], until=0.35)
    if not best(attempts).beats(attempts[0].guessing):  # moves may have hidden the answer
        unmoved = [replace(learner, moves=learner.move_sets()[-1]) for learner in learners]
        again = search.attempt(unmoved, [first], until=0.5)
        attempts = again if best(again).beats(best(attempts).losses) else attempts
    winner, ranked = best(attempts), sorted(attempts, key=lambda attempt: attempt.loss)
    close = [attempt for attempt in ranked if not winner.beats(attempt.losses)][:FINALISTS]
    if len(close) == 1 or not winner.error or not others or len(first[1]) >= ENOUGH_HELD_OUT:
        return winner
    more = search.attempt([each.learner for each in close], others, until=search.done + 0.1)
    return best([earlier.joined(later) for earlier, later in zip(close, more, strict=True)])


def _with_best_moves(search: Search, winner: Attempt) -> Attempt:
    """Try the winner with each set of moves, and keep the likeliest unless another beats it."""
    learner = winner.learner.guided_by(winner.network)
    variants = [replace(learner, moves=moves) for moves in learner.move_sets()]
    usual, *others = search.attempt(variants, search.splits[:1], until=search.done + 0.15)
    # Fewer moves are learned sooner, so a lower loss alone is no reason to give up what they guard.
    better = [each for each in others if each.error < usual.error and each.beats(usual.losses)]
    return best(better) if better else usual


def _factors(images: Loaded) -> list[float]:
    """A factor for each of SIDES. Two that are nearly the same count as one."""
    factors = [min(factor_for(images, side), 1.0) for side in SIDES]
    return [own for own, finer in zip(factors, [*factors[1:], 2], strict=True) if own < 0.8 * finer]


def _on_windows(
    task: Task, images: Loaded, factor: float, count: int, shelf: Shelf
) -> Iterator[Learner]:
    architecture, grid = _stack(WINDOW_CHANNELS, task.output_count)
    standardize = images.preprocessing.standardize and _are_faint(images)
    scaling = Scaling(factor, grid, 1, MAX_IMAGE_PIXELS, standardize, shorter_sides(images))
    with refusing_the_fit():
        net = architecture.random_network(0, images.preprocessing.channels)
        check_scanning([net] * count, scaling, None)
    sources = images.sources

    def store(index: int) -> None:
        shelf[index] = images.preprocessing.scaled(sources[index], scaling)

    map_images(store, range(len(sources)))
    windows = windows_on(shelf, grid)
    for background in backgrounds(task):
        yield OnPixels(
            task=task,
            recipe=WINDOW_RECIPE,
            architecture=architecture,
            scaling=scaling,
            windows=windows,
            background=background,
            rounds=ROUNDS,
        )


def _are_faint(images: Loaded) -> bool:
    means, deviations = images.brightness()
    return bool(np.median(deviations - FAINT * np.abs(means)) < 0)


def _in_frame(task: Task) -> Iterator[Learner]:
    """One window that sees the whole image, and the mean over small ones."""
    height, width, _ = shape = task.sample.image_shape
    one = choose_architecture(
        "max-pool", None, None, None, None, (height, width), task.output_count
    )
    recipe = default_recipe(one, (len(task), *shape))
    yield InFrame(task=task, recipe=recipe, architecture=one)
    small, grid = _stack(MEAN_CHANNELS, task.output_count)
    if min(bounds := grid.counts(shape)) > 1:
        mean = small.clone(bounds=bounds, image_shape=(height, width), reduction="mean")
        yield InFrame(task=task, recipe=recipe, architecture=mean)


def _stack(channels: tuple[int, ...], outputs: int | None) -> tuple[PoolCNN, Grid]:
    """Blocks of one 3×3 convolution with 2×2 max-pooling between them, and their windows."""
    filters, pools = (3,) * len(channels), (2,) * (len(channels) - 1)
    architecture = PoolCNN("max-pool", channels, filters, 1, pools, (1, 1), outputs=outputs)
    return architecture, Grid(*receptive_field(architecture.random_network(0).layers))

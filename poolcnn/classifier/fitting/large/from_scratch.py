"""The default fit for large images: one window or many, at which scale, and for which class."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace

from ...inputs.preprocessing import Loaded
from ..architecture import choose_architecture
from ..default_fit import default_recipe
from ..store import Shelf
from ..task import Fitted, Task
from .learners import InFrame, Learner
from .pixels import OnDetail, OnPixels, stack
from .scales import factor_for
from .search import Attempt, Search, best

# Images are tried at the areas of squares with these sides, but never above their own size.
SIDES, DETAIL_SIDE = (112, 224, 448), 224
MEAN_CHANNELS = (16, 32, 48)
# Candidates are compared after this share of the steps, and by default after at most so many.
TRIAL_SHARE, MOST_TRIAL_STEPS = 0.5, 500
FINALISTS = 3


def fit_from_scratch(
    search: Search, images: Loaded, scale: float | None, steps: int | None, count: int
) -> Fitted:
    """Compare the ways to read these images, and train `count` networks in the best one."""
    with ExitStack() as shelves:
        task, learners = search.task, list[Learner]()
        for factor in [scale] if scale else _factors(images)[::-1]:
            shelf = shelves.enter_context(Shelf())
            learners += OnPixels.candidates(task, images, factor, count, shelf)
        with suppress(ValueError):  # its wide filter may be beyond the limits that those have met
            factor, shelf = scale or _factor(images, DETAIL_SIDE), shelves.enter_context(Shelf())
            learners += OnDetail.candidates(task, images, factor, count, shelf)
        if not scale:
            learners += _in_frame(task)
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
    winner, close = best(attempts), dict[str, Attempt]()
    for attempt in [winner, *sorted(attempts, key=lambda attempt: attempt.loss)]:
        if len(close) < FINALISTS and not winner.beats(attempt.losses):
            # Another scale of a reading is seldom worth the time that it takes to tell them apart.
            close.setdefault(str(attempt.learner.row() | {"scale": None}), attempt)
    if len(close) == 1 or not winner.error or not others:
        return winner
    finalists = close.values()
    more = search.attempt([each.learner for each in finalists], others, until=search.done + 0.1)
    return best([earlier.joined(later) for earlier, later in zip(finalists, more, strict=True)])


def _with_best_moves(search: Search, winner: Attempt) -> Attempt:
    """Try the winner with each set of moves, and keep the likeliest unless another beats it."""
    learner = winner.learner.guided_by(winner.network)
    variants = [replace(learner, moves=moves) for moves in learner.move_sets()]
    chosen, *others = search.attempt(variants, search.splits[:1], until=search.done + 0.15)
    # Fewer moves are learned sooner, so a lower loss alone is no reason to give up what they guard.
    for other in others:
        if other.error < chosen.error and other.beats(chosen.losses):
            chosen = other
    return chosen


def _factor(images: Loaded, side: int) -> float:
    return min(factor_for(images, side), 1.0)


def _factors(images: Loaded) -> list[float]:
    """A factor for each of SIDES. Two that are nearly the same count as one."""
    factors = [_factor(images, side) for side in SIDES]
    return [own for own, finer in zip(factors, [*factors[1:], 2], strict=True) if own < 0.8 * finer]


def _in_frame(task: Task) -> Iterator[Learner]:
    """One window that sees the whole image, and the mean over small ones."""
    height, width, _ = shape = task.sample.image_shape
    one = choose_architecture(
        "max-pool", None, None, None, None, (height, width), task.output_count
    )
    recipe = default_recipe(one, (len(task), *shape))
    yield InFrame(task=task, recipe=recipe, architecture=one)
    small, grid = stack(MEAN_CHANNELS, task.output_count)
    if min(bounds := grid.counts(shape)) > 1:
        mean = small.clone(bounds=bounds, image_shape=(height, width), reduction="mean")
        yield InFrame(task=task, recipe=recipe, architecture=mean)

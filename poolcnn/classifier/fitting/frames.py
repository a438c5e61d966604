"""Candidates that see the whole image in its frame, and the plan for small images."""

from dataclasses import replace

import numpy as np

from ...checks import Shape
from ...networks.module import PoolCNN
from ...networks.network import Network
from ...training.failures import check_alive
from ...training.racing import best_of_restarts
from ...training.recipe import Recipe
from ...training.run import Run
from ..limits import affordable_batch
from ..model.link import Link
from ..views.frame import Frame
from .candidates import CLEARLY_BETTER, Candidate, OnSteps, Plan, Setting
from .examples import Examples

# Images this small are filled by their subject, which a larger shift would cut.
SMALL_SIDE = 16


def small_plan(examples: Examples, architecture: PoolCNN, recipe: Recipe, adapt: bool) -> Plan:
    """One candidate. Standardising, mirroring and shifting help, unless they hide the answer.

    Without `adapt`, the recipe's augmentations are kept in any case.
    """
    plain = Setting(without=("mirror",) * adapt)
    safe = plain._replace(standardize=False)
    settings = [plain, *[Setting(margin=1)] * adapt, safe]
    if adapt and recipe.shift:
        settings.append(safe._replace(without=("mirror", "shift"), margin=CLEARLY_BETTER))

    def candidates(setting: Setting) -> list[Candidate]:
        return [in_frame(examples, architecture, setting.applied_to(recipe), setting.standardize)]

    is_row = min(examples.images.preprocessing.image_shape) == 1  # of any features, and no picture
    return Plan([safe] if is_row else settings, safe, candidates, np.arange(len(examples)))


def in_frame(
    examples: Examples, architecture: PoolCNN, recipe: Recipe, standardize: bool
) -> Candidate:
    """Networks of this architecture on the frame."""
    everything = examples.sample(np.arange(len(examples)), standardize)

    def train(
        learning: np.ndarray, recipe: Recipe, rng: np.random.Generator, on_steps: OnSteps
    ) -> Network:
        sample = replace(everything[learning], weights=examples.weights_among(learning))
        net = architecture.random_network(int(rng.integers(2**32)), sample.image_shape[2])
        if recipe.restarts == 1:
            run = Run.begin(net, sample, recipe, rng).advanced(recipe.steps, on_steps)
        else:
            run = best_of_restarts(net, sample, recipe, rng, n_jobs=1)
            on_steps(recipe.steps)
        check_alive(run)
        return run.network

    link = Link.for_loss(recipe.loss, examples.output_count)
    return Candidate(
        Frame(standardize), recipe, train, lambda net, held: everything[held].map(net), link
    )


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
        mirror=True,
    )


def default_steps(count: int) -> int:
    """The length of a training on this many images: 750 steps for 500."""
    return min(max(round(750 * (count / 500) ** 0.5), 300), 4000)


def default_shift(image_shape: Shape) -> int:
    """How far images of this size are shifted."""
    side = min(image_shape)
    return round(side / 8) if side > SMALL_SIDE else side // SMALL_SIDE

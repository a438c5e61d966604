"""What a fit can train: candidates, the settings that they share, and a plan that lists both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...networks.network import Network
from ...training.recipe import Recipe
from ..model.link import Link
from ..views.view import View
from .examples import Examples

# A setting replaces a likelier one if its held-out loss is below this share of the other's. Short
# runs favour fewer augmentations, so only clear evidence gives up one that is nearly always right.
BETTER, CLEARLY_BETTER = 0.9, 0.6

OnSteps = Callable[[int], object]


class Setting(NamedTuple):
    """What the candidates of one fit have in common, and only the data can tell.

    Attributes:
        background: The class that a maximum does not look for. None means that it looks for all.
        without: The augmentations that are not used.
        standardize: Whether a small image is brought to mean 0 and variance 1.
        margin: How it has to beat a likelier setting.
    """

    background: int | None = None
    without: tuple[str, ...] = ()
    standardize: bool = True
    margin: float = BETTER

    def applied_to(self, recipe: Recipe) -> Recipe:
        """The recipe without the augmentations that this setting rules out."""
        return replace(recipe, **{name: getattr(Recipe, name) for name in self.without})


@dataclass(frozen=True, eq=False)
class Candidate:
    """A member that is yet to be trained. It has no state, and names images by their indices.

    Attributes:
        view: How its networks read an image.
        recipe: How they are trained.
        train: Gives a new network for some images and a recipe.
        outputs: Gives that network's outputs for some images.
        link: What turns those into uncalibrated decisions.
        background: The class that it does not look for.
        finished: Gives the network that computes the same outputs from the view.
    """

    view: View
    recipe: Recipe
    train: Callable[[np.ndarray, Recipe, np.random.Generator, OnSteps], Network]
    outputs: Callable[[Network, np.ndarray], np.ndarray]
    link: Link
    background: int | None = None
    finished: Callable[[Network], Network] = lambda net: net

    def weighted(self, weight: float) -> "Candidate":
        """The candidate with this much weight beside others, until held-out images say more."""
        return replace(self, link=self.link.then(Link(weight, (0.0,) * len(self.link.offsets))))

    @property
    def augmentations(self) -> tuple[str, ...]:
        """The names of those that its recipe has."""
        names = "shift", "mirror", "flip", "exposure"
        return tuple(f"{n}s" for n in names if getattr(self.recipe, n) != getattr(Recipe, n))


class Plan(NamedTuple):
    """A fit's candidates.

    Attributes:
        settings: From the likeliest on. Short screening runs choose one.
        untested: The setting to take if no image can be held out.
        candidates: Gives those for a setting.
        scored: The indices of the images that all of them can score.
        screened: How many candidates, from the first, are screened in turn until one learns
            anything.
        guards: Candidates that learn from the normal class alone, whatever the setting.
    """

    settings: Sequence[Setting]
    untested: Setting
    candidates: Callable[[Setting], list[Candidate]]
    scored: np.ndarray
    screened: int = 1
    guards: Sequence[Candidate] = ()


def what_to_look_for(examples: Examples, normal: int | None) -> list[Setting]:
    """A maximum asks whether a thing is anywhere, so it matters which class is its absence."""
    commonest = int(np.bincount(examples.labels).argmax())
    if normal is None:
        first, second = (None, commonest) if examples.output_count else (commonest, 1 - commonest)
        return [Setting(first), Setting(second, margin=1)]
    # The other way round is right where a defect is something that is missing.
    return [Setting(normal), Setting(None if examples.output_count else 1 - normal)]

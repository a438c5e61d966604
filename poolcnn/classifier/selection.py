"""The grid of architectures from which the paper's protocol chooses."""

from dataclasses import dataclass, replace
from itertools import product
from math import prod, sqrt
from typing import Literal, NamedTuple

import numpy as np

from ..checks import Shape, whole, wholes
from ..networks.families import Family, admissible_pools
from ..networks.module import PoolCNN
from ..training.recipe import Recipe

# The decay grows up to this many times, which is as far as it was measured: to 255 pixels.
MOST_DECAY_GROWTH = 8


class Candidate(NamedTuple):
    """A point of the grid, and its architecture."""

    level: int
    pools: tuple[int, ...]
    channels: int
    depth: int
    model: PoolCNN


@dataclass(frozen=True)
class Selection:
    """A grid of architectures. Every level is tried with all the pools that condition (6) allows.

    Attributes:
        levels: The values of l.
        channels: The values of k.
        depths: The values of z.
        max_weights: The most weights that a candidate may have: "n" for as many as there are
            images, a number, or None for no limit.
        race: Whether to drop the worse candidates early, and to spend the steps that this saves
            on more starts. Otherwise each start of each candidate gets all the steps.
        decay_side: The recipe's weight decay is for images up to this side, and grows in
            proportion to the side beyond it. None takes the decay as it is.
    """

    levels: tuple[int, ...] = (3, 4)
    channels: tuple[int, ...] = (2, 4, 8)
    depths: tuple[int, ...] = (1, 2, 3)
    max_weights: Literal["n"] | int | None = "n"
    race: bool = True
    decay_side: int | None = 31

    def __post_init__(self) -> None:
        for name in ("levels", "channels", "depths"):
            values = getattr(self, name)
            wholes(name, values, max(np.size(values), 1))
        if self.decay_side is not None:
            whole("decay_side", self.decay_side)

    def recipe_for(self, recipe: Recipe, image_shape: Shape) -> Recipe:
        """The recipe with the weight decay for images of this size.

        The more positions the global maximum can choose from, the more easily a network fits its
        labels to the noise. With a fixed decay, planted parts were often missed from 127 pixels up.
        """
        growth = sqrt(prod(image_shape)) / self.decay_side if self.decay_side else 1
        decay = recipe.weight_decay * min(max(growth, 1), MOST_DECAY_GROWTH)
        return replace(recipe, weight_decay=decay)

    def candidates(
        self,
        family: Family,
        image_shape: Shape,
        sample_size: int,
        in_channels: int = 1,
        outputs: int | None = None,
    ) -> list[Candidate]:
        """The distinct networks of the grid that fit the images and the cap."""
        # Levels too high for the images are left out; if all are, the lowest says so.
        levels = [n for n in self.levels if 2**n <= min(image_shape)] or sorted(self.levels)[:1]
        distinct: dict[PoolCNN, Candidate] = {}
        for level, channels, depth in product(levels, self.channels, self.depths):
            for pools in admissible_pools(level):
                model = PoolCNN.for_level(
                    family,
                    level,
                    pools,
                    channels=channels,
                    depth=depth,
                    image_shape=image_shape,
                    outputs=outputs,
                )
                distinct.setdefault(model, Candidate(level, pools, channels, depth, model))
        if self.max_weights is None:
            return list(distinct.values())
        cap = sample_size if self.max_weights == "n" else whole("max_weights", self.max_weights)
        counts = {model: model.weight_count(in_channels) for model in distinct}
        if min(counts.values()) > cap:
            raise ValueError(
                f"no network of the grid has at most {cap} weights (max_weights="
                f"{self.max_weights!r}); use more images or max_weights={min(counts.values())}"
            )
        return [each for model, each in distinct.items() if counts[model] <= cap]

"""The grid of architectures from which the paper's protocol chooses."""

from dataclasses import dataclass, replace
from itertools import product
from math import prod, sqrt
from typing import Literal, NamedTuple

import numpy as np

from ...checks import Shape, whole, wholes
from ...networks.families import Family, admissible_pools
from ...networks.module import PoolCNN
from ...training.recipe import Recipe

# The decay grows up to this many times, which is as far as it was measured: to 255 pixels.
MOST_DECAY_GROWTH = 8
# Beyond this many images it falls like 1/n. The full decay underfitted SVHN and CIFAR-10.
FULL_DECAY_IMAGES = 200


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
        decay_side: The recipe's weight decay is for up to 200 images of up to this side, and
            `recipe_for` adapts it to others. None takes the decay as it is.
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

    def recipe_for(self, recipe: Recipe, image_shape: Shape, sample_size: int = 1) -> Recipe:
        """The recipe with the weight decay for this many images of this size.

        The decay has two parts. One stands in for missing data, and so falls as the sample grows.
        The other grows with the side, since the more positions the global maximum can choose from,
        the more easily a network fits its labels to the noise.
        """
        if self.decay_side is None:
            return recipe
        for_few = min(FULL_DECAY_IMAGES / sample_size, 1)
        for_large = min(max(sqrt(prod(image_shape)) / self.decay_side, 1), MOST_DECAY_GROWTH) - 1
        return replace(recipe, weight_decay=recipe.weight_decay * (for_few + for_large))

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

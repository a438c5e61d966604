"""The ways to learn from large images that are compared on held-out images."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ....networks.module import PoolCNN
from ....networks.network import Network
from ....training.recipe import Recipe
from ....training.run import Run
from ...model.link import Link
from ...views.scaling import Scaling
from ..bags import Lesson, Scanner, Windows, train_on_windows
from ..task import Fitted, Task

GUIDED_ROUNDS = 32  # with the winners known from the start, fewer scans do

Moves = tuple[str, ...]
OnSteps = Callable[[int], object]


@dataclass(frozen=True, eq=False, kw_only=True)
class Learner(ABC):
    """A way to get a network from some of a task's images, which are named by their places.

    Attributes:
        task: All the images.
        recipe: How to train. `moves` decide on its shifts, mirrors and flips.
        moves: Those of "shifts", "mirrors", "flips", "turns" and "exposures" that vary the images.
    """

    task: Task
    recipe: Recipe
    moves: Moves = ()

    @abstractmethod
    def train(self, places: np.ndarray, rng: np.random.Generator, on_steps: OnSteps) -> Network:
        """A new network that has learned from these images."""

    @abstractmethod
    def decisions(self, net: Network, places: np.ndarray) -> np.ndarray:
        """Its uncalibrated decisions: (N,) for the second of two classes, or (N, classes)."""

    @abstractmethod
    def row(self) -> dict[str, Any]:
        """What sets this learner apart, for the table of candidates."""

    def fitted(self, networks: tuple[Network, ...], link: Link) -> Fitted:
        """What a model needs, given the link that calibrates the mean of `decisions`."""
        return Fitted(networks, link, [], moves=self.moves)

    @property
    def seeks_the_rare(self) -> bool:
        """Whether at least half of the images are told by the absence of what it looks for."""
        return False

    def move_sets(self) -> list[Moves]:
        """The sets of moves that are worth a try: the likeliest first, and the safest last."""
        return []

    def guided_by(self, net: Network) -> Self:
        """This learner, with whatever help it can take from a network that it has trained."""
        return self

    def with_steps(self, steps: int) -> Self:
        """This learner with a schedule of another length."""
        return replace(self, recipe=replace(self.recipe, steps=steps))

    def _moving_recipe(self) -> Recipe:
        shift = self.recipe.shift if "shifts" in self.moves else 0
        mirror, flip = "mirrors" in self.moves, "flips" in self.moves
        return replace(self.recipe, shift=shift, mirror=mirror, flip=flip)


@dataclass(frozen=True, eq=False, kw_only=True)
class InFrame(Learner):
    """A network on the whole image in its small common frame."""

    architecture: PoolCNN

    def train(self, places: np.ndarray, rng: np.random.Generator, on_steps: OnSteps) -> Network:
        sample, recipe = self.task[places].sample, self._moving_recipe()
        net = self.architecture.random_network(int(rng.integers(2**32)), sample.image_shape[2])
        return Run.begin(net, sample, recipe, rng).advanced(recipe.steps, on_steps).network

    def decisions(self, net: Network, places: np.ndarray) -> np.ndarray:
        return self.task.sample[places].map(net)

    def row(self) -> dict[str, Any]:
        return {"windows": "one" if self.architecture.bounds == (1, 1) else "mean"}

    def move_sets(self) -> list[Moves]:
        return [("shifts", "mirrors"), ("shifts", "mirrors", "flips"), ("shifts",), ()]


@dataclass(frozen=True, eq=False, kw_only=True)
class OnWindows(Learner):
    """A network that scores every window of an image, and answers with the best score.

    Attributes:
        architecture: The network for one window.
        scaling: How the images were prepared.
        windows: Their windows.
        background: The class that is not looked for, but is the absence of the others.
        rounds: How often a training scans images for their winners.
        guide: What shows a new network where to look.
    """

    architecture: PoolCNN
    scaling: Scaling
    windows: Windows
    background: int | None
    rounds: int
    guide: Scanner | None = None

    def train(self, places: np.ndarray, rng: np.random.Generator, on_steps: OnSteps) -> Network:
        labels, count = self.task.labels, self.task.output_count
        targets = np.eye(count)[labels] if count else labels != self.background
        lesson = Lesson(
            places,
            self.task[places].weights,
            targets.astype(np.float32),
            self.background if count else None,
            self._moving_recipe(),
            "turns" in self.moves,
            "exposures" in self.moves,
            self.rounds,
        )
        net = self.start(int(rng.integers(2**32)))
        net = train_on_windows(net, self.windows, lesson, rng, self.guide, on_steps)
        if lesson.background is None:
            return net
        is_sought = np.arange(count or 0) != self.background
        return replace(net, output_weights=net.output_weights * is_sought)

    def start(self, seed: int) -> Network:
        """The random network that a training begins with."""
        return self.architecture.random_network(seed, self.windows.images.shapes[0][2])

    def decisions(self, net: Network, places: np.ndarray) -> np.ndarray:
        return self._sign * self.windows.outputs(net, places)

    def row(self) -> dict[str, Any]:
        return {"windows": "max", "scale": self.scaling.factor, "background": self.background}

    def fitted(self, networks: tuple[Network, ...], link: Link) -> Fitted:
        # With one size of image, bounds make `net(prepare(X))` the maximum over these windows.
        counts = {self.windows.grid.counts(shape) for shape in self.windows.images.shapes.values()}
        bounds = counts.pop() if len(counts) == 1 else None
        fitted = super().fitted(
            tuple(replace(net, bounds=bounds) for net in networks),
            replace(link, scale=self._sign * link.scale),
        )
        return fitted._replace(scaling=self.scaling, background=self.background)

    @property
    def seeks_the_rare(self) -> bool:
        return bool(np.mean(self.task.labels == self.background) >= 0.5)

    def guided_by(self, net: Network) -> Self:
        return replace(
            self, guide=self.windows.scanner(net), rounds=min(self.rounds, GUIDED_ROUNDS)
        )

    @property
    def _sign(self) -> int:
        """-1 if the one output speaks for the first of two classes."""
        return -1 if self.task.output_count is None and self.background == 1 else 1


def backgrounds(task: Task) -> list[int | None]:
    """The classes that may be the absence of the others. None means that all are looked for."""
    commonest = int(np.bincount(task.labels).argmax())
    return [commonest, None] if task.output_count else [commonest, 1 - commonest]

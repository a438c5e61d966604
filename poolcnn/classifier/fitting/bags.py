"""Trains a network for large images on the few windows that can win.

Only the winning window of an image has a part in its output, and it stays among the best few for
many steps. So each image keeps a small *bag* of windows, and the steps read the bags alone. Between
steps, the network scans a few whole images and puts their present winners into their bags.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from math import log
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ...checks import Shape
from ...networks.network import Network
from ...threads import stop_if_abandoned
from ...training.batches import Batches
from ...training.losses import Loss, logistic
from ...training.recipe import Recipe
from ...training.run import FOLDING_BATCHES
from ...training.state import finish, start, step
from ..views.scanning import Grid, scan
from .store import Shelf

# A bag holds the latest winners, earlier ones, and windows from anywhere. Without the last two
# kinds, the network forgot what it had ruled out, and some fits ended no better than guessing.
LATEST, EARLIER, RANDOM = 2, 4, 2
BAG = LATEST + EARLIER + RANDOM
SCANNED_EACH_ROUND = 32
# The share of the rounds in which a guide, if there is one, picks the windows.
GUIDED_SHARE = 0.25
# Exposures vary by a factor of up to this. Without that, a fifth more light could undo a fit.
MOST_EXPOSURE = 1.6

Scanner = Callable[[np.ndarray], np.ndarray]  # from an image to the scores of its windows


@dataclass(frozen=True)
class Windows:
    """The windows of prepared images.

    Attributes:
        images: The images (H, W, C), by number.
        grid: Where the windows lie.
        tile: The rows and columns of windows that are scanned at once.
    """

    images: Shelf
    grid: Grid
    tile: Shape

    def scanner(self, net: Network) -> Scanner:
        """The function from an image to this network's scores for its windows."""
        return partial(scan, jax.device_put(net), grid=self.grid, tile=self.tile)

    def outputs(self, net: Network, numbers: np.ndarray) -> np.ndarray:
        """The network's best scores for these images: (N,) or (N, classes)."""
        scanner = self.scanner(net)
        best = [scanner(self.images[number]).max(axis=(0, 1)) for number in numbers.tolist()]
        return np.reshape(best, (len(numbers), *net.output_weights.shape[1:]))


class Lesson(NamedTuple):
    """What a network is to learn, and how.

    Attributes:
        numbers: The images to learn from.
        weights: How often each is drawn.
        targets: For every image by its number, what its best scores should say.
        background: With several outputs, a class that is the absence of the others.
        recipe: Its shifts, mirrors and flips apply to each window.
        turn: Whether windows are also turned by a right angle.
        expose: Whether they are also made brighter or darker.
        rounds: How often images are scanned.
    """

    numbers: np.ndarray
    weights: np.ndarray
    targets: np.ndarray
    background: int | None
    recipe: Recipe
    turn: bool
    expose: bool
    rounds: int


def train_on_windows(
    net: Network,
    windows: Windows,
    lesson: Lesson,
    rng: np.random.Generator,
    guide: Scanner | None,
    on_steps: Callable[[int], object],
) -> Network:
    """Train a random network whose bounds are (1, 1), so that one window is one image to it.

    A `guide` shows where to look at first. It lends no weights, and so none of what it learned.
    """
    recipe, bags = lesson.recipe, _Bags(windows, lesson, rng)
    stream = Batches(lesson.numbers, lesson.weights, Recipe(batch_size=1), rng.integers(2**63))
    rounds = np.array_split(np.arange(recipe.steps), min(lesson.rounds, recipe.steps))

    def some_images() -> np.ndarray:
        return np.unique(stream.draw(SCANNED_EACH_ROUND).indices)

    bags.refill(some_images(), guide)
    state = start(net, bags.batch()[0], recipe=recipe, loss=_bag_loss(lesson.background))
    for number, steps in enumerate(rounds):
        if guide and number < GUIDED_SHARE * len(rounds):
            bags.refill(some_images(), guide)
        else:
            bags.refill(some_images(), windows.scanner(finish(state, [bags.batch()[0]])))
        for _ in steps:
            state, loss = step(state, *bags.batch())
        loss.block_until_ready()
        stop_if_abandoned()
        on_steps(len(steps))
    return finish(state, (bags.batch()[0] for _ in range(FOLDING_BATCHES)))


@cache  # the same function each time, so that the compiled step is found again
def _bag_loss(background: int | None) -> Loss:
    def loss(outputs: Array, targets: Array) -> Array:
        # A soft maximum, so that a window which has nearly won learns too.
        best = jax.nn.logsumexp(outputs.reshape(-1, BAG, *outputs.shape[1:]), axis=1) - log(BAG)
        if background is not None:
            best = jnp.where(np.arange(best.shape[1])[None] == background, 0, best)
        return logistic(best, targets[::BAG])

    return loss


class _Bags:
    """For each image that has been scanned, its windows with room to shift them."""

    def __init__(self, windows: Windows, lesson: Lesson, rng: np.random.Generator) -> None:
        self.windows, self.lesson, self.rng = windows, lesson, rng
        self.bags: dict[int, np.ndarray] = {}
        self.chances = np.zeros(len(lesson.numbers))

    def refill(self, numbers: np.ndarray, scanner: Scanner | None) -> None:
        """Put the winners of these images into their bags. Without a scanner, any will do."""
        grid, lesson = self.windows.grid, self.lesson
        for number in numbers.tolist():
            image = self.windows.images[number]
            scores = scanner(image) if scanner else self.rng.random((*grid.counts(image.shape), 1))
            if lesson.background is not None and scores.shape[2] > 1:
                scores = np.delete(scores, lesson.background, axis=2)
            anywhere = self.rng.integers(scores[..., 0].size, size=RANDOM)
            places = np.append(_peaks(scores, LATEST + EARLIER), anywhere)
            bag = self._cut(image, *np.divmod(places, scores.shape[1]))
            if number in self.bags:
                bag[LATEST:-RANDOM] = self.bags[number][:EARLIER]
            self.bags[number] = bag
        # Each class keeps its share of the draws, however few of its images have a bag yet.
        weights = lesson.weights * np.isin(lesson.numbers, list(self.bags))
        classes = np.unique(lesson.targets[lesson.numbers], axis=0, return_inverse=True)[1]
        shares = np.bincount(classes, weights) / np.bincount(classes, lesson.weights)
        self.chances = weights / np.where(shares > 0, shares, 1)[classes]

    def batch(self) -> tuple[np.ndarray, np.ndarray]:
        """The windows of some bags, one after another, and the target of each window's image."""
        recipe, side, rng = self.lesson.recipe, self.windows.grid.side, self.rng
        size = recipe.batch_size
        numbers = rng.choice(self.lesson.numbers, size, p=self.chances / self.chances.sum())
        corners = rng.integers(2 * recipe.shift + 1, size=(size, 2)).tolist()
        moves = (rng.random((size, 3)) < 0.5) & [recipe.flip, recipe.mirror, self.lesson.turn]
        moved = []
        for number, (top, left), (flip, mirror, turn) in zip(numbers, corners, moves, strict=True):
            bag = self.bags[number][:, top : top + side, left : left + side]
            bag = bag[:, :: -1 if flip else 1, :: -1 if mirror else 1]
            moved.append(bag.swapaxes(1, 2) if turn else bag)
        windows = np.concatenate(moved)
        if self.lesson.expose:
            exposures = MOST_EXPOSURE ** rng.uniform(-1, 1, size).astype(np.float32)
            windows *= exposures.repeat(BAG)[:, None, None, None]
        return windows, self.lesson.targets[numbers].repeat(BAG, axis=0)

    def _cut(self, image: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        (side, stride), shift = self.windows.grid, self.lesson.recipe.shift
        steps = np.arange(-shift, side + shift)
        rows = (stride * rows[:, None] + steps).clip(0, image.shape[0] - 1)
        columns = (stride * columns[:, None] + steps).clip(0, image.shape[1] - 1)
        return image[rows[:, :, None], columns[:, None]].astype(np.float32)


def _peaks(scores: np.ndarray, count: int) -> np.ndarray:
    """The flat places of the best windows, of which no two lie in one block of 2×2.

    With several outputs, each is measured from its own best, so that every winner comes first.
    """
    best = (scores - scores.max(axis=(0, 1))).max(axis=2)
    order = np.argsort(-best, axis=None, kind="stable")[: 4 * count]
    rows, columns = np.divmod(order, best.shape[1])
    _, first = np.unique(rows // 2 * best.shape[1] + columns // 2, return_index=True)
    return np.resize(order[np.sort(first)], count)

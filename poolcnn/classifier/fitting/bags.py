"""Trains a network for large images on the few windows that can win.

Only the winning window of an image has a part in its output, and it stays among the best few for
many steps. So each image keeps a small *bag* of windows, and the steps read the bags alone. Between
steps, the network scans a few whole images and puts their present winners into their bags. This is
multiple-instance learning, with hard negatives.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from math import log, prod

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ...checks import Shape
from ...networks.network import Network
from ...training.batches import Batches
from ...training.losses import Loss, logistic
from ...training.recipe import Recipe
from ...training.run import Run
from ...training.sample import Sample, Stored
from ...training.state import finish
from ..views.scanning import Grid, scan
from .candidates import OnSteps
from .examples import Examples
from .made_up import with_defects
from .store import ArrayStore

# A bag holds a pair of each: the latest winners, the ones before, hinted windows and random ones.
# With winners alone the network forgot what it had ruled out, and smaller bags made more errors.
BAG = 8


@dataclass(frozen=True, eq=False)
class Windows:
    """The windows that lie on `grid` in each of the stored images (H, W, C).

    Attributes:
        steps_between_scans: The steps that a training takes before it scans again.
        hint: Scores an image's windows by how much they stand out.
        dropout: The share of the values that are zeroed whenever windows go into a bag.
    """

    images: ArrayStore
    grid: Grid
    steps_between_scans: int
    hint: Callable[[np.ndarray, Grid], np.ndarray]
    dropout: float = 0
    _hinted: dict[int, np.ndarray] = field(default_factory=dict)

    @cached_property
    def tile(self) -> Shape | None:
        """The rows and columns of windows that are scanned at once, if all images have one size."""
        shapes = set(self.images.shapes.values())
        return self.grid.tile_for(shapes) if len(shapes) == 1 else None

    def hinted(self, index: int, image: np.ndarray) -> np.ndarray:
        """The flat indices of the four windows that stand out most in one of the images."""
        if index not in self._hinted:
            self._hinted[index] = _peaks(self.hint(image, self.grid), 4)
        return self._hinted[index]

    def scores(self, net: Network, image: np.ndarray) -> np.ndarray:
        """The network's scores for the windows of one of the images."""
        return scan([net], image, self.grid, self.tile)[0]

    def outputs(self, net: Network, indices: np.ndarray) -> np.ndarray:
        """The network's best scores for these images: (N,) or (N, classes)."""
        net = jax.device_put(net)
        best = [self.scores(net, self.images[index]).max(axis=(0, 1)) for index in indices.tolist()]
        return np.reshape(best, (len(indices), *net.output_weights.shape[1:]))


def train_on_bags(net: Network, bags: "Bags", recipe: Recipe, on_steps: OnSteps) -> Run:
    """Train a random network whose bounds are (1, 1), so that one window is one image to it.

    Each round scans two batches' worth of images, and then takes some steps.
    """
    size, rng = bags.windows.steps_between_scans, bags.rng
    drawing = Recipe(batch_size=2 * recipe.batch_size)
    stream = Batches(bags.indices, bags.weights_among(bags.indices), drawing, rng.integers(2**63))
    recipe = replace(recipe, loss=bags.loss)
    run = Run.begin(net, bags.refilled(stream.draw(1).indices[0], None), recipe, rng)
    for first in range(0, recipe.steps, size):
        scanner = jax.device_put(finish(run.state, run.batches(1)))
        run = replace(run, sample=bags.refilled(stream.draw(1).indices[0], scanner))
        run = run.continued(min(size, recipe.steps - first), on_steps)
    return run


@cache  # the same function each time, so that the compiled step is found again
def bag_loss(background: int | None) -> Loss:
    def loss(outputs: Array, targets: Array) -> Array:
        # A soft maximum, so that a window which has nearly won learns too.
        best = jax.nn.logsumexp(outputs.reshape(-1, BAG, *outputs.shape[1:]), axis=1) - log(BAG)
        if background is not None and best.ndim == 2:
            best = jnp.where(np.arange(best.shape[1])[None] == background, 0, best)
        return logistic(best, targets[::BAG])

    return loss


class Bags:
    """For each image that has been scanned, its windows with a margin to shift them by.

    With `made_up`, the images are all normal. Each then has a second bag, of windows with made-up
    defects. So every window's label is known, and counts in the loss.
    """

    def __init__(
        self,
        windows: Windows,
        examples: Examples,
        indices: np.ndarray,
        background: int | None,
        margin: int,
        rng: np.random.Generator,
        made_up: bool = False,
    ) -> None:
        self.windows, self.background, self.rng, self.made_up = windows, background, rng, made_up
        # All stored images get a row, so that every fold's steps are one compiled program.
        self.rows = np.array(sorted(windows.images.shapes))
        self.indices, self.weights_among = (
            np.intersect1d(indices, self.rows),
            examples.weights_among,
        )
        self.winners: dict[int, np.ndarray] = {}  # the flat indices of each image's latest
        self.loss = logistic if made_up else bag_loss(background)
        targets = examples.targets(background)[self.rows]
        if made_up:
            targets = np.arange(2, dtype=np.float32).repeat(len(self.rows))
        side, channels = windows.grid.side + 2 * margin, windows.images.shapes[self.rows[0]][2]
        pixels = np.zeros((len(targets), side, side, BAG, channels), np.float16)
        self.stored = Stored(jnp.array(pixels), jax.device_put(targets), margin=margin)

    def refilled(self, indices: np.ndarray, net: Network | None) -> Sample:
        """All bags, once those of these images hold the network's winners, or any windows."""
        bags = {index: self._bag(index, net) for index in np.unique(indices).tolist()}
        self._store(indices, 0, np.stack([bags[index] for index in indices.tolist()]))
        filled = np.array(sorted(self.winners))
        rows, weights = np.searchsorted(self.rows, filled), self.weights_among(filled)
        if not self.made_up:
            return Sample(self.stored, rows, weights)
        spoiled = with_defects(np.concatenate([*map(self._any, indices.tolist())]), self.rng)
        spoiled = spoiled.reshape(len(indices), BAG, *spoiled.shape[1:]).transpose(0, 2, 3, 1, 4)
        self._store(indices, len(self.rows), spoiled.astype(np.float16))
        return Sample(self.stored, np.append(rows, rows + len(self.rows)), np.tile(weights, 2))

    def _store(self, indices: np.ndarray, first_row: int, bags: np.ndarray) -> None:
        pixels = _put(self.stored.pixels, first_row + np.searchsorted(self.rows, indices), bags)
        self.stored = replace(self.stored, pixels=pixels)

    def _any(self, index: int) -> np.ndarray:
        """Random windows of an image, (BAG, side, side, C)."""
        image = self.windows.images[index]
        chosen = self.rng.integers(prod(self.windows.grid.counts(image.shape)), size=BAG)
        return self._cut(image, chosen).transpose(2, 0, 1, 3)

    def _bag(self, index: int, net: Network | None) -> np.ndarray:
        image = self.windows.images[index]
        hinted = self.rng.permutation(self.windows.hinted(index, image))
        count = prod(self.windows.grid.counts(image.shape))
        latest, anywhere = self.rng.integers(count, size=(2, 2))
        if net:
            scores = self.windows.scores(net, image)
            if self.background is not None and scores.shape[2] > 1:
                scores = np.delete(scores, self.background, axis=2)
            latest = _peaks(scores, 2)
        chosen = np.concatenate([latest, self.winners.get(index, hinted[2:]), hinted[:2], anywhere])
        self.winners[index] = latest
        bag, dropout = self._cut(image, chosen), self.windows.dropout
        if dropout:
            bag *= (self.rng.random(bag.shape) > dropout) / (1 - dropout)
        return bag

    def _cut(self, image: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The windows with these flat indices, (side, side, windows, C)."""
        grid, margin = self.windows.grid, self.stored.margin
        counts = grid.counts(image.shape)
        steps = np.arange(-margin, grid.side + margin)[:, None]
        rows, columns = (
            (steps + grid.stride * starts[None]).clip(0, size - 1)
            for starts, size in zip(np.divmod(chosen, counts[1]), image.shape, strict=False)
        )
        pixels = image.reshape(-1, image.shape[2])
        return pixels.take(rows[:, None] * image.shape[1] + columns[None], axis=0)


@partial(jax.jit, donate_argnums=0)  # in place, since all bags together are large
def _put(pixels: Array, rows: Array, bags: Array) -> Array:
    return pixels.at[rows].set(bags)


def _peaks(scores: np.ndarray, count: int) -> np.ndarray:
    """The flat indices of the best windows, of which no two lie in one block of 2×2.

    With several outputs, each is measured from its own best, so that every winner comes first.
    """
    best = (scores - scores.max(axis=(0, 1))).max(axis=2)
    order = np.argsort(-best, axis=None, kind="stable")[: 4 * count]
    rows, columns = np.divmod(order, best.shape[1])
    _, first = np.unique(rows // 2 * best.shape[1] + columns // 2, return_index=True)
    return np.resize(order[np.sort(first)], count)

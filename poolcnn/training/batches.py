"""Draws which images make up each batch, and how each is augmented."""

from typing import Any, NamedTuple

import numpy as np

from .recipe import Recipe

# Some images stay where they are, or classes that differ by a small shift could not be told apart.
UNSHIFTED_SHARE = 0.2


class Draws(NamedTuple):
    """Batches in the making. Each field has the axes (steps, batch), or some of them.

    Attributes:
        indices: Which stored image to take.
        rows: Pairs of how far to shift the rows and whether to reverse them; None for neither.
        columns: The same for the columns.
        exposures: What to multiply the image by; None to leave it.
    """

    indices: Any
    rows: Any
    columns: Any
    exposures: Any


class Batches:
    """An endless stream of batches, epoch after shuffled epoch, that depends on its seed alone."""

    def __init__(
        self, indices: np.ndarray, weights: np.ndarray | None, recipe: Recipe, seed: Any
    ) -> None:
        self.indices, self.recipe, self.waiting = indices, recipe, indices[:0]
        self.totals = None if weights is None else np.cumsum(weights, dtype=float)
        rngs = np.random.default_rng(seed).spawn(4)
        self.order_rng, self.weight_rng, self.move_rng, self.exposure_rng = rngs

    def draw(self, steps: int) -> Draws:
        """The next `steps` batches."""
        shape = (steps, self.recipe.batch_size)
        count = steps * self.recipe.batch_size
        epochs = -((len(self.waiting) - count) // len(self.indices))
        order = np.concatenate([self.waiting, self._epochs(epochs).ravel()])
        indices, self.waiting = order[:count].astype(np.int32), order[count:]
        rows, columns = self._moves(shape)
        return Draws(indices.reshape(shape), rows, columns, self._exposures(shape))

    def _epochs(self, count: int) -> np.ndarray:
        size = len(self.indices)
        places = np.tile(np.arange(size), (count, 1))
        if self.totals is not None:
            # Evenly spaced points on the running total give each image its share, to within one.
            points = (places + self.weight_rng.random((count, 1))) * (self.totals[-1] / size)
            places = np.searchsorted(self.totals[:-1], points, side="right")
        return self.order_rng.permuted(self.indices[places], axis=1)

    def _exposures(self, shape: tuple[int, int]) -> np.ndarray | None:
        if self.recipe.exposure == 1:
            return None
        return (self.recipe.exposure ** self.exposure_rng.uniform(-1, 1, shape)).astype(np.float32)

    def _moves(self, shape: tuple[int, int]) -> list[np.ndarray | None]:
        shift, reversible = self.recipe.shift, (self.recipe.flip, self.recipe.mirror)
        if not (shift or any(reversible)):
            return [None, None]
        stays, *chances = np.moveaxis(self.move_rng.random((*shape, 5)), -1, 0)
        moves: list[np.ndarray | None] = []
        for allowed, distance, reversal in zip(reversible, chances[:2], chances[2:], strict=True):
            offsets = (np.floor(distance * (2 * shift + 1)) - shift) * (stays >= UNSHIFTED_SHARE)
            pairs = np.stack([offsets, allowed & (reversal < 0.5)], axis=-1).astype(np.int32)
            moves.append(pairs if shift or allowed else None)
        return moves

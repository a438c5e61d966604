"""Draws the batches of training, with their shifts and mirrors."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..layers.layouts import Layout
from .recipe import Recipe

# Some images stay where they are, or classes that differ by a small shift could not be told apart.
UNSHIFTED_SHARE = 0.2


class Batches:
    """An endless stream of batches, epoch after shuffled epoch, that depends on its seed alone."""

    def __init__(self, size: int, recipe: Recipe, rng: np.random.Generator) -> None:
        self.size, self.recipe = size, recipe
        self.order_rng, self.shift_rng, self.mirror_rng = rng.spawn(3)
        self.waiting = np.zeros(0, int)

    def draw(self, steps: int) -> np.ndarray:
        """(steps, batch, 4): each image's index, top row, left column, and whether to mirror it."""
        count = steps * self.recipe.batch_size
        epochs = -((len(self.waiting) - count) // self.size)
        fresh = self.order_rng.permuted(np.tile(np.arange(self.size), (epochs, 1)), axis=1)
        order = np.concatenate([self.waiting, fresh.ravel()])
        draws = np.zeros((count, 4), np.int32)
        draws[:, 0], self.waiting = order[:count], order[count:]
        if shift := self.recipe.shift:
            chance = self.shift_rng.random((count, 3))
            moved = chance[:, 1:] * (2 * shift + 1)
            draws[:, 1:3] = np.where(chance[:, :1] < UNSHIFTED_SHARE, shift, moved)
        if self.recipe.mirror:
            draws[:, 3] = self.mirror_rng.random(count) < 0.5
        return draws.reshape(steps, -1, 4)


def with_margin(images: np.ndarray, shift: int) -> np.ndarray:
    """Repeat the border of (N, H, W, C) `shift` times on every side."""
    return np.pad(images, [(0, 0), (shift, shift), (shift, shift), (0, 0)], mode="edge")


@partial(jax.jit, static_argnames=("shift", "mirror", "layout"))
def assemble(
    images: Array, targets: Array, draws: Array, shift: int, mirror: bool, layout: Layout
) -> tuple[Array, Array]:
    """The drawn batches in `layout`, and their targets, with the leading axes of `draws`.

    This is a program of its own, so that the far larger step is free of the sample's size.
    """
    _, height, width, channels = images.shape
    window = (1, height - 2 * shift, width - 2 * shift, channels)
    flat = draws.reshape(-1, 4)
    axes = lax.GatherDimensionNumbers((1, 2, 3), (0,), (0, 1, 2))
    cut = lax.gather(images, flat[:, :3], axes, window, mode="promise_in_bounds")
    if mirror:
        cut = jnp.where(flat[:, 3, None, None, None] == 1, cut[:, :, ::-1], cut)
    held = jax.vmap(layout.swap)(cut.reshape(-1, draws.shape[-2], *window[1:]))
    return held.reshape(*draws.shape[:-2], *held.shape[1:]), targets[draws[..., 0]]

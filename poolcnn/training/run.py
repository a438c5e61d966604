"""The loop around `step`: a training that can be paused, inspected and continued."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from ..kernels.platforms import quick_jit
from ..threads import one_ahead, stop_if_abandoned
from .batches import Batches, Draws
from .recipe import Recipe
from .sample import Sample, Stored, assemble
from .state import State, finish, start, step
from .trainable import Trainable

# One compiled call takes steps on about this many pixel values, and at most this many steps.
# Between calls, progress is reported and Ctrl-C is heard.
CALL_VALUES, CALL_STEPS = 2**23, 250
FOLDING_BATCHES = 12


@dataclass(frozen=True, eq=False)
class Run:
    """A state with its data. Nothing changes a run; `advanced` and `replace` give a new one.

    A run made by `together` trains several networks in one program. Its state, seeds, losses and
    network then have a leading axis.

    Attributes:
        state: The weights and the optimiser's state.
        sample: Where the batches come from.
        recipe: Its batch size and augmentations say how they are drawn.
        seeds: Decides the draws.
        losses: The mean loss on the batch of each step so far.
    """

    state: State
    sample: Sample
    recipe: Recipe
    seeds: np.ndarray
    losses: np.ndarray

    @classmethod
    def begin(
        cls,
        net: Trainable,
        sample: Sample,
        recipe: Recipe,
        rng: np.random.Generator,
        optimizer: optax.GradientTransformation | None = None,
    ) -> "Run":
        """A run that has taken no step."""
        typical = sample[np.resize(rng.permutation(len(sample)), recipe.batch_size)].images()
        state = start(net, typical, recipe=recipe, optimizer=optimizer)
        return cls(state, sample, recipe, np.asarray(rng.integers(2**63)), np.zeros(0))

    @classmethod
    def together(cls, runs: Sequence["Run"]) -> "Run":
        """One run for several that share their sample, recipe, architecture and method."""
        parts = [(run.state, run.seeds, run.losses) for run in runs]
        state, seeds, losses = jax.tree.map(_stacked, *jax.device_get(parts))
        return replace(runs[0], state=state, seeds=seeds, losses=losses)

    @property
    def steps_done(self) -> int:
        """The number of steps so far."""
        return self.losses.shape[-1]

    def advanced(
        self, steps: int, on_steps: Callable[[int], object] | None = None, pace: float = 1
    ) -> "Run":
        """The run after a whole schedule of this many more steps, with the rate times `pace`.

        `on_steps` is told each number of steps that has just been taken.
        """
        run = replace(self, state=self.state.rescheduled(steps, pace)).continued(steps, on_steps)
        return replace(run, state=replace(run.state, peak_rate=self.state.peak_rate))

    def continued(self, steps: int, on_steps: Callable[[int], object] | None = None) -> "Run":
        """The run after this many more steps of the schedule that it is in."""
        stored, losses = self.sample.stored, [self.losses]
        state = jax.device_put(
            self.state, stored.pixels.sharding if stored.pixels.committed else None
        )
        values = self.recipe.batch_size * prod(self.sample.image_shape)
        size = min(max(CALL_VALUES // values, 1), CALL_STEPS)
        counts = [min(size, steps - first) for first in range(0, steps, size)]
        # Drawing for hundreds of networks takes as long as an accelerator needs to train them.
        each = one_ahead if self.seeds.ndim else map
        for count, draws in zip(counts, each(self.drawer(), [size] * len(counts)), strict=True):
            state, recent = take_steps(state, stored, draws, count)
            losses.append(np.asarray(recent)[:count].T)
            stop_if_abandoned()
            if on_steps:
                on_steps(count)
        return replace(self, state=state, losses=np.concatenate(losses, axis=-1))

    @cached_property
    def network(self) -> Any:
        """The finished network, as it is after these steps."""
        return finish(self.state, self.batches(FOLDING_BATCHES))

    def batches(self, count: int) -> Iterator[Array]:
        """The images of the next few batches."""
        draws = self.drawer()(count)
        for index in range(count):
            yield _images(self.sample.stored, draws, index)

    def drawer(self) -> Callable[[int], Draws]:
        """A function that draws the batches for so many further steps each time."""
        stream = partial(Batches, self.sample.rows, self.sample.weights, self.recipe)
        streams = [stream([seed, self.steps_done]) for seed in self.seeds.ravel().tolist()]
        if not self.seeds.ndim:
            return streams[0].draw
        return lambda steps: jax.tree.map(
            partial(_stacked, axis=1), *(each.draw(steps) for each in streams)
        )


def _stacked(*arrays: Any, axis: int = 0) -> np.ndarray:
    return np.stack(arrays, axis)


def _batch(stored: Stored, draws: Draws, index: Array) -> tuple[Array, Array]:
    at = partial(
        lax.dynamic_index_in_dim, index=index, keepdims=False, allow_negative_indices=False
    )
    draws = jax.tree.map(at, draws)
    return (jax.vmap(assemble, (None, 0)) if draws.indices.ndim > 1 else assemble)(stored, draws)


_images = quick_jit(lambda *arguments: _batch(*arguments)[0])


@quick_jit
def take_steps(state: State, stored: Stored, draws: Draws, count: Array) -> tuple[State, Array]:
    """Step on the first `count` drawn batches, so that any number of steps is one program."""
    take_step = jax.vmap(step) if state.taken.ndim else step

    def body(index: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        state, loss = take_step(carry[0], *_batch(stored, draws, index))
        return state, lax.dynamic_update_index_in_dim(
            carry[1], loss.astype(carry[1].dtype), index, 0, allow_negative_indices=False
        )

    losses = jnp.zeros(draws.indices.shape[:-1], stored.targets.dtype)
    return lax.fori_loop(0, count, body, (state, losses))

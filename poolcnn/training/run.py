"""A training run that can be paused, inspected and continued."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array

from ..networks.forward import choose_layout
from ..networks.network import Network
from ..threads import one_ahead, stop_if_abandoned
from .batches import Batches, assemble, with_margin
from .normalization import fold, no_moments, pooled_moments
from .packing import Packing
from .recipe import Recipe
from .start import scaled_on, with_gentle_output
from .step import Method, Record, State, adamw, on_networks, run_steps

CHUNK_STEPS = 40
CHUNK_BYTES = 2**24
FOLDING_BATCHES = 12

_on_networks = lru_cache(64)(on_networks)


class Sample(NamedTuple):
    """Training data on the device that will use them, with a margin for shifts."""

    images: Array
    targets: Array

    @classmethod
    def of(
        cls, images: np.ndarray, targets: np.ndarray, shift: int, device: Any = None
    ) -> "Sample":
        """From images (N, H, W, C) and targets shaped like the network's outputs."""
        arrays = with_margin(images, shift), targets.astype(images.dtype)
        return cls(*jax.device_put(arrays, device))


class Run:
    """Trains networks of one architecture in one program, each on its own order of the sample."""

    def __init__(
        self,
        nets: Sequence[Network],
        sample: Sample,
        recipe: Recipe,
        rngs: Sequence[np.random.Generator],
        optimizer: optax.GradientTransformation | None = None,
    ) -> None:
        self.recipe, self.rngs, self.has_own_rates = recipe, rngs, optimizer is not None
        self.losses = np.zeros((len(nets), 0))
        self.learn_from(sample, recipe.mirror)

        nets = [jax.tree.map(lambda w: np.asarray(w, sample.images.dtype), net) for net in nets]
        packing = Packing.of(nets[0])
        height, width = (side - 2 * recipe.shift for side in sample.images.shape[1:3])
        self.method = Method(
            packing,
            choose_layout(nets[0].layers, (recipe.batch_size, height, width), differentiated=True),
            recipe.loss_function,
            recipe.batch_norm,
            _on_networks(optimizer, packing) if optimizer else adamw(recipe.weight_decay),
        )
        self.no_moments = np.stack([no_moments(net) for net in nets])
        weights = np.stack([packing.pack(self._started(net)) for net in nets])
        self.state = State(weights, self.method.initial_state(weights))

    @property
    def steps_done(self) -> int:
        return self.losses.shape[1]

    def learn_from(self, sample: Sample, mirror: bool) -> None:
        """Draw all further batches from this sample, mirrored or not."""
        self.sample, self.recipe = sample, replace(self.recipe, mirror=mirror)
        self.streams = [Batches(len(sample.images), self.recipe, rng) for rng in self.rngs]
        self.typical_draws = self._draw(FOLDING_BATCHES)
        batch_bytes = self.recipe.batch_size * sample.images.nbytes // len(sample.images)
        self.chunk = min(max(CHUNK_BYTES // batch_bytes, 1), CHUNK_STEPS)

    def advance(
        self, steps: int, on_steps: Callable[[], object] | None = None, pace: float = 1
    ) -> None:
        """Go through the whole schedule, times `pace`, in this many more steps."""
        schedule = np.ones(steps) if self.has_own_rates else self.recipe.rates(steps)
        chunks = np.split(pace * schedule, range(self.chunk, steps, self.chunk))
        # Drawing for hundreds of networks takes as long as an accelerator needs to train them.
        for rates, draws in zip(chunks, one_ahead(self._draw, map(len, chunks)), strict=True):
            self.state, record = self._run(self.sample, draws, rates, self.no_moments)
            self.losses = np.concatenate([self.losses, record.loss], axis=1)
            stop_if_abandoned()
            if on_steps:
                on_steps()

    def networks(self) -> list[Network]:
        """The networks as they are now, with any normalisation folded in."""
        nets = [self.method.packing.unpack(vector) for vector in np.array(self.state.weights)]
        return list(map(fold, nets, self._moments())) if self.recipe.batch_norm else nets

    def outputs(self, sample: Sample, count: int | None = None) -> np.ndarray:
        """The outputs of `networks()` on a sample's first images, by the program at hand."""
        batch, indices = self.recipe.batch_size, np.arange(len(sample.images))[:count]
        draws = np.zeros((len(self.rngs), -(-len(indices) // batch), batch, 4), np.int32)
        draws[..., 0] = np.resize(indices, draws.shape[1:3])
        draws[..., 1:3] = self.recipe.shift
        outputs = self._look(sample, draws, self._moments()).outputs
        return outputs.reshape(len(outputs), -1, *outputs.shape[3:])[:, : len(indices)]

    def _started(self, net: Network) -> Network:
        if not self.recipe.scale_init:
            return net
        if not self.recipe.batch_norm:
            x, _ = self._assemble(self.sample, self.typical_draws[0, 0])
            net = scaled_on(net, x, self.method.layout)
        return with_gentle_output(net)

    def _draw(self, steps: int) -> np.ndarray:
        return np.stack([stream.draw(steps) for stream in self.streams])

    def _moments(self) -> np.ndarray:
        if not self.recipe.batch_norm:
            return self.no_moments
        return pooled_moments(self._look(self.sample, self.typical_draws, self.no_moments).moments)

    def _look(self, sample: Sample, draws: np.ndarray, fixed: np.ndarray) -> Record:
        """The record of steps at rate zero."""
        chunks = np.split(draws, range(self.chunk, draws.shape[1], self.chunk), axis=1)
        records = [self._run(sample, chunk, np.zeros(chunk.shape[1]), fixed)[1] for chunk in chunks]
        return jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *records)

    def _assemble(self, sample: Sample, draws: np.ndarray) -> tuple[Array, Array]:
        return assemble(*sample, draws, self.recipe.shift, self.recipe.mirror, self.method.layout)

    def _run(
        self, sample: Sample, draws: np.ndarray, rates: np.ndarray, fixed: np.ndarray
    ) -> tuple[State, Record]:
        # Chunks are filled to one length, so that any number of steps runs the same program.
        count, spare = len(rates), self.chunk - len(rates)
        draws = np.pad(draws, [(0, 0), (0, spare), (0, 0), (0, 0)]) if spare else draws
        x, y = self._assemble(sample, draws)
        rates = np.pad(rates, (0, spare)).astype(x.dtype)
        state = jax.device_put(self.state, x.sharding)
        state, record = run_steps(self.method, state, x, y, fixed, rates, count)
        return state, jax.tree.map(lambda leaf: np.asarray(leaf)[:, :count], record)

"""The network as one writes it in Flax: `nn.Conv`, which is `lax.conv_general_dilated`."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from ..problem import Problem
from . import LEARNING_RATE, Trainer, Variant, batch_indices

LOOP_STEPS = 20


class StockNetwork(nn.Module):
    """`layers` holds ("conv", kernel shape), ("max", size) and ("sub", size)."""

    layers: tuple[tuple[str, Any], ...]
    bounds: tuple[int, int]

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for index, (kind, size) in enumerate(self.layers):
            if kind == "conv":
                padding = [(0, size[0] - 1)] * 2
                conv = partial(nn.Conv, padding=padding, precision="highest", name=str(index))
                x = nn.relu(conv(size[3], size[:2])(x))
            elif kind == "sub":
                x = x[:, ::size, ::size]
            elif size > 1:
                overhang = [(0, -length % size) for length in x.shape[1:3]]
                x = nn.max_pool(x, (size, size), (size, size), overhang)
        output = nn.Dense(1, use_bias=False, precision="highest", name="output")
        return output(x[:, : self.bounds[0], : self.bounds[1]]).max(axis=(1, 2, 3))


class Runner:
    def __init__(self, problem: Problem, variant: Variant) -> None:
        weights = {"output": {"kernel": problem.output_weights[:, None]}}
        layers = []
        for index, (kind, *arguments) in enumerate(problem.layers):
            if kind == "conv":
                weights[str(index)] = {"kernel": arguments[0], "bias": arguments[1]}
            layers.append((kind, arguments[0].shape if kind == "conv" else arguments[0]))
        self.model: Any = StockNetwork(tuple(layers), problem.bounds)
        self.variables = jax.device_put({"params": weights})
        self.apply = jax.jit(self.model.apply)
        self.copies = variant.copies

    def predict(self, images: np.ndarray) -> np.ndarray:
        return np.asarray(self.apply(self.variables, images))

    def trainer(self, images: np.ndarray, targets: np.ndarray, batch_size: int) -> Trainer:
        optimizer = optax.adam(LEARNING_RATE)
        data, on_accelerator = jax.device_put((images, targets)), jax.default_backend() != "cpu"

        def loss_of(variables: Any, x: Array, y: Array) -> Array:
            return jnp.mean((self.model.apply(variables, x) - y) ** 2)

        def step(state: Any, data: tuple[Array, Array], batch: Array) -> tuple[Any, Array]:
            variables, moments = state
            loss, grads = jax.value_and_grad(loss_of)(variables, data[0][batch], data[1][batch])
            updates, moments = optimizer.update(grads, moments)
            return (optax.apply_updates(variables, updates), moments), loss

        state = jax.jit(lambda variables: (variables, optimizer.init(variables)))(self.variables)
        if self.copies > 1:
            state = jax.tree.map(lambda leaf: np.stack([leaf] * self.copies), state)
        compiled = jax.jit(jax.vmap(step, (0, None, None)) if self.copies > 1 else step)

        @jax.jit
        def loop(state: Any, data: tuple[Array, Array], batches: Array) -> tuple[Any, Array]:
            return jax.lax.scan(lambda state, batch: compiled(state, data, batch), state, batches)

        def train(steps: int) -> float:
            nonlocal state
            batches = batch_indices(len(images), steps, batch_size)
            # An accelerator gains from a compiled loop; a CPU's convolutions are far slower in one.
            looped = steps - steps % LOOP_STEPS if on_accelerator else 0
            for chunk in batches[:looped].reshape(-1, LOOP_STEPS, batch_size):
                state, loss = loop(state, data, chunk)
            for batch in batches[looped:]:
                state, loss = compiled(state, data, batch)
            jax.block_until_ready(state)
            return float(np.asarray(loss).mean())

        if on_accelerator:  # compiled now, and not within a timing
            loop(state, data, batch_indices(len(images), LOOP_STEPS, batch_size))
        return train

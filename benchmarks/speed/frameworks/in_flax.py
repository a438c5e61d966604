"""The network as one writes it in Flax: `nn.Conv`, which is `lax.conv_general_dilated`."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from ..problem import Problem
from ..stages import Stage
from . import LEARNING_RATE, Trainer, Variant, batch_indices

LOOP_STEPS = 20


def network(stages: list[Stage], batch_norm: bool) -> nn.Module:
    class Network(nn.Module):
        @nn.compact
        def __call__(self, x: Array) -> Array:
            rows, columns = stages[0].reads
            x = x[:, :rows, :columns]
            for index, stage in enumerate(stages):
                x = nn.Conv(
                    len(stage.bias),
                    stage.kernel.shape[:2],
                    stage.stride,
                    [(0, zeros) for zeros in stage.padding],
                    use_bias=False,
                    precision="highest",
                    name=f"conv_{index}",
                )(x)
                if stage.pool > 1:
                    window = stage.pool, stage.pool
                    x = nn.max_pool(x, window, window, [(0, side) for side in stage.overhang])
                if batch_norm:
                    x = nn.BatchNorm(use_running_average=False, use_bias=False, use_scale=False)(x)
                bias = self.param(f"bias_{index}", nn.initializers.zeros, stage.bias.shape)
                x = nn.relu(x + bias[None, None, None])
            output = nn.Dense(1, use_bias=False, precision="highest", name="output")
            return output(x).max(axis=(1, 2, 3))

    return Network()


class Runner:
    def __init__(self, problem: Problem, variant: Variant) -> None:
        self.stages, self.copies = problem.stages, variant.copies
        weights: dict[str, Any] = {"output": {"kernel": problem.output_weights[:, None]}}
        for index, stage in enumerate(self.stages):
            weights |= {f"conv_{index}": {"kernel": stage.kernel}, f"bias_{index}": stage.bias}
        self.variables = jax.device_put({"params": weights})
        self.apply = jax.jit(network(self.stages, batch_norm=False).apply)

    def on_device(self, images: np.ndarray) -> Array:
        return jax.device_put(images)

    def predict(self, images: Any) -> np.ndarray:
        return np.asarray(self.apply(self.variables, images))

    def trainer(
        self, images: np.ndarray, targets: np.ndarray, batch_size: int, batch_norm: bool
    ) -> Trainer:
        model = network(self.stages, batch_norm)
        optimizer = optax.adam(LEARNING_RATE)
        data, on_accelerator = jax.device_put((images, targets)), jax.default_backend() != "cpu"

        def loss_of(variables: Any, x: Array, y: Array) -> Array:
            outputs, _ = model.apply(variables, x, mutable="batch_stats")
            return jnp.mean((outputs - y) ** 2)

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

"""poolcnn, through its documented names only."""

from typing import Any

import jax
import numpy as np

import poolcnn

from ..problem import Problem
from . import Trainer, Variant


class Runner:
    def __init__(self, problem: Problem, variant: Variant) -> None:
        network = problem.layers, problem.output_weights, problem.bounds
        self.net = poolcnn.Network.from_layers(*network, problem.module["image_shape"])
        self.problem, self.copies = problem, variant.copies

    def on_device(self, images: np.ndarray) -> jax.Array:
        return jax.device_put(images)

    def predict(self, images: Any) -> np.ndarray:
        return np.asarray(self.net(images))

    def trainer(
        self, images: np.ndarray, targets: np.ndarray, batch_size: int, batch_norm: bool
    ) -> Trainer:
        """With `batch_norm`, the whole default recipe, which normalises only a random start."""
        model = poolcnn.PoolCNN(**self.problem.module)
        nets = [
            model.random_network(seed, images.shape[3]) if batch_norm else self.net
            for seed in range(self.copies)
        ]
        key = jax.random.key(0)

        def train(steps: int) -> float:
            recipe = poolcnn.Recipe(steps=steps) if batch_norm else poolcnn.Recipe.plain(steps)
            settings: dict[str, Any] = {"key": key, "recipe": recipe, "batch_size": batch_size}
            if self.copies == 1:
                results = [poolcnn.train(nets[0], images, targets, **settings)]
            else:
                results = poolcnn.train_many(nets, images, targets, **settings)
            jax.block_until_ready([net for net, _ in results])
            return float(np.mean([history.loss[-1] for _, history in results]))

        return train

"""Least-squares learners for `theory.measure_risk`, and one fit as a job."""

import dataclasses
import warnings
from typing import Any

import jax
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor

import poolcnn
import theory
from benchmarks.runner import prepare_jax
from theory.measuring.trials import Learner, Predictor

MODELS = {"patch": theory.planted_patch, "parts": theory.planted_parts}


@dataclasses.dataclass(frozen=True)
class MaxPoolNetwork:
    """F₁ with the models' own level and pools, which Theorem 1 takes as known."""

    recipe: poolcnn.Recipe
    channels: int = 4
    depth: int = 1

    def __call__(self, sample: theory.Sample, seed: int) -> Predictor:
        """Train on the sample and return the estimate of η."""
        n, shape = len(sample.images), sample.images.shape[1:]
        model = poolcnn.PoolCNN.for_level(
            "max-pool", 3, (2, 2), channels=self.channels, depth=self.depth, image_shape=shape
        )
        net, _ = poolcnn.train(
            model.random_network(seed),
            sample.images,
            sample.labels,
            key=jax.random.key(seed),
            recipe=poolcnn.Selection().recipe_for(self.recipe, shape, n),
        )
        return net


@dataclasses.dataclass(frozen=True)
class TheoremNetwork:
    """F₁ in the class that Theorem 1 prescribes, which deepens with n. Its decay falls like 1/n."""

    smoothness: float
    level: int
    neurons: int = 14
    depth_constant: float = 1 / 6
    decay_times_n: float = 1000

    def __call__(self, sample: theory.Sample, seed: int) -> Predictor:
        """Train on the sample and return the estimate of η."""
        n, height, width = sample.images.shape
        model = theory.theorem_class(
            "max-pool",
            n,
            self.smoothness,
            pools=(2,) * (self.level - 1),
            features=1,
            neurons=self.neurons,
            image_shape=(height, width),
            depth_constant=self.depth_constant,
        )
        recipe = poolcnn.Recipe(
            steps=400 + n // 8,
            batch_size=64,
            learning_rate=0.01,
            weight_decay=self.decay_times_n / n,
            batch_norm=True,
            scale_init=False,
        )
        start, key = _focused_start(model, seed), jax.random.key(seed)
        return poolcnn.train(start, sample.images, sample.labels, key=key, recipe=recipe)[0]


@dataclasses.dataclass(frozen=True)
class DenseNetwork:
    """A fully connected ReLU network with early stopping and a tuned weight penalty."""

    hidden: tuple[int, ...] = (32, 32)
    penalties: tuple[float, ...] = (0.1, 10)

    def __call__(self, sample: theory.Sample, seed: int) -> Predictor:
        """Train on the sample and return the estimate of η."""
        network = MLPRegressor(
            hidden_layer_sizes=self.hidden, batch_size=64, early_stopping=True, random_state=seed
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return _tuned(network, {"alpha": self.penalties}, sample, seed)


@dataclasses.dataclass(frozen=True)
class NearestNeighbours:
    """The mean label of the nearest images, with a tuned number of them."""

    counts: tuple[int, ...] = (1, 3, 7, 15, 31, 63, 127, 255)

    def __call__(self, sample: theory.Sample, seed: int) -> Predictor:
        """Train on the sample and return the estimate of η."""
        counts = [count for count in self.counts if 2 * count <= len(sample.labels)]
        return _tuned(KNeighborsRegressor(), {"n_neighbors": counts}, sample, seed)


def fit_learner(
    learner: Learner, model: str, n: int, image_size: int, test_size: int, seed: int
) -> dict[str, Any]:
    """Return the excess risk of one fit, and for F₁ how far its objective lies above that of η."""
    prepare_jax()
    result = {}

    def watched(sample: theory.Sample, seed: int) -> Predictor:
        predictor = learner(sample, seed)
        ours, ideal = (
            np.mean((np.asarray(eta) - sample.labels) ** 2)
            for eta in (predictor(sample.images), sample.eta)
        )
        result["excess_objective"] = ours - ideal
        return predictor

    risks = theory.measure_risk(
        MODELS[model],
        watched if isinstance(learner, MaxPoolNetwork) else learner,
        n=n,
        image_size=image_size,
        runs=1,
        test_size=test_size,
        seed=seed,
    )
    return result | {"excess_risk": risks.mean().value}


def _focused_start(model: poolcnn.PoolCNN, seed: int) -> poolcnn.Network:
    """Random weights from which the global maximum finds a planted square. All are trained.

    As in Lemma 7, only a block's first layer reads its neighbours. Otherwise a network often
    settles on a window beside the square, and misses the squares at the border. Positive output
    weights make the square win from the first step; a window that never wins gets no gradient.
    """
    net = model.random_network(seed)
    for index, conv in enumerate(net.convolutions):
        if index % model.depth:
            kernel = np.asarray(conv.kernel)
            kernel[1:] = kernel[:, 1:] = 0
            kernel *= len(kernel)  # as long as before
    return dataclasses.replace(net, output_weights=np.full_like(net.output_weights, 0.02))


def _tuned(regressor: BaseEstimator, grid: dict, sample: theory.Sample, seed: int) -> Predictor:
    """Choose from the grid by splitting the sample, and refit on all of it."""
    centre = sample.images.mean()

    def flat(images: np.ndarray) -> np.ndarray:
        return (images - centre).reshape(len(images), -1)

    split = ShuffleSplit(1, test_size=0.2, random_state=seed)
    search = GridSearchCV(
        regressor, grid, scoring="neg_mean_squared_error", cv=split, error_score="raise"
    )
    search.fit(flat(sample.images), sample.labels.astype(np.float32))
    return lambda images: search.predict(flat(images))

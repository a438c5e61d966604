"""Three least-squares estimates of η, and their excess risk on a model whose η is known."""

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

MODELS = {"patch": theory.planted_patch, "parts": theory.planted_parts}
_CHUNK = 200  # images at a time; at 127×127 all of them would take gigabytes


@dataclasses.dataclass(frozen=True)
class MaxPoolNetwork:
    """F₁ with the model's own level and pools, which Theorem 1 takes as known."""

    recipe: poolcnn.Recipe
    channels: int = 4
    depth: int = 1

    def estimate(self, sample: theory.Sample, images: np.ndarray, seed: int) -> np.ndarray:
        """Train on the sample and return the estimate of η for `images`."""
        pools, shape = tuple(sample.model.pools), sample.images.shape[1:]
        model = poolcnn.PoolCNN.for_level(
            "max-pool",
            len(pools) + 1,
            pools,
            channels=self.channels,
            depth=self.depth,
            image_shape=shape,
        )
        net, _ = poolcnn.train(
            model.random_network(seed),
            sample.images,
            sample.labels,
            key=jax.random.key(seed),
            recipe=self.recipe,
        )
        chunks = range(0, len(images), _CHUNK)
        return np.concatenate([net(images[start : start + _CHUNK]) for start in chunks])


@dataclasses.dataclass(frozen=True)
class DenseNetwork:
    """A fully connected ReLU network with early stopping and a tuned weight penalty."""

    hidden: tuple[int, ...] = (32, 32)
    penalties: tuple[float, ...] = (0.1, 10)

    def estimate(self, sample: theory.Sample, images: np.ndarray, seed: int) -> np.ndarray:
        """Train on the sample and return the estimate of η for `images`."""
        network = MLPRegressor(
            hidden_layer_sizes=self.hidden, batch_size=64, early_stopping=True, random_state=seed
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return _tuned(network, {"alpha": self.penalties}, sample, images, seed)


@dataclasses.dataclass(frozen=True)
class NearestNeighbours:
    """The mean label of the nearest images, with a tuned number of them."""

    counts: tuple[int, ...] = (1, 3, 7, 15, 31, 63, 127, 255)

    def estimate(self, sample: theory.Sample, images: np.ndarray, seed: int) -> np.ndarray:
        """Train on the sample and return the estimate of η for `images`."""
        counts = [count for count in self.counts if 2 * count <= len(sample.labels)]
        return _tuned(KNeighborsRegressor(), {"n_neighbors": counts}, sample, images, seed)


Learner = MaxPoolNetwork | DenseNetwork | NearestNeighbours


def fit_learner(
    learner: Learner, model: str, n: int, image_size: int, test_size: int, seed: int
) -> dict[str, Any]:
    """Return the excess risk of one fit. Knowing η, it needs no test labels, nor their noise."""
    prepare_jax()
    sample = MODELS[model](n, image_size, [seed, n])
    test = MODELS[model](test_size, image_size, [seed, 0])
    estimate = learner.estimate(sample, np.concatenate([test.images, sample.images]), seed)
    ours, ideal = (
        np.mean((eta - sample.labels) ** 2) for eta in (estimate[test_size:], sample.eta)
    )
    return {
        "excess_risk": theory.excess_risk(test.eta, estimate[:test_size]),
        "excess_objective": ours - ideal,
    }


def _tuned(
    regressor: BaseEstimator, grid: dict, sample: theory.Sample, images: np.ndarray, seed: int
) -> np.ndarray:
    """Choose from the grid by splitting the sample, refit on all of it, and predict."""
    centre = sample.images.mean()
    train, test = ((x - centre).reshape(len(x), -1) for x in (sample.images, images))
    split = ShuffleSplit(1, test_size=0.2, random_state=seed)
    search = GridSearchCV(
        regressor, grid, scoring="neg_mean_squared_error", cv=split, error_score="raise"
    )
    return search.fit(train, sample.labels.astype(np.float32)).predict(test)

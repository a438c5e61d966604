"""The guard on a backbone: each patch's distance from the prototypes of normal patches."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.cluster import KMeans

from ...networks.network import Network
from ...training.recipe import Recipe
from ..views.patches import Patches
from ..views.prototypes import Prototypes
from .candidates import Candidate, OnSteps
from .examples import Examples
from .windows import link_past, looking_past

PROTOTYPES, SAMPLED_PATCHES, RIDGE = 128, 12_000, 0.3


def on_prototypes(
    examples: Examples,
    view: Patches,
    features: Callable[[int], np.ndarray],
    stored: np.ndarray,
    normal: int,
) -> tuple[Patches, Candidate]:
    """The view with the prototypes of all normal images, and the guard that reads their distances.

    A held-out image is scored against the prototypes of the other images.
    """
    normals = stored[examples.labels[stored] == normal]
    prototypes_of = partial(_prototypes, features)
    view = replace(view, prototypes=prototypes_of(normals))
    last_channel = np.float32(np.arange(view.channels) == view.channels - 1)
    net = looking_past(normal, Network.from_layers([], last_channel), examples.output_count)

    def train(_: object, recipe: Recipe, __: object, on_steps: OnSteps) -> Network:
        on_steps(recipe.steps)
        return net

    def outputs(net: Network, held: np.ndarray) -> np.ndarray:
        others = np.setdiff1d(normals, held)
        prototypes = prototypes_of(others if len(others) else normals)
        farthest = [prototypes.distances(features(index)).max() for index in held.tolist()]
        return np.multiply.outer(farthest, net.output_weights[-1])

    link = link_past(normal, examples.output_count)
    return view, Candidate(view, Recipe(steps=1), train, outputs, link, normal)


def _prototypes(features: Callable[[int], np.ndarray], images: np.ndarray) -> Prototypes:
    """k-means centres of some patches of these images, and one covariance around all of them."""
    rng, each = np.random.default_rng(0), -(-SAMPLED_PATCHES // len(images))
    maps = (features(index) for index in images.tolist())
    drawn = [
        rng.permutation(own.reshape(-1, own.shape[2]))[:each].astype(np.float32) for own in maps
    ]
    patches = np.concatenate(drawn)
    distinct = np.unique(patches[:, :4], axis=0, return_index=True)[1]
    starts = patches[rng.permutation(distinct)[: min(PROTOTYPES, len(distinct) // 4 + 1)]]
    means = KMeans(len(starts), init=starts, max_iter=5).fit(patches)
    rests = patches - means.cluster_centers_[means.labels_]
    scatter = (rests.T @ rests).astype(np.float64) / len(rests)
    identity = np.eye(len(scatter))
    scatter += (RIDGE * scatter.diagonal().mean() + 1e-6) * identity
    whitening = solve_triangular(np.linalg.cholesky(scatter), identity, lower=True).T
    return Prototypes(whitening.astype("f4"), (means.cluster_centers_ @ whitening).astype("f4"))

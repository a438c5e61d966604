"""Guards: members that learn from normal images alone, and raise an alarm at anything else."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import stdtrit
from sklearn.cluster import KMeans

from ...networks.network import Network
from ...training.recipe import Recipe
from ..data.frequencies import specimen_count
from ..model.link import Link, against
from ..views.patches import Patches
from ..views.prototypes import Prototypes
from .bags import Windows
from .candidates import Candidate, OnSteps
from .examples import Examples
from .windows import link_past, looking_past

# The share of normal images that each guard may stop: beside other members, and without any.
FALSE_ALARMS, FALSE_ALARMS_ALONE = 0.01, 0.03
# An alarm's logit for the median normal image. So low, it leaves most decisions to other members.
USUAL_LOGIT = -8

PROTOTYPES, SAMPLED_PATCHES, RIDGE = 128, 12_000, 0.3


def alarm_links(
    decisions: list[np.ndarray], examples: Examples, held: np.ndarray, normal: int
) -> list[Link]:
    """A link for each guard, from its decisions for the held-out images, of which most pass."""
    is_normal = examples.labels[held] == normal
    share = FALSE_ALARMS_ALONE if examples.are_all_normal else FALSE_ALARMS
    specimens = examples.specimens[held][is_normal]
    return [_alarm_link(each[is_normal], normal, specimens, share) for each in decisions]


def _alarm_link(
    decisions: np.ndarray, normal: int, specimens: np.ndarray, false_alarms: float
) -> Link:
    scores, count = against(decisions, normal), specimen_count(specimens)
    # A few specimens do not show how high a score can get, so Student's bound stands in.
    reach = stdtrit(max(count - 1, 1), 1 - false_alarms) * np.sqrt(1 + 1 / count)
    quantile = np.quantile(scores, 1 - false_alarms, method="weibull")
    limit = max(quantile, scores.mean() + reach * scores.std())
    scale = -USUAL_LOGIT / max(limit - np.median(scores), 1e-3)
    offsets = -scale * limit * (np.arange(decisions[0].size + (decisions.ndim == 1)) != normal)
    return Link(
        float(scale), tuple((offsets if decisions.ndim == 2 else np.diff(offsets)).tolist())
    )


def on_prototypes(
    examples: Examples, view: Patches, windows: Windows, normal: int
) -> tuple[Patches, Candidate]:
    """The view with the prototypes of all normal images, and the guard that reads their distances.

    A held-out image is scored against the prototypes of the other images.
    """
    stored = np.array(sorted(windows.images.shapes))
    normals = stored[examples.labels[stored] == normal]
    prototypes_of = partial(_prototypes, windows.images.__getitem__)
    view = replace(view, prototypes=prototypes_of(normals))
    last_channel = np.float32(np.arange(view.channels) == view.channels - 1)
    net = looking_past(normal, Network.from_layers([], last_channel), examples.output_count)

    def train(_: object, recipe: Recipe, __: object, on_steps: OnSteps) -> Network:
        on_steps(recipe.steps)
        return net

    def outputs(net: Network, held: np.ndarray) -> np.ndarray:
        others = np.setdiff1d(normals, held)
        prototypes = prototypes_of(others if len(others) else normals)
        farthest = [prototypes.distances(windows.images[index]).max() for index in held.tolist()]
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

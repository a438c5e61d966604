"""The fit on a frozen backbone: the maximum over its patches, or their mean."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from ....layers.kinds import Conv
from ....networks.module import PoolCNN
from ....networks.network import Network
from ....training.progress import StepCounter
from ....training.recipe import Recipe
from ...backbones.backbone import MAX_PATCHES, Backbone
from ...inputs.preprocessing import Loaded
from ...model.limits import check_scanning, refusing_the_fit
from ...model.link import Link
from ...model.model import map_images
from ...views.scaling import Scaling
from ...views.scanning import PATCHES, Grid
from ..store import Shelf
from ..task import Fitted
from .learners import Learner, OnSteps, OnWindows, backgrounds
from .scales import factor_for, shorter_sides, windows_on
from .search import Search, best

# Images keep their size if their mean area is that of a square of this many patches a side.
FEWEST_PATCHES, MOST_PATCHES = 16, 22
HEAD_CHANNELS = 32
HEAD_RECIPE = Recipe(steps=400, batch_size=16, learning_rate=0.003, weight_decay=0.5)
ROUNDS = 48
INVERSE_PENALTY = 0.03
# Each channel's mean and deviation are measured on this many images.
MEASURED = 32
FEATURES_SHARE = 0.75  # of the work


class Moments(NamedTuple):
    """What standardises features: `(features - mean) / deviation`."""

    mean: np.ndarray
    deviation: np.ndarray


def fit_on_backbone(
    search: Search,
    images: Loaded,
    backbone: Backbone,
    scale: float | None,
    steps: int | None,
    count: int,
) -> Fitted:
    """Compute the features once, compare the ways to read them, and train the best one."""
    task, scaling = search.task, _scaling(images, backbone.config.patch_size, scale)
    recipe = replace(HEAD_RECIPE, steps=steps or HEAD_RECIPE.steps)
    head = PoolCNN("max-pool", (HEAD_CHANNELS,), (1,), bounds=(1, 1), outputs=task.output_count)
    if (channels := images.preprocessing.channels) not in (1, 3):
        raise ValueError(
            f"A pretrained backbone reads grey or RGB images, not {channels} channels."
        )
    with refusing_the_fit():
        check_scanning([head.random_network(0, backbone.channels)] * count, scaling, backbone)
    with Shelf() as shelf:
        moments, means = _features(search, images, scaling, backbone, shelf)
        learners: list[Learner] = [
            OnPatches(
                task=task,
                recipe=recipe,
                architecture=head,
                scaling=scaling,
                windows=windows_on(shelf, PATCHES),
                background=background,
                rounds=ROUNDS,
                guide=_unusualness,
                moments=moments,
                channels=backbone.channels,
            )
            for background in backgrounds(task)
        ]
        # A mean does not care for the scale, so a far larger image need not cost more.
        largest = max(math.prod(scaling.working_shape(shape)) for shape in images.shapes.tolist())
        bounded = replace(scaling, most_area=max(largest, scaling.least_area))
        learners.append(OnMeans(task=task, recipe=recipe, scaling=bounded, means=means))
        # With nothing to hold out, the mean is the reading that needs the fewest images.
        chosen = best(search.attempt(learners, search.splits, until=0.9)) if search.splits else None
        fitted = search.finish(chosen.learner if chosen else learners[-1], count, chosen)
        return fitted._replace(backbone=backbone)


@dataclass(frozen=True, eq=False, kw_only=True)
class OnPatches(OnWindows):
    """The best score among the patches, each of which is a window of one position.

    Attributes:
        moments: Those by which the stored features, the backbone's local ones, were standardised.
        channels: The number of all its features.
    """

    moments: Moments
    channels: int

    def fitted(self, networks: tuple[Network, ...], link: Link) -> Fitted:
        return super().fitted(tuple(map(self._on_raw_features, networks)), link)

    def _on_raw_features(self, net: Network) -> Network:
        (conv,), (mean, deviation) = net.convolutions, self.moments
        weights = conv.kernel[0, 0] / deviation[:, None]
        kernel = np.pad(weights, [(0, self.channels - len(weights)), (0, 0)])[None, None]
        return replace(net, layers=(Conv(kernel, conv.bias - mean @ weights),))


@dataclass(frozen=True, eq=False, kw_only=True)
class OnMeans(Learner):
    """The mean of linear scores, which is a logistic regression on each image's mean features."""

    scaling: Scaling
    means: np.ndarray

    def train(self, places: np.ndarray, rng: np.random.Generator, on_steps: OnSteps) -> Network:
        part, spread = self.task[places], self.means.std(axis=0).mean() or 1
        # The weights set the penalty, whose own argument differs between versions of scikit-learn.
        importance = INVERSE_PENALTY * part.weights / part.weights.mean()
        regression = LogisticRegression(max_iter=1000)
        regression.fit(self._centred(places) / spread, part.labels, importance)
        on_steps(self.recipe.steps)
        weights = regression.coef_.T if self.task.output_count else regression.coef_[0]
        return Network.from_layers([], np.float32(weights / spread), reduction="mean")

    def decisions(self, net: Network, places: np.ndarray) -> np.ndarray:
        return self._centred(places) @ net.output_weights

    def row(self) -> dict[str, Any]:
        return {"windows": "mean", "scale": self.scaling.factor}

    def fitted(self, networks: tuple[Network, ...], link: Link) -> Fitted:
        net = networks[0]  # a regression has one solution, so the others are the same
        centre = np.atleast_1d(self.means.mean(axis=0) @ net.output_weights)
        uncentred = Link(1, tuple((-centre).tolist())).then(link)
        return super().fitted((net,), uncentred)._replace(scaling=self.scaling)

    def _centred(self, places: np.ndarray) -> np.ndarray:
        return self.means[places] - self.means.mean(axis=0)


def _scaling(images: Loaded, patch: int, scale: float | None) -> Scaling:
    smallest, largest = (factor_for(images, n * patch) for n in (FEWEST_PATCHES, MOST_PATCHES))
    factor = scale or min(max(1.0, smallest), largest)
    most = MAX_PATCHES * patch**2
    least = min(round(images.shapes.prod(axis=1).mean() * factor**2 / 2), most)
    return Scaling(factor, Grid(patch, patch), max(least, 1), most, False, shorter_sides(images))


def _features(
    search: Search, images: Loaded, scaling: Scaling, backbone: Backbone, shelf: Shelf
) -> tuple[Moments, np.ndarray]:
    """Shelve each image's standardised local features, and return the mean of all its features."""
    sources, local, progress = images.sources, backbone.local_channels, search.progress
    counter = StepCounter(len(sources), progress and (lambda x: progress(FEATURES_SHARE * x)))
    means = np.empty((len(sources), backbone.channels))

    def compute(index: int) -> np.ndarray:
        features = backbone.features(images.preprocessing.scaled(sources[index], scaling))
        means[index] = features.mean(axis=(0, 1))
        counter.add(1)
        return features[..., :local]

    # The images are sorted by their digests, so the first few are as good as a random draw.
    first = map_images(compute, range(min(MEASURED, len(sources))))
    patches = np.concatenate([each.reshape(-1, local) for each in first])
    moments = Moments(patches.mean(axis=0), patches.std(axis=0) + np.float32(1e-2))

    def store(index: int) -> None:
        features = first[index] if index < len(first) else compute(index)
        shelf[index] = (features - moments.mean) / moments.deviation

    map_images(store, range(len(sources)))
    search.done = FEATURES_SHARE
    return moments, means


def _unusualness(features: np.ndarray) -> np.ndarray:
    """Each patch's squared distance from the mean patch. A defect is seldom an average sight."""
    return np.square(features, dtype=np.float32).sum(axis=2, keepdims=True)

"""The plan on a frozen backbone: the maximum over its patches, and their mean."""

import math
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from ...layers.kinds import Conv
from ...networks.module import PoolCNN
from ...networks.network import Network
from ...training.progress import Progress, StepCounter
from ...training.recipe import Recipe
from ..backbones.backbone import MAX_PATCHES, Backbone
from ..inputs.preprocessing import Loaded, decode
from ..model.link import Link
from ..model.member import Member
from ..views.patches import Patches
from ..views.scanning import PATCHES, Grid, map_images
from .bags import Windows
from .candidates import Candidate, OnSteps, Plan, Setting, what_to_look_for
from .examples import Examples
from .hints import unusual_patches
from .prototypes import on_prototypes
from .store import ArrayStore
from .windows import check_views, factor_for, on_windows, scaled_view, stored_images

HEAD_RECIPE = Recipe(steps=300, batch_size=16, learning_rate=0.003, weight_decay=0.5)
DROPOUT, INVERSE_PENALTY = 0.6, 0.03
# What the best patch and the mean count before any image is held out, if one class is normal. A
# defect is small, so the mean mostly learns how a few defective specimens look. On five inspection
# sets, nested cross-validation erred on 12% with these weights, and on 15% with equal ones.
DEFECT_WEIGHTS = 2, 0.3


class Moments(NamedTuple):
    """Those of each feature. A few vary 20 times as much as the rest, and would drown them."""

    mean: np.ndarray
    deviation: np.ndarray

    def undone(self, standardized: np.ndarray) -> np.ndarray:
        """The features as they were."""
        return standardized * self.deviation + self.mean


def pretrained_plan(
    examples: Examples,
    normal: int | None,
    scale: float | None,
    backbone: Backbone,
    count: int,
    stores: ExitStack,
    progress: Progress | None,
) -> Plan:
    """Compute the features once. They are kept until `stores` is closed."""
    images, scored = examples.images, stored_images(examples)
    view, local = patch_view(images, backbone, scale), backbone.local_channels
    head = PoolCNN("max-pool", (32,), (1,), bounds=(1, 1), outputs=examples.output_count)
    check_views([(view, head.random_network(0, backbone.channels))], images, count)
    store, counter = stores.enter_context(ArrayStore()), StepCounter(len(images), progress)
    means, moments = _features(images, view, scored, store, counter)
    windows, guards = Windows(store, PATCHES, 8, unusual_patches, DROPOUT), []
    if normal is not None:
        view, guard = on_prototypes(
            examples, view, lambda i: moments.undone(store[i]), scored, normal
        )
        guards.append(guard)
    mean = _on_means(examples, view, np.pad(means, [(0, 0), (0, len(guards))]))
    best_weight, mean_weight = (1, 1) if normal is None else DEFECT_WEIGHTS

    def candidates(setting: Setting) -> list[Candidate]:
        start = partial(head.random_network, in_channels=local)
        best = on_windows(examples, view, windows, start, HEAD_RECIPE, setting.background)
        on_view = replace(best, finished=lambda net: _on_view(best.finished(net), view, moments))
        return [on_view.weighted(best_weight), mean.weighted(mean_weight)]

    settings = what_to_look_for(examples, normal)
    return Plan(settings, settings[0], candidates, scored, guards=guards)


def at_training_size(members: tuple[Member, ...], images: Loaded) -> tuple[Member, ...]:
    """A mean does not care for the scale, so alone it need not read a far larger image whole."""
    (first, *others), view = members, members[0].view
    if others or first.locates or not isinstance(view, Patches):
        return members
    largest = max(math.prod(view.working_shape(shape)) for shape in images.shapes.tolist())
    bounded = replace(view.scaled, most_area=max(largest, view.scaled.least_area))
    return (replace(first, view=replace(view, scaled=bounded)),)


def patch_view(images: Loaded, backbone: Backbone, scale: float | None = None) -> Patches:
    """Images keep their size if their mean area is that of 16² to 22² patches."""
    patch = backbone.config.patch_size
    smallest, largest = (factor_for(images, side * patch) for side in (16, 22))
    factor, most = scale or min(max(1.0, smallest), largest), MAX_PATCHES * patch**2
    least = min(round(images.shapes.prod(axis=1).mean() * factor**2 / 2), most)
    return Patches(scaled_view(images, factor, Grid(patch, patch), max(least, 1), most), backbone)


def _features(
    images: Loaded, view: Patches, stored: np.ndarray, store: ArrayStore, counter: StepCounter
) -> tuple[np.ndarray, Moments]:
    """Store some images' local features, standardised. Return the means of all, and the moments."""
    backbone, shapes, sources = view.backbone, images.shapes, images.sources
    means = np.empty((len(images), backbone.channels), np.float32)

    def local_features(index: int) -> np.ndarray:
        decoded = decode(sources[index], view.working_shape)
        features = backbone.features(
            view.scaled.image(images.preprocessing, decoded, shapes[index])
        )
        means[index] = features.mean(axis=(0, 1))
        counter.add(1)
        return features[..., : backbone.local_channels]

    # The images are sorted by their digests, so the first few are as good as a random draw.
    first = map_images(local_features, range(min(len(images), 32)))
    patches = np.concatenate([each.reshape(-1, backbone.local_channels) for each in first])
    moments = Moments(patches.mean(axis=0), patches.std(axis=0) + np.float32(1e-2))

    def keep(index: int) -> None:
        features = first[index] if index < len(first) else local_features(index)
        if index in stored:
            store[index] = (features - moments.mean) / moments.deviation

    map_images(keep, range(len(images)))
    return means, moments


def _on_view(net: Network, view: Patches, moments: Moments) -> Network:
    """From a network for the stored features to the one that reads all, as they come."""
    (conv,) = net.convolutions
    weights = conv.kernel[0, 0] / moments.deviation[:, None]
    kernel = np.pad(weights, [(0, view.channels - len(weights)), (0, 0)])[None, None]
    return replace(net, layers=(Conv(kernel, conv.bias - moments.mean @ weights),))


def _on_means(examples: Examples, view: Patches, means: np.ndarray) -> Candidate:
    """The mean of linear scores, which is a logistic regression on each image's mean features."""
    # A network has no last bias. So the regression does not see the direction of the average
    # image, and its weights then give that image the output 0.
    average = means.mean(axis=0, dtype=np.float64)
    across = means - np.outer(means @ average, average / (average @ average))
    spread = across.std(axis=0).mean() or 1

    def train(learning: np.ndarray, recipe: Recipe, _: object, on_steps: OnSteps) -> Network:
        # The weights set the penalty, whose own argument differs between versions of scikit-learn.
        weights = examples.weights_among(learning)
        regression = LogisticRegression(max_iter=1000).fit(
            across[learning] / spread,
            examples.labels[learning],
            INVERSE_PENALTY * weights / weights.mean(),
        )
        on_steps(recipe.steps)
        slopes = regression.coef_.T if examples.output_count else regression.coef_[0]
        return Network.from_layers([], np.float32(slopes / spread), reduction="mean")

    link = Link.for_loss("logistic", examples.output_count)
    return Candidate(
        view, Recipe(steps=1), train, lambda net, held: means[held] @ net.output_weights, link
    )

"""The plan on a frozen backbone: the maximum over its patches, and their mean."""

import math
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression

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

HEAD_RECIPE = Recipe(steps=400, batch_size=16, learning_rate=0.003, weight_decay=5)
INVERSE_PENALTY = 0.03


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
    windows = Windows(stores.enter_context(ArrayStore()), PATCHES, 8, unusual_patches)
    counter, shapes, sources = StepCounter(len(images), progress), images.shapes, images.sources

    def mean_features(index: int) -> np.ndarray:
        decoded = decode(sources[index], view.working_shape)
        features = backbone.features(
            view.scaled.image(images.preprocessing, decoded, shapes[index])
        )
        if index in scored:
            windows.images[index] = features[..., :local]
        counter.add(1)
        return features.mean(axis=(0, 1))

    means, guards = np.array(map_images(mean_features, range(len(images)))), []
    if normal is not None:
        view, guard = on_prototypes(examples, view, windows, normal)
        guards.append(guard)
    mean = _on_means(examples, view, np.pad(means, [(0, 0), (0, len(guards))]))

    def candidates(setting: Setting) -> list[Candidate]:
        start = partial(head.random_network, in_channels=local)
        best = on_windows(examples, view, windows, start, HEAD_RECIPE, setting.background)
        widened = partial(_with_unread_channels, view.channels - local)
        return [replace(best, finished=lambda net: widened(best.finished(net))), mean]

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


def _with_unread_channels(count: int, net: Network) -> Network:
    (conv,) = net.convolutions
    kernel = np.pad(conv.kernel, [(0, 0), (0, 0), (0, count), (0, 0)])
    return replace(net, layers=(replace(conv, kernel=kernel),))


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

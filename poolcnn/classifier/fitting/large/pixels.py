"""The two ways to score windows of the image itself: on its pixels, or on its fine detail alone."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from ....layers.kinds import Conv
from ....layers.weights import as_random_start
from ....networks.forward import receptive_field
from ....networks.module import PoolCNN
from ....networks.network import Network
from ....training.recipe import Recipe
from ...inputs.preprocessing import Loaded
from ...model.limits import MAX_IMAGE_PIXELS, check_scanning, refusing_the_fit
from ...model.link import Link
from ...model.model import map_images
from ...views.scaling import Scaling
from ...views.scanning import Grid
from ..store import Shelf
from ..task import Fitted, Task
from .learners import Learner, Moves, OnWindows, backgrounds
from .scales import shorter_sides, windows_on

CHANNELS = (8, 16, 32, 32)
RECIPE = Recipe(steps=2000, batch_size=16, learning_rate=0.003, weight_decay=0.5, shift=4)
ROUNDS = 60
# Standardising makes a defect's contrast depend on the rest of its image, and found fewer defects
# than varied exposures did. But those drown images whose deviation is a tiny share of their mean.
FAINT = 0.005
# Fine detail is what a Gaussian blur of this deviation and radius, in working pixels, takes away.
BLUR, REACH = 3, 6


class OnPixels(OnWindows):
    """The best score among windows of the image as it is."""

    @classmethod
    def candidates(
        cls, task: Task, images: Loaded, factor: float, count: int, shelf: Shelf
    ) -> Iterator[Learner]:
        """Shelve the images at this scale, and give a learner for each class to look for."""
        architecture, grid = stack(CHANNELS, task.output_count)
        net = cls.finished(architecture.random_network(0, images.preprocessing.channels))
        scaling = Scaling(
            factor,
            Grid(*receptive_field(net.layers)),
            1,
            MAX_IMAGE_PIXELS,
            cls.standardizes(images),
            shorter_sides(images),
        )
        with refusing_the_fit():
            check_scanning([net] * count, scaling, None)
        sources = images.sources

        def store(index: int) -> None:
            shelf[index] = cls.seen(images.preprocessing.scaled(sources[index], scaling))

        map_images(store, range(len(sources)))
        windows = windows_on(shelf, grid)
        for background in backgrounds(task):
            yield cls(
                task=task,
                recipe=RECIPE,
                architecture=architecture,
                scaling=scaling,
                windows=windows,
                background=background,
                rounds=ROUNDS,
            )

    @staticmethod
    def standardizes(images: Loaded) -> bool:
        """Whether each image is first brought to mean 0 and variance 1."""
        if not images.preprocessing.standardize:
            return False
        means, deviations = images.brightness()
        return bool(np.median(deviations - FAINT * np.abs(means)) < 0)

    @staticmethod
    def seen(image: np.ndarray) -> np.ndarray:
        """What training sees of a prepared image."""
        return image

    @staticmethod
    def finished(net: Network) -> Network:
        """The network that computes from a prepared image what this one does from `seen`."""
        return net

    def start(self, seed: int) -> Network:
        """Each first filter sums to zero, so that it sees edges and not the level of grey."""
        net = super().start(seed)
        first = net.convolutions[0]
        edges = as_random_start(first.kernel - first.kernel.mean(axis=(0, 1)))
        return replace(net, layers=(replace(first, kernel=edges), *net.layers[1:]))

    def fitted(self, networks: tuple[Network, ...], link: Link) -> Fitted:
        return super().fitted(tuple(map(self.finished, networks)), link)

    def move_sets(self) -> list[Moves]:
        light = () if self.scaling.standardize else ("exposures",)
        flips = ("shifts", "mirrors", "flips")
        sets = [(*flips, *light), (*flips, "turns", *light), ("shifts", *light), ("shifts",)]
        return list(dict.fromkeys(sets))


class OnDetail(OnPixels):
    """The same on an image less its blurred copy, where shading cannot drown a thin line."""

    @staticmethod
    def standardizes(images: Loaded) -> bool:
        return True

    @staticmethod
    def seen(image: np.ndarray) -> np.ndarray:
        return _detail(image)[REACH:-REACH, REACH:-REACH]

    @staticmethod
    def finished(net: Network) -> Network:
        """A new first layer computes the detail d. It passes the ReLU as σ(d) − σ(−d)."""
        first = net.convolutions[0]
        identity = np.eye(first.kernel.shape[2], dtype=np.float32)
        dot = np.pad(np.ones((1, 1, 1), np.float32), [(REACH, REACH)] * 2 + [(0, 0)])
        kernel = _detail(dot)[..., None] * np.hstack([identity, -identity])[None, None]
        detail = Conv(kernel, np.zeros(2 * len(identity), np.float32))
        joined = replace(first, kernel=np.concatenate([first.kernel, -first.kernel], axis=2))
        return replace(net, layers=(detail, joined, *net.layers[1:]))

    def row(self) -> dict[str, Any]:
        return super().row() | {"detail": True}


def _detail(image: np.ndarray) -> np.ndarray:
    return image - gaussian_filter(image, BLUR, mode="constant", radius=REACH, axes=(0, 1))


def stack(channels: tuple[int, ...], outputs: int | None) -> tuple[PoolCNN, Grid]:
    """Blocks of one 3×3 convolution with 2×2 max-pooling between them, and their windows."""
    filters, pools = (3,) * len(channels), (2,) * (len(channels) - 1)
    architecture = PoolCNN("max-pool", channels, filters, 1, pools, (1, 1), outputs=outputs)
    return architecture, Grid(*receptive_field(architecture.random_network(0).layers))

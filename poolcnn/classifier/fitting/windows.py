"""Candidates that score every window of an image, and answer with the best score."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...networks.network import Network
from ...training.failures import check_alive
from ...training.recipe import Recipe
from ..inputs.preprocessing import Loaded
from ..limits import check_prediction, refusing_the_fit
from ..model.link import Link
from ..views.scaled import Scaled
from ..views.scanning import Grid
from ..views.view import View
from .bags import Windows, train_on_bags
from .candidates import Candidate, OnSteps
from .examples import Examples

# A training scans about this many images, so storing more would only fill the disk.
MOST_STORED = 1000


def on_windows(
    examples: Examples,
    view: View,
    windows: Windows,
    start: Callable[[int], Network],
    recipe: Recipe,
    background: int | None,
) -> Candidate:
    """Networks that look for all classes but `background`. `start` gives one for a seed."""
    count, stored = examples.output_count, list(windows.images.shapes)

    def train(
        learning: np.ndarray, recipe: Recipe, rng: np.random.Generator, on_steps: OnSteps
    ) -> Network:
        net, learning = start(int(rng.integers(2**32))), np.intersect1d(learning, stored)
        run = train_on_bags(net, windows, examples, learning, background, recipe, rng, on_steps)
        check_alive(run)
        is_sought = np.arange(count)[None] != background if count else True
        return replace(run.network, output_weights=run.network.output_weights * is_sought)

    # With one size of image, bounds make `net(prepare(X))` the maximum over these windows.
    counts = {windows.grid.counts(shape) for shape in windows.images.shapes.values()}
    bounds = counts.pop() if len(counts) == 1 else None
    # A decision speaks for the second of two classes, and the output for the one that is sought.
    link = Link(-1.0 if background == 1 and not count else 1.0, (0.0,) * (count or 1))
    return Candidate(
        view,
        recipe,
        train,
        windows.outputs,
        link,
        background,
        lambda net: replace(net, bounds=bounds),
    )


def check_views(views: Sequence[View], images: Loaded, net: Network, count: int) -> None:
    """Refuse a fit whose model could not be saved with `count` such networks on each view."""
    with refusing_the_fit():
        shapes = [view.check(images.preprocessing, [net]) for view in views]
        check_prediction([(net, shape) for shape in shapes] * count)


def stored_images(examples: Examples) -> np.ndarray:
    """The indices of at most `MOST_STORED` images, taken from each class in turn."""
    order = np.argsort(examples.labels, kind="stable")
    labels = examples.labels[order]
    ranks = np.arange(len(order)) - np.searchsorted(labels, labels)
    return np.sort(order[np.argsort(ranks, kind="stable")[:MOST_STORED]])


def factor_for(images: Loaded, side: float) -> float:
    """The factor that brings the images' mean area to that of a square with this side."""
    return side / math.sqrt(images.shapes.prod(axis=1).mean())


def scaled_view(images: Loaded, factor: float, grid: Grid, least: int, most: int) -> Scaled:
    """The view of these images as they are, with between `least` and `most` working pixels."""
    sides = images.shapes.min(axis=1)
    return Scaled(factor, grid, least, most, False, (int(sides.min()), int(sides.max())))

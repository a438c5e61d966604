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
from .bags import Bags, Windows, train_on_bags
from .candidates import Candidate, OnSteps
from .examples import Examples

# A training scans about this many images, so storing more would only fill the disk.
MOST_STORED = 1000

Start = Callable[[int], Network]  # gives a random network for a seed


def on_windows(
    examples: Examples,
    view: View,
    windows: Windows,
    start: Start,
    recipe: Recipe,
    background: int | None,
    made_up: bool = False,
) -> Candidate:
    """Networks that look for all classes but `background`.

    With `made_up` they see only that class, and look for the defects that are painted onto it.
    """
    count = examples.output_count

    def train(
        learning: np.ndarray, recipe: Recipe, rng: np.random.Generator, on_steps: OnSteps
    ) -> Network:
        net = start(int(rng.integers(2**32)))
        learning = learning[examples.labels[learning] == background] if made_up else learning
        bags = Bags(windows, examples, learning, background, recipe.shift, rng, made_up)
        check_alive(run := train_on_bags(net, bags, recipe, on_steps))
        return looking_past(background, run.network, count)

    # With one size of image, bounds make `net(prepare(X))` the maximum over these windows.
    counts = {windows.grid.counts(shape) for shape in windows.images.shapes.values()}
    bounds = counts.pop() if len(counts) == 1 else None
    return Candidate(
        view,
        recipe,
        train,
        windows.outputs,
        link_past(background, count),
        background,
        lambda net: replace(net, bounds=bounds),
    )


def looking_past(background: int | None, net: Network, count: int | None) -> Network:
    """With `count` outputs, that of the background is zero. A single output serves all others."""
    if not count:
        return net
    weights = net.output_weights.reshape(len(net.output_weights), -1)
    return replace(net, output_weights=weights * (np.arange(count)[None] != background))


def link_past(background: int | None, count: int | None) -> Link:
    """A decision speaks for the second of two classes, and an output for the one that is sought."""
    return Link(-1.0 if background == 1 and not count else 1.0, (0.0,) * (count or 1))


def check_views(scans: Sequence[tuple[View, Network]], images: Loaded, count: int) -> None:
    """Refuse a fit whose model could not be saved with `count` such networks on each view."""
    with refusing_the_fit():
        shapes = [(net, view.check(images.preprocessing, [net])) for view, net in scans]
        check_prediction(shapes * count)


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

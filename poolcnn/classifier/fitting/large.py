"""The plan for large images from scratch: many windows at several scales, and two frames."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np

from ...training.recipe import Recipe
from ..inputs.preprocessing import Loaded, decode
from ..limits import MAX_IMAGE_PIXELS
from ..views.scaled import Scaled
from ..views.scanning import Grid, map_images
from .architecture import choose_architecture, stack
from .bags import Windows
from .candidates import CLEARLY_BETTER, Candidate, Plan, Setting, what_to_look_for
from .examples import Examples
from .folds import FOLDS
from .frames import default_recipe, in_frame
from .hints import unusual_texture
from .store import ArrayStore
from .windows import Start, check_views, factor_for, on_windows, scaled_view, stored_images

CHANNELS = (8, 16, 32, 32)
WINDOW_RECIPE = Recipe(
    batch_size=16,
    learning_rate=0.003,
    weight_decay=0.5,
    shift=4,
    mirror=True,
    flip=True,
    exposure=1.6,
)
# Made-up defects are new at every scan, so there is little to learn by heart.
GUARD_RECIPE = replace(
    WINDOW_RECIPE, steps=500, learning_rate=0.015, weight_decay=0.1, shift=2, exposure=1
)


def large_plan(
    examples: Examples, normal: int | None, scale: float | None, count: int, stores: ExitStack
) -> Plan:
    """Prepare the images in every view. They are kept until `stores` is closed."""
    images = examples.images
    start, grid = _starter(CHANNELS, examples.output_count, images)
    views = [] if examples.are_all_normal else _views(images, grid, scale)
    windows, guards = _prepared(examples, dict.fromkeys(views, start), normal, scale, count, stores)

    # The larger the images are, the more windows a network has to rule out.
    usual = replace(WINDOW_RECIPE, steps=int(np.clip(4 / factor_for(images, 1), 800, 1600)))

    def candidates(setting: Setting) -> list[Candidate]:
        found = []
        for view in views:
            # A standardised image has the same values in any light.
            recipe = replace(usual, exposure=1) if view.standardize else usual
            recipe = setting.applied_to(recipe)
            found.append(
                on_windows(examples, view, windows[view], start, recipe, setting.background)
            )
        return found + ([] if scale else _frames(examples, setting))

    settings = what_to_look_for(examples, normal)
    settings.append(settings[0]._replace(without=("mirror", "flip"), margin=CLEARLY_BETTER))
    # Without a normal class there is no rule to fall back on, and one view may see nothing.
    screened = len(views) if normal is None else 1
    return Plan(settings, settings[0], candidates, stored_images(examples), screened, guards)


def with_guards(plan: Plan, examples: Examples, normal: int, stores: ExitStack) -> Plan:
    """Another plan, with the guards of this one."""
    _, guards = _prepared(examples, {}, normal, None, FOLDS, stores)
    return plan._replace(scored=stored_images(examples), guards=guards)


def _prepared(
    examples: Examples,
    views: dict[Scaled, Start],
    normal: int | None,
    scale: float | None,
    count: int,
    stores: ExitStack,
) -> tuple[dict[Scaled, Windows], list[Candidate]]:
    """The stored images in these views, and the guards. Each image is decoded once for all."""
    images = examples.images
    guarded = {} if normal is None else _guard_views(images, scale)
    scans = [(view, start(0)) for view, start in (views | guarded).items()]
    check_views(scans, images, count)
    windows = {
        view: Windows(stores.enter_context(ArrayStore()), view.grid, 32, unusual_texture)
        for view, _ in scans
    }
    shapes, sources = images.shapes.tolist(), images.sources

    def store(index: int) -> None:
        decoded = decode(sources[index], lambda shape: max(v.working_shape(shape) for v in windows))
        for view, own in windows.items():
            own.images[index] = view.image(images.preprocessing, decoded, shapes[index])

    map_images(store, stored_images(examples).tolist())
    return windows, [
        on_windows(examples, view, windows[view], start, GUARD_RECIPE, normal, made_up=True)
        for view, start in guarded.items()
    ]


def _views(images: Loaded, grid: Grid, scale: float | None) -> list[Scaled]:
    """The pixels and their fine detail at about 224², and at 448² if that shows far more."""
    usual, fine = (scale or min(factor_for(images, side), 1.0) for side in (224, 448))
    first = scaled_view(images, usual, grid, 1, MAX_IMAGE_PIXELS)
    views = [first, replace(first, standardize=True, blur=3)]
    return views + [replace(first, factor=fine)] * (fine > 1.4 * usual)


def _guard_views(images: Loaded, scale: float | None) -> dict[Scaled, Start]:
    """Small windows at about 224² for thin lines, and large ones at a third of that for stains."""
    fine, found = scale or max(min(factor_for(images, 224), 1.0), factor_for(images, 64)), {}
    for channels, factor in ((16, 16, 32), fine), (CHANNELS, fine / 3):
        start, grid = _starter(channels, None, images)
        found[scaled_view(images, factor, grid, 1, MAX_IMAGE_PIXELS // 4)] = start
    return found


def _starter(channels: tuple[int, ...], outputs: int | None, images: Loaded) -> tuple[Start, Grid]:
    architecture, grid = stack(channels, outputs)
    return partial(architecture.random_network, in_channels=images.preprocessing.channels), grid


def _frames(examples: Examples, setting: Setting) -> list[Candidate]:
    """One window on the standardised image, and the mean over small ones on the image as it is."""
    frame, outputs = examples.images.preprocessing.image_shape, examples.output_count
    one = choose_architecture("max-pool", None, None, None, None, frame, outputs)
    recipe = default_recipe(one, (len(examples), *frame, examples.images.preprocessing.channels))
    recipe, (small, grid) = setting.applied_to(recipe), stack((8, 16, 48), outputs)
    found = [in_frame(examples, one, recipe, standardize=True)]
    if min(bounds := grid.counts(frame)) > 1:
        mean = small.clone(bounds=bounds, image_shape=frame, reduction="mean")
        found.append(in_frame(examples, mean, recipe, standardize=False))
    return found

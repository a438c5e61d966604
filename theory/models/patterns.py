"""Searches a model for a background on which η is low, and a pattern on which it is high.

The search needs only values of η, so it suits any g. Its seed is fixed: what it finds is part of
the distribution of the images, which has to be the same in every call.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .general import CombinedModel, Model

GENERATIONS, POPULATION, STRENGTHS = 40, 96, 33
# The background gets the most noise that takes up no more than this share of η's range.
NOISES, NOISE_SHARE = (0.5, 0.25, 0.12, 0.06, 0.03, 0.01), 0.25


class Scene(NamedTuple):
    """How to paint images for a model.

    Attributes:
        tile: Repeated, it is the background.
        noise: The share of uniform noise that is mixed into the background.
        pattern: What is blended into the background, at a multiple of `stride`.
        etas: The typical η at evenly spaced strengths of the blend. It never falls.
    """

    tile: np.ndarray
    noise: float
    pattern: np.ndarray
    stride: int
    etas: np.ndarray = np.zeros(0)

    def paint(self, strengths: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
        """One image for each strength, with its pattern at a random place."""
        count, side = len(strengths), len(self.pattern)
        images = rng.random((count, size, size), np.float32)
        images *= self.noise
        images += (1 - self.noise) * _tiled(self.tile[None], size)
        corners = self.stride * rng.integers((size - side) // self.stride + 1, size=(count, 2))
        for image, (i, j), strength in zip(images, corners, strengths, strict=True):
            square = image[i : i + side, j : j + side]
            square += strength * (self.pattern - square)
        return images.clip(0, 1, out=images)


@lru_cache(maxsize=16)
def scene_for(model: Model) -> Scene:
    """The scene whose strengths take η from about its lowest to about its highest value."""
    rng, side = np.random.default_rng(0), model.window
    # A tile of this side repeats in step with the pooling windows.
    period = max(side // model.stride, 2) * model.stride
    tile = _search(period, lambda tiles: -_found(model, _tiled(tiles, side + period - 1)), rng)
    pattern = _search(side, model.eta, rng)

    def typical(scene: Scene, strengths: np.ndarray, size: int, count: int) -> np.ndarray:
        images = scene.paint(np.repeat(strengths, count), size, rng)
        return np.median(np.reshape(model.eta(images), (-1, count)), axis=1)

    lowest, highest = typical(Scene(tile, 0, pattern, model.stride), np.arange(2), 3 * side, 9)
    if not highest > lowest + 1e-6:
        raise ValueError(
            f"no pattern was found that raises the model's η above {lowest:g}, its value on "
            "an empty background; make images of your own and give them to label_images"
        )
    # Noise reaches further on a larger image, so it is judged on a large one.
    for noise in NOISES:
        scene = Scene(tile, noise, pattern, model.stride)
        (floor,) = typical(scene, np.zeros(1), max(127, 3 * side), 3)
        if floor <= lowest + NOISE_SHARE * (highest - lowest):
            break
    etas = typical(scene, np.linspace(0, 1, STRENGTHS), 3 * side, 9)
    return scene._replace(etas=np.maximum.accumulate(etas.clip(floor)))


def _found(model: Model, images: np.ndarray) -> np.ndarray:
    """How much the global maxima find. A pattern can add to that, but never take from it."""
    if isinstance(model, CombinedModel):
        return np.sum([_found(part, images) for part in model.models], axis=0)
    return model.eta(images)


def _tiled(tiles: np.ndarray, size: int) -> np.ndarray:
    places = np.arange(size) % tiles.shape[1]
    return tiles[:, places[:, None], places]


def _search(
    side: int, score: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """The best square found by starting from a plain grey and repainting random rectangles."""
    greys = np.linspace(0, 1, 9, dtype=np.float32)
    squares = greys[:, None, None] * np.ones((side, side), np.float32)
    for generation in range(GENERATIONS):
        best = squares[np.argmax(score(squares))]
        squares = np.repeat(best[None], POPULATION, axis=0)
        # The first square stays as it is, and wins ties. Early on, several changes at once
        # lead off the plateaus that clipping and minima make.
        for square in squares[1:]:
            for _ in range(1 + rng.integers(max(8 - generation, 1))):
                i, j = rng.integers(side, size=2)
                rows, columns = np.ceil((side / 2) ** rng.uniform(-0.5, 1, 2)).astype(int)
                square[i : i + rows, j : j + columns] = rng.choice([0, 1, rng.choice(greys)])
    return best

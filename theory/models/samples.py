"""Labelled images whose η and Bayes risk are known.

On independent uniform pixels a model's global maximum saturates and η barely varies, so these
samplers plant a pattern. For the patch and the parts the background lies below ½, where the first
level gives 0, and a part of strength A has the brightness (1 + A)/2.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from poolcnn.checks import whole

from ..hypotheses import require_probabilities
from .general import Model
from .hierarchy import Feature, HierarchicalModel
from .patterns import scene_for
from .roughness import BRIGHT, DARK, rough_model

Seed = int | list[int] | tuple[int, ...] | np.random.Generator

# A model is applied to at most this many pixels at a time, since it holds all of its maps.
PIXELS_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class Sample:
    """Draws of (X, Y).

    Attributes:
        images: (n, d, d), in [0, 1].
        labels: 0 or 1.
        eta: P(Y = 1 | X) for each image.
        bayes_risk: E min(η, 1 − η), the least error that a classifier can have.
        model: The model that gives `eta` from `images`.
    """

    images: np.ndarray
    labels: np.ndarray
    eta: np.ndarray
    bayes_risk: float
    model: Model


def _mean(*values: Any) -> Any:
    return sum(values) / 4


def _least(*values: Any) -> Any:
    a, b, c, d = values
    return a.clip(max=b).clip(max=c.clip(max=d))


def _strength(brightness: Any) -> Any:
    return (2 * brightness - 1).clip(0, 1)


PATCH_MODEL = HierarchicalModel(
    [[Feature(lambda *x: _strength(_mean(*x)))], [Feature(_mean)], [Feature(_mean)]], (2, 2)
)
PARTS_MODEL = HierarchicalModel(
    [
        [Feature(lambda *x: _strength(_least(*x)))],
        [Feature(_least)],
        [Feature(lambda a, b, c, d: (a + d - 1).clip(0, 1))],
    ],
    (2, 2),
)
UNIFORM_BAYES_RISK = 0.25  # the integral of min(η, 1 − η) over [0, 1]


def planted_patch(n: int, image_size: int, seed: Seed) -> Sample:
    """One 8×8 patch of uniform strength A, anywhere. Then η = A, and the Bayes risk is ¼.

    The model has level 3 and pools (2, 2); g₁ = clip(2·mean − 1, 0, 1) and g₂ = g₃ = mean.
    """
    rng = np.random.default_rng(seed)
    images = _background(rng, n, whole("image_size", image_size, 8))
    eta = rng.random(n)
    _plant(images, rng.integers(image_size - 7, size=(n, 2)), 8, eta)
    return Sample(images, _labels(rng, eta), eta, UNIFORM_BAYES_RISK, PATCH_MODEL)


def planted_parts(n: int, image_size: int, seed: Seed) -> Sample:
    """Two 4×4 parts of strengths A and B, with η = A + B − 1 uniform, so the Bayes risk is ¼.

    The second part lies 4 to 7 pixels below the first, and 4 to 7 to its right: the local pooling
    absorbs that play. A lone decoy of strength 1 makes the brightest pixel 1 in every image.
    The model has level 3 and pools (2, 2); g₁ = clip(2·min − 1, 0, 1), g₂ = min and
    g₃(a, b, c, d) = clip(a + d − 1, 0, 1).
    """
    rng = np.random.default_rng(seed)
    images = _background(rng, n, whole("image_size", image_size, 23))
    eta, share = rng.random((2, n))

    # After both poolings a part is one entry of the map: the 4×4 cell that holds its corner.
    cells = (image_size - 3) // 4
    cell = rng.integers(cells - 1, size=(n, 2))
    near, far = np.sort(rng.integers(4, size=(2, n, 2)), axis=0)
    _plant(images, 4 * cell + near, 4, 1 - (1 - eta) * share)
    _plant(images, 4 * (cell + 1) + far, 4, 1 - (1 - eta) * (1 - share))

    # A free row of cells keeps the decoy from touching a part, or from pairing with one.
    decoy = rng.integers(cells, size=(n, 2))
    decoy[:, 0] = (cell[:, 0] + 3 + rng.integers(cells - 4, size=n)) % cells
    _plant(images, 4 * decoy + rng.integers(4, size=(n, 2)), 4, np.ones(n))
    return Sample(images, _labels(rng, eta), eta, UNIFORM_BAYES_RISK, PARTS_MODEL)


def planted_texture(
    n: int, image_size: int, seed: Seed, *, smoothness: float = 1, level: int = 1
) -> Sample:
    """A square of 2^l × 2^l random bright pixels, whose η has the smoothness p and no more.

    Each level has one g, made of noise in eight octaves, and pools of 2. The g's are 0 on the dark
    background, so η has the same distribution at every image size. No small network equals them,
    so a learner has to trade approximation against estimation, as in Theorem 1.

    Args:
        n: The number of images.
        image_size: Their side, at least 2^l.
        seed: Decides the pixels, the places and the labels, but not the model.
        smoothness: p, from 1 to below 3.
        level: l.
    """
    model, rng = rough_model(smoothness, level), np.random.default_rng(seed)
    side = 2**level
    images = _background(rng, n, whole("image_size", image_size, side), DARK)
    squares = rng.uniform(BRIGHT, 1, (n, side, side)).astype(np.float32)
    corners = model.stride * rng.integers((image_size - side) // model.stride + 1, size=(n, 2))
    _paste(images, corners, side, squares)
    return replace(label_images(model, squares, rng), images=images)


def planted_sample(
    model: Model, n: int, image_size: int, seed: Seed, *, stretch: bool = True
) -> Sample:
    """Images on which any model's η is spread about evenly.

    A search finds a background on which η is low and a pattern on which it is high. Each image is
    that background with noise, and the pattern blended in at a random place and strength. The
    search depends on the model alone, so samples with different seeds have one distribution.

    Args:
        model: Any model. The search takes a second or so, once for each.
        n: The number of images.
        image_size: Their side, at least `model.window`.
        seed: Decides the noise, the places, the strengths and the labels.
        stretch: Many models never come near 0 or 1, and some never cross ½. By default the range
            that the search found is therefore stretched linearly onto [0, 1], and `Sample.model`
            is the model with that one change to its last function. With False, η is the given
            model's own, spread over that range.

    Examples:
        >>> model = theory.random_model(features=(2,), pools=(2,), seed=0)
        >>> sample = theory.planted_sample(model, 1000, image_size=15, seed=0)
        >>> print(sample.eta.min() < 0.05, sample.eta.max() > 0.95)
        True True
    """
    whole("image_size", image_size, model.window)
    rng, scene = np.random.default_rng(seed), scene_for(model)
    low, high = scene.etas[[0, -1]].tolist()
    wanted = rng.uniform(low, high, whole("n", n))
    strengths = np.interp(wanted, scene.etas, np.linspace(0, 1, len(scene.etas)))
    if stretch and (low, high) != (0, 1):
        model = model.followed_by(lambda eta: ((eta - low) / (high - low)).clip(0, 1))
    return label_images(model, scene.paint(strengths, image_size, rng), rng)


def label_images(model: Model, images: np.ndarray, seed: Seed) -> Sample:
    """Draw Y from any model. The Bayes risk is that of an X drawn uniformly from `images`."""
    pieces = np.array_split(images, min(np.size(images) // PIXELS_AT_ONCE + 1, len(images)))
    eta = np.concatenate([model.eta(piece) for piece in pieces])
    require_probabilities(eta, "the model's values", "clip its last g to [0, 1]")
    labels = _labels(np.random.default_rng(seed), eta)
    return Sample(images, labels, eta, float(np.minimum(eta, 1 - eta).mean()), model)


def _background(rng: np.random.Generator, n: int, size: int, brightest: float = 0.5) -> np.ndarray:
    images = rng.random((whole("n", n), size, size), np.float32)
    images *= brightest
    return images


def _plant(images: np.ndarray, corners: np.ndarray, side: int, strengths: np.ndarray) -> None:
    _paste(images, corners, side, (1 + strengths[:, None, None]) / 2)


def _paste(images: np.ndarray, corners: np.ndarray, side: int, pixels: np.ndarray) -> None:
    squares = np.lib.stride_tricks.sliding_window_view(images, (side, side), (1, 2), writeable=True)
    squares[np.arange(len(images)), *corners.T] = pixels


def _labels(rng: np.random.Generator, eta: np.ndarray) -> np.ndarray:
    return (rng.random(len(eta)) < eta).astype(int)

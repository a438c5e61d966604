"""Made-up defects, painted onto windows of normal images, so that a network needs no real ones."""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter

SHAPES = 1024
# A fainter change would be lost in the surface's own grain. One of the small area needs twice this.
LEAST_CONTRAST, SMALL_AREA = 0.08, 40


def with_defects(windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Windows (N, side, side, C), each with a blob or a line near its centre.

    That is filled from another window or from the window's own transpose, or it is made darker or
    brighter.
    """
    windows = windows.astype(np.float32)
    count, side, _, channels = windows.shape
    masks = _shapes(side)[rng.integers(SHAPES, size=count)]
    each = count, 1, 1, 1
    kind = rng.integers(4, size=each)
    fills = np.where(kind == 0, rng.permutation(windows), windows)
    fills = np.where(kind == 1, windows.transpose(0, 2, 1, 3), fills)
    gains = np.where(kind == 2, rng.uniform(0, 1.8, each), 1).astype(np.float32)
    changes = masks * (gains * fills - windows)

    areas = np.square(masks).sum(axis=(1, 2), keepdims=True)
    least = LEAST_CONTRAST * (1 + np.sqrt(SMALL_AREA / areas))
    energies = np.square(changes).mean(axis=3, keepdims=True).sum(axis=(1, 2), keepdims=True)
    is_faint = energies < least**2 * areas
    shifts = rng.choice([-1, 1], each) * least * 3 ** rng.random(each)
    tints = rng.normal(1, 0.3, (count, 1, 1, channels))
    return windows + changes + masks * (is_faint * shifts * tints).astype(np.float32)


@cache
def _shapes(side: int) -> np.ndarray:
    """(SHAPES, side, side, 1), between 0 and 1: ragged ellipses, from dots and lines to patches."""
    rng, each = np.random.default_rng(0), (SHAPES, 1, 1)
    rows, columns = np.mgrid[:side, :side][:, None] - side / 2 + rng.uniform(-3, 3, (2, *each))
    bends = gaussian_filter(rng.normal(0, 15, (2, SHAPES, side, side)), (0, 0, 4, 4))
    angles = rng.uniform(0, np.pi, each)
    along = rows * np.cos(angles) + columns * np.sin(angles) + bends[0]
    across = columns * np.cos(angles) - rows * np.sin(angles) + bends[1]
    lengths = 3 * (side / 3) ** rng.random(each)
    widths = 0.6 * (lengths.clip(max=side / 3) / 0.6) ** rng.random(each)
    depth = widths * (1 - np.hypot(along / lengths, across / widths))
    softness = 1 + widths * rng.uniform(0, 0.5, each)
    return (depth / softness + 0.5).clip(0, 1).astype(np.float32)[..., None]

"""Models whose g's have a given smoothness p and no more, on which Theorem 1's exponent can show.

A g is built from noise in octaves. Octave j interpolates random values on a lattice of spacing
2^(−j) in the cube, and has the amplitude 2^(−jp). So every octave adds equally to the derivatives
of order p, while any higher derivative grows geometrically with the octaves. Each octave also has
about 16 times as many values to be learned as the one before, which is what makes a function of
four arguments hard. A sum of a few waves would not be.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from poolcnn.checks import whole

from .hierarchy import Feature, HierarchicalModel

OCTAVES = 8
# The random values repeat after this many cells, which are more than any sample here resolves.
PERIOD = 16
# A g is 0 if an argument is below DARK, and is rough where all four lie between BRIGHT and 1.
DARK, BRIGHT = 0.25, 0.5
# With this factor before the tanh, a g's values spread over most of their range.
CONTRAST = 1.0


@dataclass(frozen=True, eq=False)
class RoughFunction:
    """A g in NumPy. On bright arguments its values lie between `least` and 1.

    Attributes:
        lattices: The random values, as (octaves, PERIOD, PERIOD, PERIOD, PERIOD).
    """

    smoothness: float
    lattices: np.ndarray
    least: float

    def __call__(self, *arguments: Any) -> np.ndarray:
        """g, entry by entry."""
        points = np.array(arguments, float)
        values = np.array(_ease((points - DARK) / (BRIGHT - DARK)).prod(axis=0))
        lit = values > 0  # most of an image is background, where the noise is not needed
        noise = self._noise((points[:, lit] - BRIGHT) / (1 - BRIGHT))
        values[lit] *= self.least + (1 - self.least) * (1 + np.tanh(CONTRAST * noise)) / 2
        return values

    def _noise(self, points: np.ndarray) -> np.ndarray:
        total = np.zeros(points.shape[1])
        for octave, lattice in enumerate(self.lattices):
            cells, places = np.divmod(points * 2**octave, 1)
            far = _ease(places)
            sides = [
                [(cell % PERIOD, 1 - share), ((cell + 1) % PERIOD, share)]
                for cell, share in zip(cells.astype(int), far, strict=True)
            ]
            amplitude = 2 ** (-octave * self.smoothness)
            for (i, a), (j, b), (k, c), (m, d) in product(*sides):
                total += amplitude * a * b * c * d * lattice[i, j, k, m]
        return total


@lru_cache(maxsize=16)
def rough_model(smoothness: float, level: int) -> HierarchicalModel:
    """The model with one rough g in each level, and pools of 2. All p share their lattices."""
    if not 1 <= smoothness < 3:
        raise ValueError(
            f"smoothness must be at least 1 and below 3, which is that of the interpolation; "
            f"got {smoothness}"
        )
    shape = (whole("level", level), OCTAVES, *[PERIOD] * 4)
    *lower, last = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), shape)
    # A lower level gives bright values, so that the next one is rough on them too.
    functions = [RoughFunction(smoothness, each, BRIGHT) for each in lower]
    functions.append(RoughFunction(smoothness, last, 0))
    return HierarchicalModel([[Feature(g)] for g in functions], (2,) * (level - 1))


def _ease(x: np.ndarray) -> np.ndarray:
    """Rises from 0 at 0 to 1 at 1, and has two continuous derivatives."""
    x = x.clip(0, 1)
    return x * x * x * (10 + x * (6 * x - 15))

"""Images at one magnification, each with its own shape, for a network that scans all windows."""

import math
from dataclasses import dataclass

import numpy as np

from ...checks import Shape
from .scanning import Grid

# Just over a half, so that the coarser floats of an exported graph round a tie the same way.
ROUNDING = 0.501


@dataclass(frozen=True)
class Scaling:
    """How an image of any size is prepared without a common frame.

    Attributes:
        factor: Working pixels for each pixel of the image, along a side.
        grid: The windows. Working sides are whole multiples of their stride.
        least_area: An image that would get fewer working pixels is enlarged to about this many.
        most_area: One that would get more is reduced to about this many.
        standardize: Whether each image is brought to mean 0 and variance 1.
        shorter_sides: The least and the greatest shorter side among the training images.
    """

    factor: float
    grid: Grid
    least_area: int
    most_area: int
    standardize: bool
    shorter_sides: tuple[int, int]

    def counts(self, shape: Shape) -> Shape:
        """The rows and columns of windows for an image of this size."""
        area, stride = math.prod(shape), self.grid.stride
        factor = math.sqrt(np.clip(area * self.factor**2, self.least_area, self.most_area) / area)
        counts = np.clip(np.multiply(shape, factor / stride) + ROUNDING, 1, self.most_windows)
        return int(counts[0]), int(counts[1])

    @property
    def most_windows(self) -> int:
        """The number of windows in `most_area`."""
        return self.most_area // self.grid.stride**2

    def working_shape(self, shape: Shape) -> Shape:
        """The size to which an image of this size is brought."""
        rows, columns = self.counts(shape)
        return rows * self.grid.stride, columns * self.grid.stride

    def with_margin(self, image: np.ndarray) -> np.ndarray:
        """Repeat the border of (H, W, C), so that windows can be centred on it too."""
        return np.pad(image, [(self.grid.margin,) * 2] * 2 + [(0, 0)], mode="edge")

"""What the sizes of the training images say about their scale and their tiles."""

import math

from ...inputs.preprocessing import Loaded
from ...views.scanning import Grid
from ..bags import Windows
from ..store import Shelf


def factor_for(images: Loaded, side: float) -> float:
    """The factor that brings the images' mean area to that of a square with this side."""
    return side / math.sqrt(images.shapes.prod(axis=1).mean())


def shorter_sides(images: Loaded) -> tuple[int, int]:
    """The least and the greatest shorter side."""
    sides = images.shapes.min(axis=1)
    return int(sides.min()), int(sides.max())


def windows_on(shelf: Shelf, grid: Grid) -> Windows:
    """The windows of the images on a shelf, in the tiles that suit their sizes."""
    return Windows(shelf, grid, grid.tile_for(shelf.shapes.values()))

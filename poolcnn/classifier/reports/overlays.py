"""Pictures of images with their winning windows."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from ...atomic import write_atomically
from ..inputs.forms import Source, shape_of
from ..inputs.preprocessing import Preprocessing
from ..model.answers import Answer
from ..model.locating import Window
from ..model.model import Model
from ..model.predicting import Predictions

LARGEST_SIDE = 4096  # a photo of 200 megapixels would take 2.4 GB as floats
_SMALLEST_SIDE = 256


class Overlay:
    """An image, ready to be shown with a window that is given in its own pixels."""

    def __init__(self, preprocessing: Preprocessing, source: Source, answer: Answer) -> None:
        pixels = displayable(preprocessing.original(source, at_least=LARGEST_SIDE))
        self.picture = Image.fromarray(np.round(255 * pixels).astype(np.uint8))
        self.shape = shape_of(source)
        self.window = answer.window or Window(0, 0, *self.shape)

    def whole(self, side: int | None = None) -> Image.Image:
        """The whole image with this longer side; by default its own, unless that is tiny."""
        return self._drawn(
            Window(0, 0, *self.shape), side or max(*self.picture.size, _SMALLEST_SIDE)
        )

    def close_up(self, side: int) -> Image.Image | None:
        """The window's surroundings, if they are only a small part of the image."""
        top, left, bottom, right = self.window
        length = max(3 * max(bottom - top, right - left), max(self.shape) / 16)
        if 2 * length > max(self.shape):
            return None
        rows, columns = (
            _around((start + end) / 2, length, size)
            for start, end, size in zip((top, left), (bottom, right), self.shape, strict=True)
        )
        return self._drawn(Window(rows[0], columns[0], rows[1], columns[1]), side)

    def _drawn(self, view: Window, side: int) -> Image.Image:
        top, left, bottom, right = view
        zoom = side / max(bottom - top, right - left)
        size = max(round(zoom * (right - left)), 1), max(round(zoom * (bottom - top)), 1)
        extent = np.tile(self.picture.size, 2)
        box: Any = np.array([left, top, right, bottom]) / np.tile(self.shape[::-1], 2) * extent
        picture = self.picture.resize(size, Image.Resampling.BICUBIC, tuple(box.clip(0, extent)))
        own = self.window
        corners = zoom * (np.array([own.left, own.top, own.right, own.bottom]) - [left, top] * 2)
        width, pen = max(round(np.sqrt(np.prod(size)) / 200), 1), ImageDraw.Draw(picture)
        # Both lines lie outside the window, so that they hide nothing in it.
        for colour, reach, thickness in (("black", 4, 4), ("gold", 3, 2)):
            grown = corners + reach * width * np.array([-1, -1, 1, 1])
            pen.rectangle(grown.tolist(), outline=colour, width=thickness * width)
        return picture


def write_overlays(
    model: Model, found: Predictions, folder: Path, progress: Callable[[float], object]
) -> None:
    """Save a PNG for each image. Its row's number comes first, since names need not differ."""
    folder.mkdir(parents=True, exist_ok=True)
    rows, digits = (
        zip(found.names, found.sources, found.answers, strict=True),
        len(str(len(found.names))),
    )
    for number, (name, source, answer) in enumerate(rows, start=1):
        stem = re.sub(r"[^\w.-]", "_", Path(name).stem)[:50]
        picture = Overlay(model.preprocessing, source, answer).whole()
        write_atomically(folder / f"{number:0{digits}}-{stem}.window.png", encoded(picture, "PNG"))
        progress(number / len(found.names))


def displayable(image: np.ndarray) -> np.ndarray:
    """Any (H, W, C) as RGB between 0 and 1."""
    if image.shape[2] != 3:
        image = image.mean(axis=2, keepdims=True).repeat(3, axis=2)
    low, high = min(image.min(), 0), max(image.max(), 1)
    return (image - low) / (high - low)


def encoded(picture: Image.Image, form: str) -> bytes:
    """The bytes of a file in one of Pillow's formats."""
    content = io.BytesIO()
    picture.save(content, form, quality=88)
    return content.getvalue()


def _around(centre: float, length: float, size: int) -> tuple[float, float]:
    """A span of this length within (0, size), as nearly centred as it can be."""
    start = max(min(centre - length / 2, size - length), 0)
    return start, min(start + length, size)

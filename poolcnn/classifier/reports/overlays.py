"""Pictures of images with their winning windows."""

import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...atomic import write_atomically
from ...text import printable
from ..inputs.forms import Source, shape_of
from ..inputs.preprocessing import Preprocessing
from ..model.answers import Answer, Found
from ..model.locating import Window
from ..model.model import Model
from ..model.predicting import Predictions

LARGEST_SIDE = 4096  # a photo of 200 megapixels would take 2.4 GB as floats
_SMALLEST_SIDE = 256


class Overlay:
    """An image, ready to be shown with some answers' windows, which are in its own pixels."""

    def __init__(
        self,
        preprocessing: Preprocessing,
        source: Source,
        answers: Sequence[Answer],
        colour: str = "gold",
    ) -> None:
        pixels = displayable(preprocessing.original(source, at_least=LARGEST_SIDE))
        self.picture = Image.fromarray(np.round(255 * pixels).astype(np.uint8))
        self.shape, self.colour = shape_of(source), colour
        self.windows = [each.window for each in answers if each.window]

    def whole(self, side: int | None = None) -> Image.Image:
        """The whole image with this longer side; by default its own, unless it is tiny or thin."""
        thick = min(_SMALLEST_SIDE // 2 * max(self.shape) // min(self.shape), 8 * LARGEST_SIDE)
        side = side or max(*self.picture.size, _SMALLEST_SIDE, thick)
        return self._drawn(Window(0, 0, *self.shape), side)

    def close_up(self, side: int) -> Image.Image | None:
        """The first window's surroundings, if they are only a small part of the image."""
        top, left, bottom, right = self.windows[0]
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
        width, pen = _line_width(picture), ImageDraw.Draw(picture)
        for own in self.windows:
            corners = zoom * (
                np.array([own.left, own.top, own.right, own.bottom]) - [left, top] * 2
            )
            # Both lines lie outside the window, so that they hide nothing in it.
            for colour, reach, thickness in (("black", 4, 4), (self.colour, 3, 2)):
                grown = corners + reach * width * np.array([-1, -1, 1, 1])
                pen.rectangle(grown.tolist(), outline=colour, width=thickness * width)
        return picture


def write_overlays(
    model: Model, predictions: Predictions, folder: Path, progress: Callable[[float], object]
) -> None:
    """Save a PNG for each image. Its number comes first, since names need not differ."""
    folder.mkdir(parents=True, exist_ok=True)
    count = len(predictions.names)
    for number, (name, found) in enumerate(
        zip(predictions.names, predictions.found, strict=True), 1
    ):
        stem = re.sub(r"[^\w.-]", "_", Path(name).stem)[:50]
        path = folder / f"{number:0{len(str(count))}}-{stem}.window.png"
        write_atomically(path, encoded(_with_verdict(model, found), "PNG"))
        progress(number / count)


def _with_verdict(model: Model, found: Found) -> Image.Image:
    """Green and without a box if the image passes, red after an alarm, and otherwise gold."""
    answer, colour = found.answer, "gold"
    if model.normal is not None and answer.label != model.classes[model.normal]:
        colour = "tomato"
    elif model.normal is not None and not answer.unlike:
        colour = "limegreen"
    boxed = [] if colour == "limegreen" else found.places or [answer]
    picture = Overlay(model.preprocessing, found.source, boxed, colour).whole()
    text = f"{printable(answer.label)[:40]} {answer.probability:.2f}" + ", unlike" * answer.unlike
    font, pen = ImageFont.load_default(8 + 6 * _line_width(picture)), ImageDraw.Draw(picture)
    # The words go to the side on which they do not hide the first window.
    is_high = answer.window and answer.window.top + answer.window.bottom < shape_of(found.source)[0]
    corner, anchor = ((2, picture.height - 2), "ld") if is_high else ((2, 2), "la")
    pen.rectangle(np.add(pen.textbbox(corner, text, font, anchor), [-2, -2, 2, 2]).tolist(), colour)
    pen.text(corner, text, "black", font, anchor)
    return picture


def _line_width(picture: Image.Image) -> int:
    shorter = min(picture.size)
    return max(round(np.sqrt(shorter * min(max(picture.size), 4 * shorter)) / 200), 1)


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

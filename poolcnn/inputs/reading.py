"""Turning files and arrays into float32 pixels, a bounded piece at a time."""

from collections.abc import Callable, Iterator

import joblib
import numpy as np
from PIL import Image

from ..checks import Shape
from ..threads import in_threads
from .forms import Source
from .images import read_image, visible_pixels
from .resizing import letterbox
from .values import ValueScale

LUMA = (0.299, 0.587, 0.114)  # ITU-R 601

_DETAIL = 4  # files are decoded at no less than this multiple of the working size
_PIECE_VALUES = 2**22  # large arrays become floats in pieces of this many values
_MAX_THREADS = 4  # each holds a decoded photo


def map_pieces(read: Callable[[Source], np.ndarray], sources: list[Source]) -> list[np.ndarray]:
    """Apply `read` to each file and to each piece of an array, in order."""
    threads = min(joblib.cpu_count(), _MAX_THREADS)
    return in_threads(read, list(_pieces(sources)), threads)  # decoding releases the GIL


def read_piece(source: Source, values: ValueScale, frame: Shape | None = None) -> np.ndarray:
    """Return (N, H, W, C) with white at 1. Files keep only the detail that `frame` can use."""
    if isinstance(source, np.ndarray):
        return values.scaled(source)
    at_least = _DETAIL * max(frame) if frame else None
    if isinstance(source, Image.Image):
        return np.atleast_3d(visible_pixels(source.copy(), at_least))[None]
    return np.atleast_3d(read_image(source, at_least=at_least))[None]


def conformed(images: np.ndarray, frame: Shape, channels: int) -> np.ndarray:
    """Bring (N, H, W, C) to the given size and number of channels."""
    images = letterbox(images, frame)
    given = images.shape[3]
    if given == channels:
        return images
    if (given, channels) == (1, 3):
        return images.repeat(3, axis=3)
    if (given, channels) == (3, 1):
        return images @ np.array(LUMA, np.float32)[:, None]
    raise ValueError(
        f"An image has {given} channels where {channels} are needed, and only grey and RGB are "
        "converted. For RGBA arrays, pass X[..., :3] or the files themselves."
    )


def _pieces(sources: list[Source]) -> Iterator[Source]:
    for source in sources:
        if isinstance(source, np.ndarray):
            step = max(_PIECE_VALUES // source[0].size, 1)
            yield from (source[i : i + step] for i in range(0, len(source), step))
        else:
            yield source

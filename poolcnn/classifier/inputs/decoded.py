"""What a decoder hands over, and the steps from there to the pixels that a viewer shows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...checks import Shape
from .profiles import to_srgb

MAX_PIXELS, MAX_BYTES = 250_000_000, 2**30


class Header(NamedTuple):
    """What is known of an image before it is decoded: its upright size, channels and type."""

    shape: Shape
    channels: int
    dtype: np.dtype


@dataclass(frozen=True)
class Decoded:
    """Pixels as a file stores them.

    Attributes:
        colours: (H, W, C). `uint8` and `uint16` use their full range; other types have no scale.
        alpha: The opacity (H, W), of the same type.
        orientation: The EXIF orientation, from 1 to 8.
        profile: The ICC colour profile.
    """

    colours: np.ndarray
    alpha: np.ndarray | None = None
    orientation: int = 1
    profile: bytes | None = None

    def visible(self, at_least: int | None) -> np.ndarray:
        """(H, W, C), upright, over white and in sRGB, reduced as `read_image` describes."""
        pixels = self.colours if self.alpha is None else _over_white(self.colours, self.alpha)
        pixels = _upright(pixels, self.orientation)
        if not has_own_scale(pixels.dtype):  # these stay whole, to be treated as arrays are
            if not np.isfinite(pixels).all():
                raise ValueError("it contains NaN or infinity")
            return pixels
        if at_least and (factor := max(pixels.shape[:2]) // at_least) > 1:
            pixels = np.dstack([_reduced(plane, factor) for plane in np.moveaxis(pixels, 2, 0)])
        return to_srgb(pixels, self.profile)


class Opened(NamedTuple):
    """An open image. `decode(at_least)` may skip detail that a longer side of that length lacks."""

    header: Header
    decode: Callable[[int | None], Decoded]


def check_size(header: Header) -> None:
    """Refuse an image that is too large, before it is decoded."""
    pixels = math.prod(header.shape)
    if pixels * max(header.channels / 3, 1) > MAX_PIXELS:
        raise ValueError(f"it has more than the limit of {MAX_PIXELS:,} pixels")
    check_bytes(pixels * header.channels, header.dtype)


def check_alone(count: int, kind: str) -> None:
    """Refuse a file of several pictures, since an answer for the first would pass for all."""
    if count > 1:
        raise ValueError(
            f"it holds {count:,} {kind}, and only one image can be judged; save each as a file, or "
            "pass them as arrays"
        )


def check_bytes(values: int, dtype: np.dtype) -> None:
    """Refuse too many bytes. Types without a scale get half, since they are never reduced."""
    count, limit = values * dtype.itemsize, MAX_BYTES if has_own_scale(dtype) else MAX_BYTES // 2
    if count > limit:
        raise ValueError(f"it decodes to {count >> 20:,} MiB, and the limit is {limit >> 20:,} MiB")


def has_own_scale(dtype: np.dtype) -> bool:
    """Whether the type says which value is white."""
    return dtype.kind == "b" or (dtype.kind == "u" and dtype.itemsize <= 2)


def white_of(dtype: np.dtype) -> int:
    """The largest value of an integer type, and 1 for the others."""
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


def in_full_range(pixels: np.ndarray, bits: int) -> np.ndarray:
    """Stretch 1 to 15 bits to the 8 or 16 that hold them."""
    pixels = pixels.astype(np.uint8) if pixels.dtype.kind == "b" else pixels
    if not has_own_scale(pixels.dtype) or bits == 8 * pixels.itemsize:
        return pixels
    levels = np.linspace(0, white_of(pixels.dtype), 2**bits)
    return np.rint(levels).astype(pixels.dtype)[pixels]


def upright_shape(height: int, width: int, orientation: int) -> Shape:
    """The size after the EXIF orientation is applied."""
    return (width, height) if orientation in (5, 6, 7, 8) else (height, width)


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    pixels = pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def _over_white(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    white = white_of(colours.dtype)
    if alpha.min() >= white:
        return colours
    opacity, result = alpha / np.float32(white), np.empty_like(colours)
    for channel in range(colours.shape[2]):  # one at a time, since a photo is large as floats
        plane = white - opacity * (np.float32(white) - colours[..., channel])
        result[..., channel] = plane if colours.dtype.kind == "f" else np.rint(plane)
    return result


def _reduced(plane: np.ndarray, factor: int) -> np.ndarray:
    # Pillow cannot reduce 16-bit images, but it can reduce 32-bit ones.
    image = Image.fromarray(plane if plane.dtype == np.uint8 else plane.astype(np.int32))
    return np.asarray(image.reduce(factor), plane.dtype)

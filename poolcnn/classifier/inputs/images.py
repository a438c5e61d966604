"""Reading image files as a viewer shows them."""

import contextlib
import io
import os
import threading
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile

from .decoded import Header, Opened, check_size, has_own_scale, white_of
from .pillow import open_file, open_image

Picture = str | os.PathLike | Image.Image | io.BytesIO

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_loading = threading.Lock()  # one Pillow image may be in `X` twice, and so in two threads


def read_image(path: str | os.PathLike[str], *, at_least: int | None = None) -> np.ndarray:
    """Read a PNG, JPEG, TIFF, BMP, WebP, GIF, AVIF, HEIC, JPEG 2000, PGM or PPM file.

    The EXIF orientation and the colour profile are applied, and transparency is laid over white.

    Args:
        path: The file. Its content decides the format, not its name.
        at_least: If given, an image is reduced by a whole factor while it is read, as far as its
            longer side stays at least this long. That saves most of a photo's time and memory.

    Returns:
        float32 values in [0, 1], of shape (H, W) for grey and otherwise (H, W, C). A file of
        floats, signed or 32-bit integers has no white, so its values and its size are kept.

    Raises:
        OSError: If the file cannot be opened.
        ValueError: If it is broken, is of another format, holds several frames or pages, has more
            than 250 million pixels, or decodes to more than 1 GiB (half of that for floats, signed
            and 32-bit integers).
    """
    pixels = read_pixels(path, at_least)
    white = white_of(pixels.dtype) if has_own_scale(pixels.dtype) else 1
    return np.divide(pixels[..., 0] if pixels.shape[2] == 1 else pixels, white, dtype=np.float32)


def read_pixels(picture: Picture, at_least: int | None = None) -> np.ndarray:
    """Return the pixels of `read_image` as (H, W, C), in the file's own type."""
    with _opened(picture) as opened:
        return opened.decode(at_least).visible(at_least)


def read_header(picture: Picture) -> Header:
    """Return the size, channels and type that `read_pixels` would give, without decoding."""
    with _opened(picture) as opened:
        return opened.header


def file_behind(image: Image.Image) -> Picture:
    """The file that a Pillow image was opened from, unless the image has been changed since.

    Pillow misreads some files, so reading them anew makes an image give what its path gives.
    """
    if not isinstance(image, ImageFile.ImageFile):
        return image
    with contextlib.suppress(Exception):  # if the file is gone, the image itself is used
        file: Picture = os.fsdecode(image.filename)
        if not file and image.fp:
            image.fp.seek(0)
            file = io.BytesIO(image.fp.read())
        with Image.open(file) as fresh:  # type: ignore[arg-type]
            alike = (fresh.size, fresh.mode, fresh.tell()) == (image.size, image.mode, image.tell())
            if alike and (image.tile or _content(fresh) == _content(image)):  # tile: not yet loaded
                return file
    return image


def name_of(picture: Picture) -> str:
    """What to call a picture in a message."""
    return os.fspath(picture) if isinstance(picture, str | os.PathLike) else "A Pillow image in X"


def _content(image: Image.Image) -> tuple[bytes, list[int] | None]:
    return image.tobytes(), image.getpalette()


@contextlib.contextmanager
def _opened(picture: Picture) -> Iterator[Opened]:
    with contextlib.ExitStack() as stack:
        source: Image.Image | BinaryIO
        if isinstance(picture, str | os.PathLike):
            source = stack.enter_context(open(picture, "rb"))  # noqa: PTH123 - keeps the spelling
        else:
            source = io.BytesIO(picture.getvalue()) if isinstance(picture, io.BytesIO) else picture
        try:
            opened = _open(source)
            check_size(opened.header)
            yield opened
        except Exception as error:  # Decoders raise many types on damaged files.
            raise ValueError(f"{name_of(picture)}: cannot read the image: {error}") from None


def _open(source: Image.Image | BinaryIO) -> Opened:
    if isinstance(source, Image.Image):
        with _loading:
            source.load()
            return open_image(source)
    if source.read(4) in _TIFF_STARTS:
        from .tiff import open_tiff  # only TIFF files should pay for importing its library

        source.seek(0)
        return open_tiff(source) or open_file(source)
    return open_file(source)

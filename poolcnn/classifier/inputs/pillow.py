"""Every format but TIFF, and images in memory, read by Pillow."""

import contextlib
import io
import threading
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from .decoded import MAX_PIXELS, Decoded, Header, Opened, check_alone, in_full_range, upright_shape
from .profiles import to_srgb

FORMATS = "PNG, JPEG, TIFF, BMP, WebP, GIF, AVIF, HEIC, JPEG 2000, PGM, PPM"

_COMMON, _RARE = ("PNG", "JPEG", "BMP", "GIF", "PPM"), ("WEBP", "AVIF", "JPEG2000", "TIFF")
# Those of an MPO or HEIC file are side images of a main one, such as depth maps.
_WITH_FRAMES = ("PNG", "GIF", "WEBP", "AVIF")
_DEEP_GREY = {"I": "i4", "F": "f4"} | dict.fromkeys(("I;16", "I;16B", "I;16L", "I;16N"), "u2")
_GREY = ("1", "L", "LA", "La", *_DEEP_GREY)
_JPEG_END = b"\xff\xd9"
_CODESTREAM, _DEPTH_OFFSET = b"\xff\x4f\xff\x51", 42  # of JPEG 2000: its start, and its first depth
_reading_a_header = threading.Lock()


def open_file(file: BinaryIO) -> Opened:
    """Open a file by its content."""
    file.seek(0)
    start = file.read(26)
    image = _identified(file, start)
    if image.format in _WITH_FRAMES:
        check_alone(getattr(image, "n_frames", 1), "frames")
    opened = open_image(image)

    def decode(at_least: int | None) -> Decoded:
        try:
            return _decoded(_drafted(image, at_least))
        except OSError:
            if image.format in ("JPEG", "MPO") and (mended := _with_end_marker(file, at_least)):
                return mended
            raise

    if image.format == "PNG" and start[24] == 16:  # bytes 24 and 25 are its depth and colour type
        return _open_deep(file, image, 3 if start[25] & 2 else 1, bits=16)
    if image.format == "JPEG2000" and image.mode != "CMYK":
        file.seek(0)
        content = file.read()
        # The highest bit marks signed values, and the others hold the number of bits less one.
        if (depth := content[content.index(_CODESTREAM) + _DEPTH_OFFSET] % 128) >= 8:
            return _open_deep(file, image, opened.header.channels, bits=depth + 1)
    return Opened(opened.header, decode)


def _open_deep(file: BinaryIO, image: Image.Image, channels: int, bits: int) -> Opened:
    """Pillow cuts colour to 8 bits, and in a JPEG 2000 the brightest values then wrap to black."""

    def decode(_: int | None) -> Decoded:
        import imagecodecs

        file.seek(0)
        codec = imagecodecs.png_decode if image.format == "PNG" else imagecodecs.jpeg2k_decode
        pixels = np.atleast_3d(codec(file.read()))
        if pixels.dtype.kind == "i":  # signed values are centred on grey
            pixels = pixels.astype(np.int32) + 2 ** (bits - 1)
        pixels = pixels >> (bits - 16) if bits > 16 else pixels
        pixels = in_full_range(pixels.astype(np.uint16, copy=False), min(bits, 16))
        alpha = pixels[..., channels] if pixels.shape[2] > channels else None
        profile = image.info.get("icc_profile")
        return Decoded(pixels[..., :channels], alpha, _orientation(image), profile)

    return Opened(Header(open_image(image).header.shape, channels, np.dtype("u2")), decode)


def open_image(image: Image.Image) -> Opened:
    """Describe a Pillow image."""
    shape = upright_shape(image.height, image.width, _orientation(image))
    header = Header(shape, 1 if image.mode in _GREY else 3, _dtype(image))
    return Opened(header, lambda _: _decoded(image))


@contextlib.contextmanager
def _our_pixel_limit() -> Iterator[None]:
    """While a header is read, our limit replaces Pillow's, which is below a phone's photos."""
    with _reading_a_header:
        own, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = own


@_our_pixel_limit()
def _identified(file: BinaryIO, start: bytes) -> Image.Image:
    """Do what `Image.open` does, for our formats, and leave a size beyond the limit to us."""
    for register, formats in ((Image.preinit, _COMMON), (Image.init, _RARE)):
        register()
        for factory, accepts in (Image.OPEN[name] for name in formats if name in Image.OPEN):
            if accepts and accepts(start) is True:
                with contextlib.suppress(SyntaxError):  # a plugin's way to say "not my format"
                    file.seek(0)
                    return factory(file, "")
    if not start.startswith((b"ftyphei", b"ftypmif1"), 4):
        raise ValueError(f"it is not an image in a known format ({FORMATS})")
    try:
        from pi_heif import HeifImageFile
    except ImportError:
        raise ValueError("HEIC needs the extra `heic`; run: pip install pi-heif") from None
    file.seek(0)
    return HeifImageFile(file)


def _drafted(image: Image.Image, at_least: int | None) -> Image.Image:
    """Let a JPEG skip its fine detail while it is decoded."""
    if at_least and image.format in ("JPEG", "MPO") and (factor := max(image.size) // at_least) > 1:
        image.draft(None, (max(image.width // factor, 1), max(image.height // factor, 1)))
    return image


def _decoded(image: Image.Image) -> Decoded:
    image.load()
    orientation, profile = _orientation(image), image.info.get("icc_profile")
    if image.mode in _DEEP_GREY:
        return Decoded(np.asarray(image, _dtype(image))[..., None], None, orientation, profile)
    if image.mode == "CMYK" and (rgb := to_srgb(np.asarray(image), profile)).shape[2] == 3:
        return Decoded(rgb, None, orientation)
    mode = "L" if image.mode in _GREY else "RGB"
    if image.has_transparency_data:
        pixels = np.asarray(image.convert(f"{mode}A"))
        return Decoded(pixels[..., :-1], pixels[..., -1], orientation, profile)
    pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return Decoded(np.atleast_3d(pixels), None, orientation, profile)


def _with_end_marker(file: BinaryIO, at_least: int | None) -> Decoded | None:
    """Decode a JPEG that lacks its end marker. None if it also lacks pixels.

    The decoder makes up whatever is missing before the marker. So the file is completed in two
    ways, and it is whole if both give the same picture.
    """
    file.seek(0)
    content = file.read().removesuffix(_JPEG_END[:1])
    endings = (filler * 64 + _JPEG_END for filler in (b"\x00", b"\x6d"))
    images = (_identified(io.BytesIO(content + ending), content[:16]) for ending in endings)
    first, second = (_decoded(_drafted(image, at_least)) for image in images)
    return first if np.array_equal(first.colours, second.colours) else None


def _dtype(image: Image.Image) -> np.dtype:
    is_deep_pgm = (image.format, image.mode) == ("PPM", "I")  # 16 bits, which Pillow holds in 32
    return np.dtype("u2" if is_deep_pgm else _DEEP_GREY.get(image.mode, "u1"))


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these itself
        return 1
    try:  # The method of the base class, since PNG's own decodes the whole image.
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    except Exception:  # Damaged metadata are no reason to refuse the pixels.
        return 1

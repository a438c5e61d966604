"""Reading image files as a viewer shows them."""

import os

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF")
MAX_PIXELS = 80_000_000

_DEEP_GREY_MODES = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
_GREY_MODES = ("1", "L", "LA", "La")


def read_image(path: str | os.PathLike[str], *, at_least: int | None = None) -> np.ndarray:
    """Read a PNG, JPEG, TIFF, BMP, WebP or GIF file.

    The EXIF orientation is applied, transparency is laid over white, and of several frames the
    first is taken.

    Args:
        path: The file. Its content decides the format, not its name.
        at_least: If given, an image is reduced by a whole factor while it is read, as far as its
            longer side stays at least this long. That saves most of a photo's time and memory.

    Returns:
        float32 values in [0, 1], of shape (H, W) for grey and (H, W, 3) for colour.

    Raises:
        OSError: If the file cannot be opened.
        ValueError: If it is broken, is of another format, or has more than 80 million pixels.
    """
    with open(path, "rb") as file:  # noqa: PTH123 - the error then names the path as it was given
        try:
            image = Image.open(file, formats=FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            return visible_pixels(image, at_least)
        except UnidentifiedImageError:
            cause = f"not an image in a known format ({', '.join(FORMATS)})"
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            cause = f"the image has more than the limit of {MAX_PIXELS:,} pixels; reduce it first"
        except Exception as error:  # Pillow's decoders raise many types on damaged files.
            cause = f"cannot read the image: {error}"
    raise ValueError(f"{os.fspath(path)}: {cause}")


def visible_pixels(image: Image.Image, at_least: int | None = None) -> np.ndarray:
    """Return what `read_image` returns, for an open Pillow image."""
    if at_least and (factor := max(image.size) // at_least) > 1:
        # JPEG can skip the fine detail while decoding.
        image.draft(None, (max(image.width // factor, 1), max(image.height // factor, 1)))
    image.load()
    tags = dict(getattr(image, "tag_v2", {}))  # a rotated copy has no TIFF tags
    image = ImageOps.exif_transpose(image)
    image = _deep_grey(image, tags) if image.mode in _DEEP_GREY_MODES else _over_white(image)
    if at_least and (factor := max(image.size) // at_least) > 1:
        image = image.reduce(factor)
    return np.asarray(image, np.float32) / np.float32(1 if image.mode == "F" else 255)


def _over_white(image: Image.Image) -> Image.Image:
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def _deep_grey(image: Image.Image, tiff_tags: dict) -> Image.Image:
    """Scale grey of more than 8 bits to [0, 1]; Pillow's own conversion would clip it at 255."""
    bits = min(tiff_tags.get(ExifTags.Base.BitsPerSample, (16,))[0], 16)
    white = 1 if image.mode == "F" else 2**bits - 1
    values = np.array(image, np.float32)
    if not (values.min() >= 0 and values.max() <= white):
        raise ValueError(
            f"its values run from {values.min():g} to {values.max():g}, outside 0 to {white}; "
            "save it with 8 or 16 bits, or pass the values as an array"
        )
    if "transparency" in image.info:
        values[values == image.info["transparency"]] = white
    values /= white
    white_is_zero = tiff_tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    return Image.fromarray(1 - values if white_is_zero else values)

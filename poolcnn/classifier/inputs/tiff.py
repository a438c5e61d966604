"""TIFF files, read by tifffile."""

from dataclasses import replace
from math import prod
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from .decoded import (
    Decoded,
    Header,
    Opened,
    check_alone,
    check_bytes,
    in_full_range,
    upright_shape,
    white_of,
)
from .pillow import open_image

# tifffile names axes by letters: Y and X are rows and columns, C and S channels, and T is time.
_CHANNEL_AXES, _IMAGE_AXES = "CS", "YXCS"
# Without these, tifffile joins the other files of an OME or Micro-Manager set to the one it opens.
_ALONE: dict[str, Any] = {"_multifile": False, "is_mmstack": False, "is_ndtiff": False}
_RAW = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_CANON_RAW = b"CR\x02"  # follows the TIFF header; the raw page itself is unmarked
_SIDE_IMAGES = ("Thumbnail", "Label", "Macro", "Overview", "Map")  # of a slide scanner
_LEAST_OPAQUE = 0.01  # of the visible pixels; a measurement may saturate in a few


def open_tiff(file: BinaryIO) -> Opened | None:
    """Open a grey, RGB, CMYK or multi-channel TIFF. None for a palette, Lab and the like."""
    series, *others = _pictures(file)
    page = series.keyframe
    if series.dtype.kind not in "buif":
        raise ValueError(f"its values are of the type {series.dtype}")
    axes = list(zip(series.axes, series.shape, strict=True))
    channels = int(np.prod([size for axis, size in axes if axis in _CHANNEL_AXES]))
    # A page is decoded with all its depth, and a tile even where it reaches past the page.
    values = max(prod(page.shaped) * (channels // page.samplesperpixel), prod(page.chunks))
    check_bytes(values, series.dtype)
    pages = prod(size for axis, size in axes if axis not in _IMAGE_AXES)
    pages += sum(len(other) for other in others if not _is_side_image(other, page))
    is_grey = channels == 1 and page.photometric != PHOTOMETRIC.PALETTE
    if pages > 1 and is_grey and "T" not in series.axes:
        raise ValueError(
            f"it is a stack of {pages} grey pages, and does not say whether they are channels of "
            "one image or separate images; mark them as channels (in ImageJ: Stack to Hyperstack), "
            "or save each page as a file"
        )
    check_alone(pages, "pages")
    if not _is_plain(page, channels):
        if page.offset != page.parent.pages.first.offset:  # Pillow would read the preview
            raise ValueError("it begins with a preview, and its picture is neither grey nor RGB")
        return None
    kinds: Any = page.extrasamples if channels == page.samplesperpixel else ()
    has_alpha = bool(kinds) and kinds[-1] != EXTRASAMPLE.UNSPECIFIED
    orientation = page.tags.valueof("Orientation", 1)

    def decode(_: int | None) -> Decoded:
        pixels = in_full_range(_channels_last(series), page.bitspersample)
        colours, alpha = (pixels[..., :-1], pixels[..., -1]) if has_alpha else (pixels, None)
        white = white_of(pixels.dtype)
        if has_alpha and kinds[-1] == EXTRASAMPLE.UNASSALPHA:
            alpha = _opacity(pixels[..., -1])
        if has_alpha and kinds[-1] == EXTRASAMPLE.ASSOCALPHA:  # already multiplied by the opacity
            colours, alpha = (
                np.minimum(colours, pixels[..., -1:]) + (white - pixels[..., -1:]),
                None,
            )
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            colours = 1 - colours if colours.dtype.kind == "f" else ~colours
        return Decoded(colours, alpha, orientation, page.tags.valueof("InterColorProfile"))

    def decode_inks(_: int | None) -> Decoded:
        inks = decode(None)
        levels = np.rint(inks.colours * np.float32(255 / white_of(inks.colours.dtype)))
        image = Image.frombytes("CMYK", levels.shape[1::-1], levels.astype(np.uint8).tobytes())
        image.info["icc_profile"] = inks.profile
        return replace(open_image(image).decode(None), orientation=orientation)

    shape = upright_shape(page.imagelength, page.imagewidth, orientation)
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return Opened(Header(shape, 3, np.dtype(np.uint8)), decode_inks)
    dtype = np.dtype(np.uint8 if series.dtype.kind == "b" else series.dtype)
    return Opened(Header(shape, channels - has_alpha, dtype), decode)


def _pictures(file: BinaryIO) -> list[Any]:
    """The series of pages in this one file, with the previews last."""
    is_canon_raw = file.read(11)[8:] == _CANON_RAW
    file.seek(0)
    tiff = tifffile.TiffFile(file, **_ALONE)
    if is_canon_raw or tiff.is_dng or any(s.keyframe.photometric in _RAW for s in tiff.series):
        raise ValueError("it holds a camera's raw data; develop it, and save it as TIFF or PNG")
    return sorted(tiff.series, key=lambda series: series.keyframe.is_reduced)


def _is_side_image(series: Any, main: Any) -> bool:
    """Whether a series only goes with the main page. Not all writers mark their thumbnails."""
    page = series.keyframe
    sides = (page.imagelength, main.imagelength), (page.imagewidth, main.imagewidth)
    is_small = all(2 * own <= full + 1 for own, full in sides)
    return is_small or page.is_reduced or page.is_mask or series.name in _SIDE_IMAGES


def _is_plain(page: Any, channels: int) -> bool:
    """Whether tifffile's values are levels of light or of the four inks."""
    match page.photometric:
        case PHOTOMETRIC.PALETTE:  # in a stack of channels, it only tints the display
            return channels > 1 and not page.extrasamples
        case PHOTOMETRIC.YCBCR:  # the JPEG decoder gives RGB
            return bool(
                page.compression == COMPRESSION.JPEG and page.planarconfig == PLANARCONFIG.CONTIG
            )
        case PHOTOMETRIC.SEPARATED:
            return channels == 4
    return page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)


def _opacity(alpha: np.ndarray) -> np.ndarray | None:
    """The channel that is marked as opacity, or None if it is opaque on another scale, as 4,095 is.

    Some writers put that mark on every fourth channel, which would fade the other three to white.
    """
    white, top = white_of(alpha.dtype), alpha.max()
    opaque = np.count_nonzero(alpha == white)
    if opaque >= _LEAST_OPAQUE * np.count_nonzero(alpha):
        return alpha
    if alpha.min() == top:
        return alpha if white / 4 < top < white else None
    raise ValueError(
        f"its last channel is marked as transparency, but is opaque ({white}) in only {opaque:,} "
        f"of {alpha.size:,} pixels; if it is a measurement, save it as one (in tifffile: "
        'metadata={"axes": "CYX"} and photometric="minisblack"), and otherwise as PNG'
    )


def _channels_last(series: Any) -> np.ndarray:
    """The only image of a series as (H, W, C)."""
    page = series.keyframe
    # `shaped` is (separate samples, depth, rows, columns, interleaved samples).
    planes = series.asarray().reshape(-1, *page.shaped).transpose(3, 4, 0, 1, 2, 5)
    return planes.reshape(page.imagelength, page.imagewidth, -1)

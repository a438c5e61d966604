"""From a file's ICC colour profile to sRGB."""

import functools

import numpy as np

_SPACES = {1: "gray", 3: "rgb", 4: "cmyk"}


def to_srgb(pixels: np.ndarray, profile: bytes | None) -> np.ndarray:
    """Convert `uint8` or `uint16` grey, RGB or CMYK (H, W, C). Grey stays grey.

    Like a viewer, this ignores a profile that is damaged or is for other channels.
    """
    if not profile or not _changes_colours(profile, pixels.shape[2]):
        return pixels
    return _converted(pixels, profile)


@functools.lru_cache(maxsize=16)
def _changes_colours(profile: bytes, channels: int) -> bool:
    """Most profiles are copies of sRGB, whose conversion would add only time and rounding."""
    if channels not in _SPACES:
        return False
    grid = (51 * np.indices([6] * channels, np.uint8)).reshape(channels, -1, 1).transpose(1, 2, 0)
    try:
        converted = _converted(grid, profile)
    except RuntimeError:
        return False
    return converted.shape != grid.shape or not np.allclose(converted, grid, rtol=0, atol=1)


def _converted(pixels: np.ndarray, profile: bytes) -> np.ndarray:
    import imagecodecs  # Pillow's own colour management has only 8 bits

    is_grey = pixels.shape[2] == 1
    rgb = imagecodecs.cms_transform(
        np.ascontiguousarray(pixels[..., 0] if is_grey else pixels),
        profile,
        imagecodecs.cms_profile("srgb"),
        colorspace=_SPACES[pixels.shape[2]],
        outcolorspace="rgb",
        planar=False,
        outplanar=False,
    )
    return rgb[..., 1:2] if is_grey else rgb

"""Which number means white.

`uint8`, `uint16` and `bool` say so themselves, in arrays and in files. For floats and other
integers the scale is settled once, on the training images. Later images are never rescaled by what
they contain: where their values contradict that scale, they are refused.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .decoded import has_own_scale, white_of

_OVERSHOOT = 1.125  # bicubic resizing leaves values a little outside their range
_FEWEST_TO_JUDGE = 32  # fewer values than this say nothing about their scale
_PIXELS = (1, 2, 3)


class Extent(NamedTuple):
    """The range of values in each image of an array, which is all that their scale is told from.

    Attributes:
        dtype: The array's type.
        lows: Each image's least value.
        highs: Each image's greatest value.
        fractional: Whether each image lies in [0, 1] and has values between the two.
    """

    dtype: np.dtype
    lows: np.ndarray
    highs: np.ndarray
    fractional: np.ndarray

    @classmethod
    def of(cls, array: np.ndarray) -> "Extent":
        """Measure (N, H, W, C)."""
        lows, highs = array.min(axis=_PIXELS).astype(float), array.max(axis=_PIXELS).astype(float)
        fractional = np.zeros(len(array), bool)
        if array.dtype.kind == "f" and array[0].size >= _FEWEST_TO_JUDGE:
            fractional = (lows >= 0) & (highs <= 1) & ((array > 0) & (array < 1)).any(axis=_PIXELS)
        return cls(array.dtype, lows, highs, fractional)

    @property
    def peaks(self) -> np.ndarray:
        """Each image's greatest magnitude."""
        return np.maximum(self.highs, -self.lows)

    @property
    def extremes(self) -> np.ndarray:
        """Each image's least value if it has negative ones, and otherwise its greatest."""
        return np.where(self.lows < 0, self.lows, self.highs)

    def looks_smaller(self, white: float, signed: bool) -> np.ndarray:
        """For each image, whether it would fit a usual scale below `white`, and is not blank."""
        if white < 2 and not signed:
            return np.zeros(len(self.lows), bool)
        smaller_white = 255 if white >= 4 * 255 else 1
        fits = (self.lows >= 0) & (self.highs > 0) & (self.highs <= smaller_white)
        looks_standardised = self.lows < np.minimum(-self.highs / 8, -0.25)
        return fits if signed else fits | looks_standardised


@dataclass(frozen=True)
class ValueScale:
    """The scale of the training images.

    Attributes:
        white: What their values were divided by.
        typed: Whether they all carried their own scale. Floats are then taken to be in [0, 1].
        own_units: Whether they were on no usual scale, like counts or standardised values. `white`
            is then their largest magnitude, and divides arrays of every type.
        signed: Whether they had clearly negative values.
        dark_count: How many were so dark that they looked like images on a smaller scale. Later
            images may be as dark, if they resemble these.
        dark_low: The least of their `Extent.extremes`.
        dark_high: The greatest of them.
    """

    white: float = 255.0
    typed: bool = True
    own_units: bool = False
    signed: bool = False
    dark_count: int = 0
    dark_low: float = 0.0
    dark_high: float = 0.0

    @classmethod
    def fit(cls, extents: Sequence[Extent]) -> "ValueScale":
        """Settle the scale from the training images."""
        if not extents:
            return cls()
        untyped = [extent for extent in extents if not has_own_scale(extent.dtype)]
        white, own_units, signed = float(max(white_of(e.dtype) for e in extents)), False, False
        if untyped:
            peak = max(float(extent.peaks.max()) for extent in untyped)
            signed = min(float(extent.lows.min()) for extent in untyped) < (1 - _OVERSHOOT) * peak
            if not signed and peak <= _OVERSHOOT:
                return cls(1.0, typed=False)
            own_units = signed or not 32 < peak <= 255 * _OVERSHOOT
            white = peak if own_units else 255.0
        # From 0 to 255, an image that lies in [0, 1] would hold only 0 and 1.
        if not own_units and any(extent.fractional.any() for extent in untyped):
            raise ValueError(
                "X mixes images with values from 0 to 1 and images with values from 0 to 255; "
                "bring them to one scale."
            )
        judged = untyped or extents
        dark = np.concatenate([e.extremes[e.looks_smaller(white, signed)] for e in judged])
        dark_range = (float(dark.min()), float(dark.max())) if len(dark) else (0.0, 0.0)
        return cls(white, not untyped, own_units, signed, len(dark), *dark_range)

    def divisor(self, dtype: np.dtype) -> float:
        """The value that means white in an array of this type."""
        if self.own_units:
            return self.white
        if has_own_scale(dtype):
            return float(white_of(dtype))
        return 1.0 if self.typed and dtype.kind == "f" else self.white

    def check_file(self, name: str, pixels: np.ndarray) -> None:
        """Refuse a file, decoded to (1, H, W, C), that is plainly on another scale."""
        if has_own_scale(pixels.dtype):
            self.check_ordinary_file(name)
        else:
            self.check([pixels], name)

    def check_ordinary_file(self, name: str) -> None:
        """Refuse a file that has its own white, if the training values had none."""
        if self.own_units:
            raise ValueError(
                f"{name} runs from black to white, but the training images are on a scale of their "
                f"own (up to {self.white:g}); give all images that scale, or fit on such files."
            )

    def check(self, arrays: Sequence[np.ndarray], name: str, are_rows: bool = False) -> None:
        """Refuse arrays (N, H, W, C) if an image in them is plainly on another scale."""
        judged = [(array, Extent.of(array)) for array in arrays if self._needs_check(array)]
        for array, extent in judged:
            wrong = self._is_outside(array, extent, are_rows) | self._is_too_dark(extent)
            if wrong.any():
                raise self._refusal(name, array[wrong.argmax()])
        # In units of their own, a few images may lie in [0, 1] by chance, but not all of them.
        if self.own_units and sum(len(array) for array, _ in judged) > self.dark_count:
            smaller = (
                e.looks_smaller(self.white, self.signed) & (self.signed | e.fractional)
                for _, e in judged
            )
            if all(each.all() for each in smaller):
                raise self._refusal(name, judged[0][0][0])

    def _needs_check(self, array: np.ndarray) -> bool:
        trusted = has_own_scale(array.dtype) and white_of(array.dtype) == self.white
        return (self.own_units or not trusted) and array[0].size >= _FEWEST_TO_JUDGE

    def _is_outside(self, array: np.ndarray, extent: Extent, are_rows: bool) -> np.ndarray:
        white = self.divisor(array.dtype)
        high = np.float64((4 if self.own_units else 2) * white)
        low = np.float64(-high if self.signed else -white / 4)
        outside = (extent.lows < low) | (extent.highs > high)
        if are_rows and outside.any():
            # A scaler sends the odd pixel far out, where its column hardly varied in training.
            counts = ((array < low) | (array > high)).sum(axis=_PIXELS)
            return counts > max(array[0].size // 10, 8)
        return outside

    def _is_too_dark(self, extent: Extent) -> np.ndarray:
        if self.signed:  # a flat, bright image among standardised ones can lie in [0, 1]
            return np.zeros(len(extent.lows), bool)
        limits = np.outer([self.dark_low, self.dark_high], [0.5, 2])  # within a factor of two
        familiar = (limits.min() <= extent.extremes) & (extent.extremes <= limits.max())
        familiar &= self.own_units | ~extent.fractional
        return extent.looks_smaller(self.divisor(extent.dtype), signed=False) & ~familiar

    def _refusal(self, name: str, image: np.ndarray) -> ValueError:
        white, advice = self.divisor(image.dtype), "scale it like the training images"
        if not self.own_units:
            advice = "rescale it to that range, or pass uint8 values from 0 to 255"
        return ValueError(
            f"{name} has {image.dtype} values from {image.min():g} to {image.max():g}, but this "
            f"model expects about {-white if self.signed else 0:g} to {white:g} in that type; "
            f"{advice}."
        )

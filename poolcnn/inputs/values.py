"""Which number means white.

Files, `uint8`, `uint16` and `bool` say so themselves. For floats and other integers the scale is
settled once, on the training images. Later arrays are never rescaled by what they contain: where
their values contradict that scale, they are refused.
"""

from dataclasses import dataclass

import numpy as np

from .forms import Inputs

_OVERSHOOT = 1.125  # bicubic resizing leaves values a little outside their range
_FEWEST_TO_JUDGE = 32  # fewer values than this say nothing about their scale


@dataclass(frozen=True)
class ValueScale:
    """The scale of the training images.

    Attributes:
        white: What their values were divided by.
        typed: Whether they all carried their own scale. Floats are then taken to be in [0, 1].
        own_units: Whether they were on no usual scale, like counts or standardised values. `white`
            is then their largest magnitude, and divides arrays of every type.
        signed: Whether they had clearly negative values.
        has_dark: Whether one of them was so dark that it looked like an image on a smaller scale.
    """

    white: float = 255.0
    typed: bool = True
    own_units: bool = False
    signed: bool = False
    has_dark: bool = False

    @classmethod
    def fit(cls, inputs: Inputs) -> "ValueScale":
        """Settle the scale from the training images."""
        untyped = [array for array in inputs.arrays if _type_white(array.dtype) is None]
        if not untyped:
            white = max((_type_white(a.dtype) or 0 for a in inputs.arrays), default=255.0)
            return cls(white, has_dark=any(_looks_smaller(a, white).any() for a in inputs.arrays))
        low = min(float(array.min()) for array in untyped)
        peak = max(-low, *(float(array.max()) for array in untyped))
        signed = low < (1 - _OVERSHOOT) * peak
        if not signed and peak <= _OVERSHOOT:
            return cls(1.0, typed=False)
        own_units = signed or not 32 < peak <= 255 * _OVERSHOOT
        white = peak if own_units else 255.0
        dark = [array[_looks_smaller(array, white, signed)] for array in untyped]
        # From 0 to 255, so dark an image would hold only 0 and 1.
        fractional = any(((d % 1 > 0).any() and d.min() >= 0) for d in dark if _is_telling(d))
        if fractional and not own_units:
            raise ValueError(
                "X mixes images with values from 0 to 1 and images with values from 0 to 255; "
                "bring them to one scale."
            )
        return cls(white, False, own_units, signed, has_dark=any(d.size for d in dark))

    def divisor(self, dtype: np.dtype) -> float:
        """The value that means white in an array of this type."""
        if self.own_units:
            return self.white
        return _type_white(dtype) or (1.0 if self.typed and dtype.kind == "f" else self.white)

    def scaled(self, array: np.ndarray) -> np.ndarray:
        """Return `array` as float32, with white at 1."""
        precise = np.result_type(array.dtype, np.float32)
        return np.divide(array, self.divisor(array.dtype), dtype=precise).astype(
            np.float32, copy=False
        )

    def check_pictures(self, inputs: Inputs) -> None:
        """Refuse files if the training values cannot be compared with theirs."""
        if self.own_units and inputs.has_pictures:
            raise ValueError(
                f"The training arrays are on a scale of their own (up to {self.white:g}), so image "
                "files cannot be matched to them; pass arrays on that scale, or fit on files."
            )

    def check(self, inputs: Inputs) -> None:
        """Refuse images that are plainly on another scale."""
        self.check_pictures(inputs)
        for array in inputs.arrays:
            trusted = not self.own_units and _type_white(array.dtype) == self.white
            if not trusted and _is_telling(array):
                self._check_array(array, are_rows=inputs.row_length is not None)

    def _check_array(self, array: np.ndarray, are_rows: bool) -> None:
        white = self.divisor(array.dtype)
        high = (4 if self.own_units else 2) * white
        low = -high if self.signed else -white / 4
        # A scaler sends the odd pixel far out, where its column hardly varied in training.
        allowed = max(array[0].size // 10, 8) if are_rows else 0
        wrong = np.zeros(len(array), bool)
        if float(array.min()) < low or float(array.max()) > high:
            outside = (array < np.float64(low)) | (array > np.float64(high))
            wrong |= outside.sum(axis=(1, 2, 3)) > allowed
        if not self.has_dark:
            smaller = _looks_smaller(array, white, self.signed)
            # Among standardised images a flat, bright one can lie in [0, 1] by chance.
            wrong |= smaller.all() if self.signed else smaller
        if wrong.any():
            image = array[wrong.argmax()]
            advice = "scale X like the training images"
            if not self.own_units:
                advice = "rescale X to that range, or pass uint8 values from 0 to 255"
            raise ValueError(
                f"An image in X has {array.dtype} values from {image.min():g} to {image.max():g}, "
                f"but this model expects about {-white if self.signed else 0:g} to {white:g} in "
                f"such an array; {advice}."
            )


def _is_telling(array: np.ndarray) -> bool:
    return array[:1].size >= _FEWEST_TO_JUDGE


def _type_white(dtype: np.dtype) -> float | None:
    return {"b1": 1.0, "u1": 255.0, "u2": 65535.0}.get(f"{dtype.kind}{dtype.itemsize}")


def _looks_smaller(array: np.ndarray, white: float, signed: bool = False) -> np.ndarray:
    """For each image, whether it would fit a usual scale below `white`, and is not blank."""
    if white < 2 and not signed:
        return np.zeros(len(array), bool)
    axes = (1, 2, 3)
    lows, highs = array.min(axis=axes).astype(float), array.max(axis=axes).astype(float)
    fits = (lows >= 0) & (highs > 0) & (highs <= (255 if white >= 4 * 255 else 1))
    return fits if signed else fits | (lows < np.minimum(-highs / 8, -0.25))  # as if standardised

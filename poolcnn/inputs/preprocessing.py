"""From what a user passes as `X` to what the networks take, the same in fitting and prediction."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..checks import Shape
from . import resizing
from .forms import Inputs, Source, row_shape
from .reading import conformed, map_pieces, read_piece
from .values import ValueScale

VARIANCE_FLOOR = 1e-4

_DARK = 0.25  # training images that all stay below this are stretched


@dataclass(frozen=True)
class Preprocessing:
    """How images are brought to the networks' size, channels and scale.

    Attributes:
        image_shape: The working size (H, W).
        channels: The number of channels that the networks read.
        standardize: Whether each image is brought to mean 0 and variance 1.
        values: Which number means white.
        peak: The brightness that is stretched to 1. It is 1 unless all training images were dark,
            as 12-bit data in 16-bit files are.
        row_length: The number of columns, if the training images were flattened to rows.
    """

    image_shape: Shape
    channels: int = 1
    standardize: bool = False
    values: ValueScale = field(default_factory=ValueScale)
    peak: float = 1.0
    row_length: int | None = None

    @classmethod
    def fit(
        cls, X: Any, image_size: int | Shape | None = None, *, keep_size: bool = False
    ) -> tuple["Preprocessing", np.ndarray]:
        """Read the training images once, and settle how all images are prepared.

        Args:
            X: An array of images, one flattened image a row, or a list of paths and arrays.
            image_size: The working size: its longer side, or (H, W). By default the longest side
                among the images, but at least 16 and at most 64.
            keep_size: Whether arrays of one size keep it by default, however large or small.

        Returns:
            The preprocessing, and the images as float32 (N, H, W, C), not standardised.
        """
        if isinstance(X, Loaded):
            return X.preprocessing, X.pixels
        size, inputs = resizing.checked_size(image_size), Inputs.parse(X)
        values = ValueScale.fit(inputs)
        values.check_pictures(inputs)
        array_shapes = {array.shape[1:3] for array in inputs.arrays}
        if inputs.row_length and _is_strip(inputs.row_length):
            if size not in (None, (1, inputs.row_length)):
                raise ValueError(
                    f"Rows of {inputs.row_length} values are no square grey images, so image_size "
                    "cannot apply; reshape X to (N, H, W) or (N, H, W, C)."
                )
            size = (1, inputs.row_length)
        elif keep_size and size is None and len(array_shapes) == 1 and not inputs.has_pictures:
            size = array_shapes.pop()

        # Large images shrink at once; the frame is known only when all have been seen.
        side = size if isinstance(size, int) else resizing.LONGEST_DEFAULT
        bound = size if isinstance(size, tuple) else (side, side)

        def read(source: Source) -> np.ndarray:
            images = read_piece(source, values, bound)
            if images.shape[1] <= bound[0] and images.shape[2] <= bound[1]:
                return images
            return resizing.resize(images, resizing.fitted_shape(images.shape[1:3], bound))

        batches = map_pieces(read, inputs.sources)
        if not isinstance(size, tuple):
            size = resizing.working_shape((batch.shape[1:3] for batch in batches), size)
        channels = max(batch.shape[3] for batch in batches)
        pixels = np.concatenate([conformed(batch, size, channels) for batch in batches])
        peak = float(max(pixels.max(), -pixels.min()))
        peak = peak if 0 < peak < _DARK else 1.0
        pixels /= peak
        return cls(size, channels, False, values, peak, inputs.row_length), pixels

    @property
    def n_features(self) -> int:
        """The number of columns of flattened input, or else of values in a prepared image."""
        return self.row_length or math.prod(self.image_shape) * self.channels

    def standardized(self, pixels: np.ndarray) -> np.ndarray:
        """Apply the standardisation, if there is one, to each image of (N, H, W, C)."""
        if not self.standardize:
            return pixels
        centred = pixels - pixels.mean(axis=(1, 2, 3), keepdims=True)
        return centred / np.sqrt((centred**2).mean(axis=(1, 2, 3), keepdims=True) + VARIANCE_FLOOR)

    def chunks(self, X: Any, size: int) -> Iterator[np.ndarray]:
        """Yield the prepared images of `X` in order, `size` at a time and then the rest."""
        if isinstance(X, Loaded):
            yield from (self.standardized(X.pixels[i : i + size]) for i in range(0, len(X), size))
            return
        inputs = Inputs.parse(X)
        self._check_form(inputs)
        self.values.check(inputs)
        for group in inputs.in_groups(size):
            yield self.standardized(np.concatenate(map_pieces(self._prepare, group)))

    def _prepare(self, source: Source) -> np.ndarray:
        images = read_piece(source, self.values, self.image_shape)
        pixels = conformed(images, self.image_shape, self.channels)
        if self.peak == 1:
            return pixels
        if self.row_length is None and pixels.max() > 4 * self.peak:
            name = "An image in X" if isinstance(source, np.ndarray) else source
            raise ValueError(
                f"{name} is {pixels.max() / self.peak:.0f} times as bright as any training image; "
                "give it the bit depth and the scale that those had."
            )
        return pixels / self.peak

    def _check_form(self, inputs: Inputs) -> None:
        shape, columns = inputs.array_shape or (), inputs.row_length
        if self.row_length is None:
            if columns or (len(shape) == 3 and self._is_one_colour_image(shape[1], shape[2])):
                raise ValueError(
                    f"X has shape {shape}, which looks like a single image, but the model takes "
                    "several, as (N, H, W) or (N, H, W, C). Reshape your data: pass image[None]."
                )
        elif columns and columns != self.row_length:
            raise ValueError(
                f"X has {columns} features, but PoolCNNClassifier is expecting {self.row_length} "
                "features as input: one flattened image a row."
            )
        elif not columns and _is_strip(self.row_length):
            raise ValueError(
                f"The model was fitted on rows of {self.row_length} values, which are no square "
                "images; pass such rows, or fit on images of shape (N, H, W) or (N, H, W, C)."
            )

    def _is_one_colour_image(self, rows: int, columns: int) -> bool:
        """Whether (N, rows, columns) is likelier (H, W, C) than grey images as thin as that."""
        frame = self.image_shape
        return columns <= 4 and resizing.fitted_shape((rows, columns), frame) != frame


def _is_strip(row_length: int) -> bool:
    return row_shape(row_length)[0] == 1


@dataclass(frozen=True, eq=False)
class Loaded:
    """Images that have been read. As `X` they spare several fits from reading the same files.

    Attributes:
        preprocessing: What read them.
        pixels: float32 (N, H, W, C), not standardised.
    """

    preprocessing: Preprocessing
    pixels: np.ndarray

    def __len__(self) -> int:
        return len(self.pixels)

    def __getitem__(self, indices: np.ndarray | slice) -> "Loaded":
        return Loaded(self.preprocessing, self.pixels[indices])

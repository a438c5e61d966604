"""From what a user passes as `X` to what the networks take, the same in fitting and prediction."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...checks import Shape
from . import resizing
from .decoded import has_own_scale
from .forms import IN_X, Inputs, Source, is_strip, shape_of, single_images, source_name
from .images import read_pixels
from .reading import (
    PIECE_VALUES,
    Problems,
    as_array,
    conformed,
    divided,
    map_readable,
    messages,
    pieces,
    raise_if_any,
)
from .values import ValueScale

VARIANCE_FLOOR = 1e-4

Needed = Callable[[Shape], list[Shape]]  # from an image's size to those to which it is resized


class Original(NamedTuple):
    """An image with its detail.

    Attributes:
        pixels: (1, H, W, C) in its own type. A large file may have been reduced.
        shape: The height and width that it has in its source.
        shared: The image at each size that is needed more than once.
    """

    pixels: np.ndarray
    shape: Shape
    shared: dict[Shape, np.ndarray]


class Chunk(NamedTuple):
    """Some images that have been read.

    Attributes:
        pixels: (N, H, W, C) at the working size, not standardised.
        sources: Where each came from.
        originals: Each one with its detail, if that was asked for.
    """

    pixels: np.ndarray
    sources: list[Source]
    originals: Sequence[Original] = ()


@dataclass(frozen=True)
class Preprocessing:
    """How images are brought to the networks' size, channels and scale.

    Attributes:
        image_shape: The working size (H, W).
        channels: The number of channels that the networks read.
        values: Which number means white.
        peak: The brightness that is stretched to 1. It is 1 unless all training images were dark,
            as 12-bit data in 16-bit files are.
        row_length: The number of columns, if the training images were flattened to rows.
        columns: Their names, if the rows came in a DataFrame.
    """

    image_shape: Shape
    channels: int = 1
    values: ValueScale = field(default_factory=ValueScale)
    peak: float = 1.0
    row_length: int | None = None
    columns: tuple[str, ...] | None = None

    @property
    def n_features(self) -> int:
        """The number of columns of flattened input, or else of values in a prepared image."""
        return self.row_length or math.prod(self.image_shape) * self.channels

    def chunks(
        self,
        X: Any,
        size: int | None = None,
        skipped: dict[int, str] | None = None,
        needed: Needed | None = None,
    ) -> Iterator[Chunk]:
        """Yield the images of `X` in order, at most `size` at a time.

        Args:
            X: The images.
            size: How many are read for each chunk; by default a few megabytes.
            skipped: If given, files that cannot be read are left out, and this gets the index in
                `X` and a message for each. Otherwise one error names them all.
            needed: If given, the chunks also hold the originals, in enough detail for this.
        """
        fitting = PIECE_VALUES // (math.prod(self.image_shape) * self.channels)
        size = size or 2 ** max(fitting.bit_length() - 1, 0)  # a power of two fills the tiles
        if isinstance(X, Loaded):
            for part in (X[i : i + size] for i in range(0, len(X), size)):
                read = [self._originals(each, needed) for each in part.sources] if needed else []
                yield Chunk(part.pixels, part.sources, [only for _, (only,) in read])
            return
        inputs = Inputs.parse(X, self.columns)
        self._check_form(inputs)
        arrays = [np.asarray(piece) for _, piece in pieces(inputs.arrays, (1, 1))]
        self.values.check(arrays, IN_X, are_rows=inputs.row_length is not None)
        problems: Problems = {}
        for number, group in enumerate(inputs.in_groups(size)):
            placed = list(pieces(group, self.image_shape, number * size))
            ready = map_readable(partial(self._prepare, needed), placed, problems)
            if ready and (skipped is not None or not problems):
                readable = (source for index, source in placed if index not in problems)
                frames, originals = zip(*ready, strict=True)
                own = [image for images in originals for image in images]
                yield Chunk(np.concatenate(frames), single_images(readable), own)
        if skipped is None:
            raise_if_any(problems)
        else:
            skipped |= messages(problems)

    def original(self, source: Source, at_least: int | None = None) -> np.ndarray:
        """One image as (H, W, C) on the networks' scale, at the size that `read_image` gives."""
        pixels = source[0] if isinstance(source, np.ndarray) else read_pixels(source, at_least)
        return divided(pixels, self.values.divisor(pixels.dtype) * self.peak)

    def resized(self, decoded: np.ndarray, shape: Shape) -> np.ndarray:
        """A decoded image at another size than the frame's, on the networks' scale."""
        image = _on_scale(
            partial(resizing.resize, shape=shape),
            decoded,
            self.values.divisor(decoded.dtype) * self.peak,
        )
        return conformed(image, shape, self.channels, IN_X)

    def _prepare(
        self, needed: Needed | None, _: int, source: Source
    ) -> tuple[np.ndarray, list[Original]]:
        if not needed:
            return self._framed(source, as_array(source, self.image_shape)), []
        images, originals = self._originals(source, needed, self.image_shape)
        return self._framed(source, images), originals

    def _originals(
        self, source: Source, needed: Needed, frame: Shape = (1, 1)
    ) -> tuple[np.ndarray, list[Original]]:
        sizes = needed(shape := shape_of(source))
        images = as_array(source, max(max(sizes), frame, key=max))
        shared = {size for size in sizes if sizes.count(size) > 1}
        return images, [
            Original(each, shape, {size: self.resized(each, size) for size in shared})
            for each in images[:, None]
        ]

    def _framed(self, source: Source, images: np.ndarray) -> np.ndarray:
        name = source_name(source)
        if not isinstance(source, np.ndarray):
            self.values.check_file(name, images)
        in_frame = partial(resizing.letterbox, frame=self.image_shape)
        framed = _on_scale(in_frame, images, self.values.divisor(images.dtype))
        pixels = conformed(framed, self.image_shape, self.channels, name)
        if self.peak == 1:
            return pixels
        if self.row_length is None and pixels.max() > 4 * self.peak:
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
        elif not columns and is_strip(self.row_length):
            raise ValueError(
                f"The model was fitted on rows of {self.row_length} values, which are no square "
                "images; pass such rows, or fit on images of shape (N, H, W) or (N, H, W, C)."
            )

    def _is_one_colour_image(self, rows: int, columns: int) -> bool:
        """Whether (N, rows, columns) is likelier (H, W, C) than grey images as thin as that."""
        frame = self.image_shape
        return columns <= 4 and resizing.fitted_shape((rows, columns), frame) != frame


def _on_scale(resize: Callable[..., np.ndarray], images: np.ndarray, white: float) -> np.ndarray:
    """The images resized and divided. Dividing comes last, on fewer pixels, if they fit float32."""
    if has_own_scale(images.dtype):
        resized = resize(images)
        return np.divide(resized, white, out=resized)
    return resize(divided(images, white))


def decode(source: Source, needed: Callable[[Shape], Shape]) -> np.ndarray:
    """The images of a source as (N, H, W, C) in its own type, with the detail that is needed."""
    return as_array(source, needed(shape_of(source)))


def standardized(pixels: np.ndarray) -> np.ndarray:
    """Each image of (N, H, W, C) with mean 0 and variance 1."""
    centred = pixels - pixels.mean(axis=(1, 2, 3), keepdims=True)
    return centred / np.sqrt((centred**2).mean(axis=(1, 2, 3), keepdims=True) + VARIANCE_FLOOR)


@dataclass(frozen=True, eq=False)
class Loaded:
    """Images that have been read, held once. As `X` they spare several fits from reading again.

    Indexing gives a subset that shares the stored array.

    Attributes:
        preprocessing: What read them.
        stored: (M, H, W, C) of `uint8`, `uint16` or `float32`. It may be the user's own array.
        units: For each stored image, the factor that brings white to 1.
        stored_sources: For each, what it was read from.
        stored_shapes: (M, 2), the height and width that each had there.
        subset: Which stored images these are. By default all.
    """

    preprocessing: Preprocessing
    stored: np.ndarray
    units: np.ndarray
    stored_sources: list[Source]
    stored_shapes: np.ndarray
    subset: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: np.ndarray | slice) -> "Loaded":
        return replace(self, subset=self.rows[indices])

    @property
    def rows(self) -> np.ndarray:
        """The index of each image in `stored`."""
        return np.arange(len(self.stored)) if self.subset is None else self.subset

    @property
    def sources(self) -> list[Source]:
        """What each image was read from."""
        return [self.stored_sources[row] for row in self.rows.tolist()]

    @property
    def shapes(self) -> np.ndarray:
        """(N, 2), the height and width of each image in its source."""
        return self.stored_shapes[self.rows]

    @property
    def are_large(self) -> bool:
        """Whether most images have more detail than a default frame holds."""
        columns = self.preprocessing.row_length
        longer_side = np.median(self.shapes.max(axis=1))
        return bool(longer_side > resizing.LONGEST_DEFAULT) and not (columns and is_strip(columns))

    @property
    def pixels(self) -> np.ndarray:
        """A float32 copy with white at 1, not standardised."""
        pixels = self.stored[self.rows].astype(np.float32, copy=False)
        pixels *= self.units[self.rows, None, None, None].astype(np.float32)
        return pixels

    def pieces(self) -> Iterator[np.ndarray]:
        """Yield `pixels` in order, a few megabytes at a time."""
        step = max(PIECE_VALUES // self.stored[0].size, 1)
        return (self[i : i + step].pixels for i in range(0, len(self), step))

    def scaling(self, standardize: bool) -> tuple[np.ndarray, np.ndarray]:
        """A scale and an offset for each stored image: prepared = stored * scale + offset."""
        scale, offset = self.units, np.zeros(len(self.stored))
        if standardize:
            pieces = replace(self, subset=None).pieces()
            moments = [(each.mean(axis=(1, 2, 3)), each.var(axis=(1, 2, 3))) for each in pieces]
            means, variances = np.concatenate(moments, axis=1)
            spread = np.sqrt(variances + VARIANCE_FLOOR)
            scale, offset = scale / spread, -means / spread
        return scale.astype(np.float32), offset.astype(np.float32)

"""The images that a network learns from, held once and in their own type."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from .batches import Draws

# Images are prepared for scoring in pieces of at most this many values, to bound the memory.
PIECE_VALUES = 2**22


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Stored:
    """Arrays on a device, with one entry an image. An image is `pixels · scale + offset`.

    Pixels with five axes, (N, H, W, windows, C), hold a bag of windows in place of each image. A
    batch then has the windows of its first bag, then those of its second, and so on.

    Attributes:
        margin: The pixels on each side that are only there to be shifted into view.
    """

    pixels: Any
    targets: Any
    scale: Any = None
    offset: Any = None
    margin: int = field(default=0, metadata={"static": True})

    def prepared(self, pixels: Any, indices: Any, exposures: Any = None) -> Any:
        """The images for `pixels`, which were taken at `indices`. NumPy stays in NumPy."""
        pixels = pixels.astype(self.targets.dtype)
        each = (slice(None), *[None] * (pixels.ndim - 1))
        if self.scale is not None:
            pixels = pixels * self.scale[indices][each] + self.offset[indices][each]
        if exposures is not None:
            pixels = pixels * exposures[each]
        if pixels.ndim == 5:
            _, height, width, _, channels = pixels.shape
            pixels = pixels.transpose(0, 3, 1, 2, 4).reshape(-1, height, width, channels)
        return pixels


@dataclass(frozen=True, eq=False)
class Sample:
    """Some of the stored images.

    Attributes:
        stored: All images. Every subset of a sample shares them.
        rows: The indices of those that belong to this sample.
        weights: For each of those, how often it is drawn, relative to the others. None is alike.
    """

    stored: Stored
    rows: np.ndarray
    weights: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        pixels: np.ndarray,
        targets: np.ndarray,
        *,
        scale: np.ndarray | float | None = None,
        offset: np.ndarray | float = 0,
        weights: np.ndarray | None = None,
        dtype: DTypeLike = np.float32,
        device: Any = None,
    ) -> "Sample":
        """Store images with their targets.

        Args:
            pixels: The images along the first axis, of any numeric type.
            targets: Shaped like the network's outputs.
            scale: What each image, or every image, is multiplied by once it is drawn.
            offset: What is then added, if there is a scale.
            weights: How often each image is drawn, relative to the others.
            dtype: The floating type in which the network computes.
            device: Where to keep the arrays.
        """
        count = len(pixels)
        factors: list[Any] = (
            [] if scale is None else [np.full(count, each, dtype) for each in (scale, offset)]
        )
        stored = Stored(pixels, np.asarray(targets, dtype), *factors)
        return cls(jax.device_put(stored, device), np.arange(count), weights)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Any) -> "Sample":
        weights = None if self.weights is None else self.weights[chosen]
        return replace(self, rows=self.rows[chosen], weights=weights)

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The shape of one image, with its channels."""
        return self.stored.pixels.shape[1:]

    @property
    def targets(self) -> np.ndarray:
        """The targets of this sample's images."""
        return np.asarray(self.stored.targets)[self.rows]

    def images(self) -> np.ndarray:
        """A prepared copy of this sample's images. Take a small subset first, or use `map`."""
        stored = jax.tree.map(np.asarray, self.stored)
        return stored.prepared(stored.pixels[self.rows], self.rows)

    def map(self, function: Callable[[np.ndarray], Any]) -> np.ndarray:
        """Apply a network, or another function of prepared images, a bounded piece at a time."""
        size = max(PIECE_VALUES // int(np.prod(self.image_shape)), 1)
        pieces = (self[start : start + size] for start in range(0, len(self), size))
        return np.concatenate([function(piece.images()) for piece in pieces])


def assemble(stored: Stored, draws: Draws) -> tuple[Array, Array]:
    """One batch of images, augmented as `draws` says, and a target for each."""
    take = partial(jnp.take, axis=0, mode="clip")
    pixels, targets = take(stored.pixels, draws.indices), take(stored.targets, draws.indices)
    for axis, moves in enumerate((draws.rows, draws.columns), start=1):
        if moves is not None:
            size = pixels.shape[axis]
            offsets, reversals = moves[:, :1], moves[:, 1:]
            forward = stored.margin + lax.iota(np.int32, size - 2 * stored.margin)[None]
            sources = offsets + jnp.where(reversals, size - 1 - forward, forward)
            # Clipping a position repeats the border.
            pixels = jax.vmap(partial(take, axis=axis - 1))(pixels, sources)
    if pixels.ndim == 5:
        targets = targets.repeat(pixels.shape[3], axis=0)
    return stored.prepared(pixels, draws.indices, draws.exposures), targets

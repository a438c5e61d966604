"""A short code for each image, which copies of the image share or nearly share.

Model files store fingerprints, so a change here is a change of their format.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np

from ..inputs.reading import LUMA

SYMMETRIES = 8  # four right-angle turns, each mirrored or not
WORD_BITS = 64

# A smaller image has too few pixels to tell a copy from a likeness.
SHORTEST_SIDE = 8
FEWEST_FREQUENCIES, MOST_FREQUENCIES = 12, 32
_LEVELS = 2**16 - 1
_ROUNDING = 1e-4


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """72 bytes for each image.

    Attributes:
        digests: uint64 (N,), a hash of the pixels. Only equal images share it.
        patterns: uint64 (N, 8), the signs of 512 random measurements of the image's light and
            dark. The more alike two images are, the fewer of these bits differ. Each word measures
            one turn or mirror of the image. An image that is blank or tiny has only zeros.
    """

    digests: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    patterns: np.ndarray = field(default_factory=lambda: np.zeros((0, SYMMETRIES), np.uint64))

    @classmethod
    def of(cls, images: np.ndarray) -> "Fingerprints":
        """Fingerprint images (N, H, W, C) that are at the working size, with white at 1."""
        return cls(np.array([_digest(image) for image in images], np.uint64), _patterns(images))

    @classmethod
    def distinct(cls, count: int) -> "Fingerprints":
        """Stand-ins for images that are not at hand, of which none is a copy of another."""
        return cls(np.arange(count, dtype=np.uint64), np.zeros((count, SYMMETRIES), np.uint64))

    @classmethod
    def joined(cls, parts: Iterable["Fingerprints"]) -> "Fingerprints":
        """The fingerprints of all parts, in order."""
        digests, patterns = zip(*((part.digests, part.patterns) for part in parts), strict=True)
        return cls(np.concatenate(digests), np.concatenate(patterns))

    def __len__(self) -> int:
        return len(self.digests)

    def __getitem__(self, indices: np.ndarray) -> "Fingerprints":
        return Fingerprints(self.digests[indices], self.patterns[indices])


@cache
def word_orders() -> np.ndarray:
    """(8, 8): how each turn or mirror of an image reorders the words of its pattern."""
    turns = _turned(np.arange(1, 5).reshape(2, 2))
    places = {turn.tobytes(): place for place, turn in enumerate(turns)}
    return np.array([[places[again.tobytes()] for again in _turned(turn)] for turn in turns])


def _digest(image: np.ndarray) -> int:
    # Rounded, so that the same picture in another number type has the same digest.
    levels = np.rint(image * _LEVELS).astype("<i4")
    return int.from_bytes(hashlib.sha256(levels.tobytes()).digest()[:8])


def _patterns(images: np.ndarray) -> np.ndarray:
    if min(images.shape[1:3]) < SHORTEST_SIDE:
        return np.zeros((len(images), SYMMETRIES), np.uint64)
    # Compression and resizing spoil the upper half of the frequencies.
    count = min(max(min(images.shape[1:3]) // 2, FEWEST_FREQUENCIES), MOST_FREQUENCIES)
    greys = images @ np.array(LUMA, np.float32) if images.shape[3] == 3 else images.mean(axis=3)
    spectra = np.stack([_spectrum(_without_margins(grey), count) for grey in greys])
    # The root gives fine texture a say beside the outline, which different parts may share.
    evened = np.sign(spectra) * np.sqrt(np.abs(spectra))
    measurements = _turned(evened).reshape(SYMMETRIES, len(images), -1) @ _directions(count)
    return np.packbits(measurements > 0, axis=2).view("<u8")[..., 0].T.copy()


def _without_margins(grey: np.ndarray) -> np.ndarray:
    """Cut off the bands of mean colour that fill an image up to the working size."""
    differs = np.abs(grey - grey.mean()) > _ROUNDING
    rows, columns = np.flatnonzero(differs.any(axis=1)), np.flatnonzero(differs.any(axis=0))
    return grey[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] if len(rows) else grey[:1, :1]


def _spectrum(grey: np.ndarray, count: int) -> np.ndarray:
    """The lowest terms of the cosine transform, which do not depend on the image's size."""
    height, width = grey.shape
    return _cosines(height, count) @ (grey - grey.mean()) @ _cosines(width, count).T


@lru_cache(maxsize=256)
def _cosines(length: int, count: int) -> np.ndarray:
    frequencies = np.arange(count)[:, None]
    waves = np.cos(np.pi * frequencies * (np.arange(length) + 0.5) / length)
    return (waves * (frequencies < length)).astype(np.float32)


def _turned(spectra: np.ndarray) -> np.ndarray:
    """The spectra of an image's eight turns and mirrors. A mirror negates the odd frequencies."""
    kept = np.ones(spectra.shape[-1], spectra.dtype)
    mirrored = np.where(np.arange(len(kept)) % 2, -kept, kept)
    signs = [np.outer(rows, columns) for rows in (kept, mirrored) for columns in (kept, mirrored)]
    return np.stack([each * sign for each in (spectra, spectra.mT) for sign in signs])


@cache
def _directions(count: int) -> np.ndarray:
    # NumPy promises that RandomState, unlike Generator, draws the same numbers in every release.
    return np.random.RandomState(0).standard_normal((count**2, WORD_BITS)).astype(np.float32)

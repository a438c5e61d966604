"""Telling masks from photos: a mask has a few flat values, and the size and stem of a photo."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..inputs.images import read_header, read_pixels

_WORD_END = re.compile(r"[-_. ]+|(?<=[a-z\d])(?=[A-Z])|(?<=\d)(?=[a-z])")
_SAYS_IMAGE = re.compile(r"[-_. ](image|img)$|^(image|img)[-_]", re.I)  # `1_img` has the stem `1`

_SAMPLE = 5  # files of a series that are compared with their namesakes
_SIDE = 512  # larger images are reduced while they are read
# The few commonest values cover most of a mask. Soft edges and JPEG's noise take the rest.
_FEW, _MOST = 16, 0.9
_PHOTO_BITS = 2  # a photo's values have this much more entropy than those of its mask


class _Look(NamedTuple):
    sides: list[int]  # sorted, since a photo's EXIF orientation is seldom copied to its mask
    is_flat: bool
    entropy: float


def find_masks(images: list[Path]) -> set[Path]:
    """The images that are masks of others, wherever they lie.

    Masks come in series that share a folder, an ending and an affix such as `_gt`. Only a few files
    of a series are decoded unless they are masks, and a blank frame among photos stays.
    """
    by_stem: dict[str, list[Path]] = {}
    by_folder: dict[Path, list[Path]] = {}
    for image in images:
        by_folder.setdefault(image.parent, []).append(image)
        for stem in {image.stem, _SAYS_IMAGE.sub("", image.stem)}:
            by_stem.setdefault(stem, []).append(image)
    series: dict[tuple[Path, str, str], list[tuple[Path, list[Path]]]] = {}
    for image in images:
        for stem, affix in _stems_and_affixes(image.stem):
            if (namesakes := by_stem.get(stem, [image])) != [image]:
                series.setdefault((image.parent, image.suffix, affix), []).append(
                    (image, namesakes)
                )

    look = functools.cache(_look)

    def is_mask(image: Path, namesakes: list[Path]) -> bool:
        own = look(image)
        return own.is_flat and any(
            other.sides == own.sides and other.entropy >= own.entropy + _PHOTO_BITS
            for other in map(look, namesakes)
        )

    masks = set()
    for (folder, ending, affix), pairs in series.items():
        votes = [is_mask(*pair) for pair in pairs[:_SAMPLE]]
        if sum(votes) > len(votes) / 2:  # those of the series that have lost their photo go too
            alike = (i for i in by_folder[folder] if i.suffix == ending and affix in i.stem)
            masks |= {image for image in alike if look(image).is_flat}
    return masks


def _stems_and_affixes(name: str) -> Iterator[tuple[str, str]]:
    yield name, ""
    for gap in _WORD_END.finditer(name):
        yield name[: gap.start()], name[gap.start() :]
        yield name[gap.end() :], name[: gap.end()]


def _look(image: Path) -> _Look:
    try:
        sides, values = sorted(read_header(image).shape), read_pixels(image, _SIDE).sum(axis=2)
    except (OSError, ValueError):  # it stays, and is named when the images are read
        return _Look([], False, 0)
    shares = np.sort(np.unique(values, return_counts=True)[1]) / values.size
    repeats = np.count_nonzero(values[:, 1:] == values[:, :-1]) / values.size
    is_flat = shares[-_FEW:].sum() >= _MOST and repeats >= 0.5
    return _Look(sides, is_flat, -shares @ np.log2(shares))

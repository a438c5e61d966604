"""Holding images out without letting a specimen appear on both sides."""

import hashlib
import math
from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def specimen_ids(pixels: np.ndarray, groups: ArrayLike | None = None) -> np.ndarray:
    """Number the specimens: images that are linked by being equal or by sharing a group.

    Args:
        pixels: The images, along the first axis.
        groups: One name for each image, or None.

    Returns:
        An integer for each image.
    """
    count = len(pixels)
    links = [_first_equal(hashlib.sha256(image.tobytes()).digest() for image in pixels)]
    if groups is not None:
        names = np.asarray(groups, dtype=object)
        if names.shape != (count,):
            raise ValueError(
                f"groups has shape {names.shape}, but there are {count} images; give one group "
                "for each."
            )
        links.append(_first_equal(names))
    starts, ends = np.tile(np.arange(count), len(links)), np.concatenate(links)
    graph = sparse.coo_array((np.ones(len(ends)), (starts, ends)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def holdout_split(
    labels: ArrayLike, ids: np.ndarray, fraction: float, seed: int, stratify: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Split images at random into a learning part and a held-out part.

    No specimen is in both, and every class stays in the learning part.

    Args:
        labels: The class of each image.
        ids: The specimen of each image, from `specimen_ids`.
        fraction: The share to hold out, as nearly as whole specimens allow.
        seed: Seeds the draw.
        stratify: Whether to hold out that share of each class, and something of each class that
            can spare a specimen. Otherwise, if all specimens are single images, the learning part
            has ⌊(1 − fraction)·n⌋ of them.

    Returns:
        The sorted indices of the two parts. The second is empty if nothing can be spared.
    """
    classes = np.unique(labels, return_inverse=True)[1]
    specimens = np.unique(ids, return_inverse=True)[1]
    counts = np.zeros((specimens.max() + 1, classes.max() + 1), int)
    np.add.at(counts, (specimens, classes), 1)
    learning = counts.sum(axis=0)
    if stratify:
        strata, wanted = counts, np.round(fraction * learning)
    else:
        kept = math.floor(round((1 - fraction) * len(classes), 6))  # 0.29 * 100 is 28.999…
        strata, wanted = counts.sum(axis=1, keepdims=True), np.array([len(classes) - kept])

    held = np.zeros(len(counts), bool)

    def hold_if_spare(specimen: int) -> bool:
        if (counts[specimen] < learning).all():
            held[specimen] = True
            learning[:] -= counts[specimen]
            wanted[:] -= strata[specimen]
        return bool(held[specimen])

    order = np.random.default_rng(seed).permutation(len(counts))
    for specimen in order.tolist():
        if np.abs(wanted - strata[specimen]).sum() < np.abs(wanted).sum():
            hold_if_spare(specimen)
    # Where every specimen overshoots the share, the smallest is better than none.
    by_size = order[np.argsort(counts.sum(axis=1)[order], kind="stable")]
    for stratum in strata.T:
        if fraction > 0 and not stratum[held].any():
            any(hold_if_spare(specimen) for specimen in by_size if stratum[specimen])
    return np.flatnonzero(~held[specimens]), np.flatnonzero(held[specimens])


def _first_equal(keys: Iterable[Hashable]) -> list[int]:
    first: dict[Hashable, int] = {}
    return [first.setdefault(key, index) for index, key in enumerate(keys)]

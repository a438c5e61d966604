"""Holding images out without letting a specimen appear on both sides."""

import math
from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .blanks import entries
from .copies import near_copies
from .fingerprints import Fingerprints

HELD_OUT = 0.2

Split = tuple[np.ndarray, np.ndarray]  # the indices of the learning and of the held-out images


def specimen_ids(fingerprints: Fingerprints, groups: ArrayLike | None = None) -> np.ndarray:
    """Number the specimens: images that are linked by being near-copies or by sharing a group.

    Args:
        fingerprints: Those of the images.
        groups: One name for each image, or None. A missing name links to nothing.

    Returns:
        An integer for each image.
    """
    count = len(fingerprints)
    links = [_equal_pairs(fingerprints.digests.tolist()), near_copies(fingerprints.patterns)]
    links.append(_equal_pairs(entries("groups", groups, count)))
    pairs = np.concatenate(links)
    graph = sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def unseen_specimens(
    training: Fingerprints,
    test: Fingerprints,
    training_groups: ArrayLike | None = None,
    test_groups: ArrayLike | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the test images whose specimen is not in training, and their specimens."""
    groups = entries("groups", training_groups, len(training))
    groups += entries("groups", test_groups, len(test))
    ids = specimen_ids(Fingerprints.joined([training, test]), groups)
    training_ids, test_ids = np.split(ids, [len(training)])
    unseen = np.flatnonzero(~np.isin(test_ids, training_ids))
    return unseen, test_ids[unseen]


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
    counts = np.zeros((specimens.max() + 1, classes.max() + 1), np.int32)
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
            any(hold_if_spare(specimen) for specimen in by_size[stratum[by_size] > 0])
    return np.flatnonzero(~held[specimens]), np.flatnonzero(held[specimens])


def fold_splits(labels: np.ndarray, ids: np.ndarray, count: int, seed: int) -> list[Split]:
    """Up to `count` splits like those of `holdout_split`, which hold out each specimen once.

    A specimen is never held out if one of its classes would then be missing from the learning part.
    """
    everything = rest = np.arange(len(labels))
    parts = []
    for left in range(count, 1, -1):
        kept, held = holdout_split(labels[rest], ids[rest], 1 / left, seed)
        parts.append(rest[held])
        rest = rest[kept]
    needed = ids[~np.isin(labels, np.delete(labels, rest))]
    parts.append(rest[~np.isin(ids[rest], needed)])
    return [(np.delete(everything, held), held) for held in parts if len(held)]


def _equal_pairs(keys: Iterable[Hashable]) -> np.ndarray:
    """(pairs, 2): the index of each key other than None, and that of the first one like it."""
    first: dict[Hashable, int] = {}
    pairs = [(i, first.setdefault(key, i)) for i, key in enumerate(keys) if key is not None]
    return np.array(pairs, int).reshape(-1, 2)

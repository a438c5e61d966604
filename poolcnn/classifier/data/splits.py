"""Holding images out without letting a specimen appear on both sides."""

import math
from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import cut_tree, ward
from scipy.spatial.distance import cdist

from .blanks import entries
from .copies import linked, originals
from .fingerprints import Fingerprints
from .groups import are_known

HELD_OUT = 0.2
# With this many clusters in a class, a tenth of the held-out photos of tiles had another photo of
# their tile among those learned from, against nearly all of them under plain folds.
CLUSTERS, MOST_CLUSTERED = 16, 2000

Split = tuple[np.ndarray, np.ndarray]  # the indices of the learning and of the held-out images


def specimen_ids(fingerprints: Fingerprints, groups: ArrayLike | None = None) -> np.ndarray:
    """Number the specimens: images that are linked by being near-copies or by sharing a group.

    Only sure copies join groups, and not into more than half of the images, since little could
    then be held out. Such groups stay as they were given.

    Args:
        fingerprints: Those of the images.
        groups: One name for each image, or None. A missing name links to nothing.
    """
    count = len(fingerprints)
    names = entries("groups", groups, count)
    is_named = np.array([name is not None for name in names])
    grouped, copies = _equal_pairs(names), _copy_pairs(fingerprints, 0, bool(is_named.any()))
    joined = linked(count, np.concatenate([grouped, copies]))
    is_kept_apart = is_named & (np.bincount(joined)[joined] > count / 2)
    return linked(count, np.concatenate([grouped, copies[~is_kept_apart[copies].all(axis=1)]]))


def unseen_specimens(
    training: Fingerprints,
    test: Fingerprints,
    group_digests: np.ndarray | None = None,
    test_groups: ArrayLike | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the test images that are new, and their specimens.

    A test image is not new if it is a copy of a training image, or shares a group with either.
    The training images' groups are given by their digests.
    """
    known, both = len(training), Fingerprints.joined([training, test])
    names = entries("groups", test_groups, len(test))
    grouped = known + _equal_pairs(names)
    copies = _copy_pairs(both, known, surely=True)
    ids = linked(len(both), np.concatenate([grouped, copies[copies[:, 1] < known]]))
    is_seen = np.isin(ids[known:], ids[:known])
    if group_digests is not None:
        is_seen |= are_known(names, group_digests)
    unseen = np.flatnonzero(~is_seen)
    return unseen, specimen_ids(test, test_groups)[unseen]


def look_alikes(fingerprints: Fingerprints, labels: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """For each image, one of the `ids` that stands for a cluster of specimens of its class.

    Photos of one object look alike, so Ward's method gathers them. Its number of clusters is
    fixed, so it needs no threshold, and cannot join everything.
    """
    clusters, firsts, specimens = np.unique(ids, return_index=True, return_inverse=True)
    patterns = fingerprints.patterns[firsts]
    for label in np.unique(labels):
        own = np.flatnonzero((labels[firsts] == label) & patterns.any(axis=1))
        if len(own) > CLUSTERS:
            bits = np.unpackbits(patterns[own].view(np.uint8), axis=1)
            clusters[own] = clusters[own[_ward_clusters(bits)]]
    return clusters[specimens]


def fold_splits(
    labels: ArrayLike, ids: np.ndarray, count: int, rng: np.random.Generator
) -> list[Split]:
    """Up to `count` splits, which hold out each specimen once and the classes in proportion.

    A specimen is not held out if one of its classes would then be missing from the learning part.
    """
    specimens, counts = _class_counts(labels, ids)
    totals, folds = counts.sum(axis=0), np.full(len(counts), -1)
    held = np.zeros((count, len(totals)))
    order = rng.permutation(len(counts))
    for specimen in order[np.argsort(-counts[order].sum(axis=1), kind="stable")]:
        # The fold that has least of this specimen's classes, and then the fewest images.
        fold = np.lexsort([held.sum(axis=1), held @ (counts[specimen] / totals**2)])[0]
        if (held[fold] + counts[specimen] < totals).all():
            folds[specimen] = fold
            held[fold] += counts[specimen]
    parts = (folds[specimens] == fold for fold in range(count))
    return [(np.flatnonzero(~part), np.flatnonzero(part)) for part in parts if part.any()]


def holdout_split(labels: ArrayLike, ids: np.ndarray, seed: int) -> Split:
    """The paper's split: ⌊4n/5⌋ images at random, as nearly as whole specimens allow, and the rest.

    Every class stays in the learning part, so the other part is empty if nothing can be spared.
    """
    specimens, counts = _class_counts(labels, ids)
    learning, sizes, held = counts.sum(axis=0), counts.sum(axis=1), np.zeros(len(counts), bool)
    kept = math.floor(round((1 - HELD_OUT) * len(ids), 6))  # a float may fall just short
    order = np.random.default_rng(seed).permutation(len(counts))
    for specimen in order.tolist():
        wanted = learning.sum() - kept
        if abs(wanted - sizes[specimen]) < abs(wanted) and (counts[specimen] < learning).all():
            held[specimen] = True
            learning -= counts[specimen]
    # Where every specimen overshoots the share, the smallest is better than none.
    if not held.any() and len(spare := order[(counts[order] < learning).all(axis=1)]):
        held[spare[sizes[spare].argmin()]] = True
    return np.flatnonzero(~held[specimens]), np.flatnonzero(held[specimens])


def _class_counts(labels: ArrayLike, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of each image's specimen, and (specimens, classes) with their numbers of images."""
    classes, specimens = (np.unique(each, return_inverse=True)[1] for each in (labels, ids))
    counts = np.zeros((specimens.max() + 1, classes.max() + 1), int)
    np.add.at(counts, (specimens, classes), 1)
    return specimens, counts


def _ward_clusters(points: np.ndarray) -> np.ndarray:
    """Ward's method takes quadratic time, so of many points most just join the nearest centre."""
    some, rest = np.split(points, [MOST_CLUSTERED])
    found = cut_tree(ward(some), CLUSTERS)[:, 0]
    centres = [some[found == cluster].mean(axis=0) for cluster in range(CLUSTERS)]
    return np.append(found, cdist(rest, centres).argmin(axis=1))


def _copy_pairs(fingerprints: Fingerprints, known: int, surely: bool) -> np.ndarray:
    """(pairs, 2): the index of each image, and that of an equal one or of its original."""
    near = np.array(list(enumerate(originals(fingerprints.patterns, known, surely))))
    return np.concatenate([_equal_pairs(fingerprints.digests.tolist()), near])


def _equal_pairs(keys: Iterable[Hashable]) -> np.ndarray:
    """(pairs, 2): the index of each key other than None, and that of the first one like it."""
    first: dict[Hashable, int] = {}
    pairs = [(i, first.setdefault(key, i)) for i, key in enumerate(keys) if key is not None]
    return np.array(pairs, int).reshape(-1, 2)

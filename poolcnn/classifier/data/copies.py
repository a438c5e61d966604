"""Finding near-copies among fingerprints, in time that grows about linearly with their number.

Parts from one production line resemble each other more than a photo resembles its own thumbnail,
so no fixed distance tells a copy from a look-alike. Two images count as copies only if their
patterns are far closer to each other than to the look-alikes of either.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .fingerprints import SYMMETRIES, WORD_BITS, word_orders

UNRELATED = SYMMETRIES * WORD_BITS // 2  # the bits in which unrelated patterns differ

# A copy is at most half as far away as the image's 16th neighbour. That found the copies, and
# kept the different images apart, on photos, digits and three sets of factory parts.
NEIGHBOUR = 16
CHANCE_BITS = 6  # this many may agree by chance
# Compression and resizing seldom change more bits of a photo than this. Views of one machine can
# be little further apart, so beyond it a sure copy is also twice as close as any other image.
RESAVED_BITS = 24
MOST_COMPARED = 512
SORTINGS = 16


def originals(patterns: np.ndarray, known: int = 0, surely: bool = True) -> np.ndarray:
    """For each image, the index of an earlier one that it copies, or else its own.

    A copy is close to its original itself, so a chain of look-alikes cannot join distant images.

    Args:
        patterns: Those of the images' fingerprints.
        known: This many images, from the first, all count as originals.
        surely: Whether to pass over a likely copy that may be another view of the same scene.
    """
    found, telling = np.arange(len(patterns)), np.flatnonzero(patterns.any(axis=1))
    pairs = telling[_candidates(patterns[telling])]
    distances = _distances(patterns[pairs[:, 0]], patterns[pairs[:, 1]])
    involved, reaches = np.unique(pairs[distances <= UNRELATED / 2]), np.zeros(len(patterns))
    distinct = np.unique(patterns[telling], axis=0)
    others = np.random.default_rng(0).permutation(distinct)[:MOST_COMPARED]
    reaches[involved] = [_reach(pattern, others, surely) for pattern in patterns[involved]]
    chains = linked(len(patterns), pairs[distances <= reaches[pairs].min(axis=1)])
    for chain in np.flatnonzero(np.bincount(chains) > 1):
        members = np.flatnonzero(chains == chain)
        for first in members.tolist():
            if found[first] == first:
                free = members[(members >= max(first, known)) & (found[members] == members)]
                # Two likely copies of one image may be twice as far from each other.
                reach = np.minimum(reaches[first], reaches[free]) * (1 if surely else 2)
                found[free[_distances(patterns[first], patterns[free]) <= reach]] = first
    return found


def linked(count: int, pairs: np.ndarray) -> np.ndarray:
    """A number for each of `count` things, which those share that `pairs` (M, 2) connect."""
    graph = sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _reach(pattern: np.ndarray, others: np.ndarray, surely: bool) -> float:
    """The greatest distance at which another pattern counts as a copy of this one."""
    distances = np.sort(np.append(_distances(pattern, others), [UNRELATED] * (NEIGHBOUR + 1)))
    # Where that neighbour is itself one of many copies, the nearest quarter of the set decides.
    among_many = max(distances[NEIGHBOUR] / 2, distances[len(others) // 4] / 4) - CHANCE_BITS
    # The first two distances are those to the image itself and to its copy.
    return float(np.clip(among_many, 0, max(RESAVED_BITS, distances[2] / 2) if surely else None))


def _candidates(patterns: np.ndarray) -> np.ndarray:
    """Pairs that have a similar word. Sorting brings together words whose first bits agree."""
    words, found = patterns.ravel(), []
    for bits in range(0, WORD_BITS, WORD_BITS // SORTINGS):
        order = np.argsort(words << bits | words >> (WORD_BITS - bits))
        similar = np.bitwise_count(words[order[:-1]] ^ words[order[1:]]) <= WORD_BITS // 4
        first, second = order[:-1][similar] // SYMMETRIES, order[1:][similar] // SYMMETRIES
        found.append((first * len(patterns) + second)[first != second])
    return np.stack(np.divmod(np.unique(np.concatenate(found)), len(patterns)), axis=1)


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The bits in which patterns differ, under the turn or mirror that suits them best."""
    counts = [np.bitwise_count(first[..., order] ^ second).sum(axis=-1) for order in word_orders()]
    return np.min(counts, axis=0)

"""Finding near-copies among fingerprints, in time that grows about linearly with their number.

Parts from one production line resemble each other more than a photo resembles its own thumbnail,
so no fixed distance tells a copy from a look-alike. Two images count as copies if their patterns
are far closer to each other than to the look-alikes of either.
"""

import numpy as np

from .fingerprints import SYMMETRIES, WORD_BITS, word_orders

UNRELATED = SYMMETRIES * WORD_BITS // 2  # the bits in which unrelated patterns differ

# A copy is at most half as far away as the image's 16th neighbour. That found the copies, and
# kept the different images apart, on photos, digits and three sets of factory parts.
NEIGHBOUR = 16
CHANCE_BITS = 6  # this many may agree by chance
MOST_COMPARED = 512
SORTINGS = 16


def near_copies(patterns: np.ndarray) -> np.ndarray:
    """(pairs, 2): indices of enough pairs of near-copies to connect each image to its own."""
    telling = np.flatnonzero(patterns.any(axis=1))
    patterns = patterns[telling]
    pairs = _candidates(patterns)
    distances = _distances(patterns[pairs[:, 0]], patterns[pairs[:, 1]])
    close = distances <= UNRELATED / 2
    pairs, distances = pairs[close], distances[close]

    others = np.random.default_rng(0).permutation(np.unique(patterns, axis=0))[:MOST_COMPARED]
    involved, places = np.unique(pairs, return_inverse=True)
    reaches = np.array([_reach(pattern, others) for pattern in patterns[involved]])
    return telling[pairs[distances <= reaches[places].min(axis=1)]]


def _reach(pattern: np.ndarray, others: np.ndarray) -> float:
    """The greatest distance at which another pattern counts as a copy of this one."""
    if len(others) <= NEIGHBOUR:
        return UNRELATED / 2 - CHANCE_BITS
    distances = np.sort(_distances(pattern, others))
    # Where that neighbour is itself one of many copies, the nearest quarter of the set decides.
    return max(max(distances[NEIGHBOUR] / 2, distances[len(others) // 4] / 4) - CHANCE_BITS, 0)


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

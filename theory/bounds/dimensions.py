"""Definitions 4 and 5, computed by trying every subset. That suits only small finite classes.

A finite part of a class gives lower bounds, to set beside Lemma 14's upper one.
"""

from itertools import combinations, count, product

import numpy as np
from numpy.typing import ArrayLike


def shatter_coefficient(sets: ArrayLike, m: int) -> int:
    """Definition 4: the most subsets that the sets cut out of m points.

    `sets[a, x]` says whether set a holds point x. With `values >= 0` in its place, this is
    Definition 5's growth function.
    """
    members = np.asarray(sets, bool)
    chosen = combinations(range(members.shape[1]), m)
    return max((_patterns(members[:, list(points)]) for points in chosen), default=0)


def vc_dimension(sets: ArrayLike) -> int:
    """Definitions 4 and 5: the most points of which the sets cut out every subset.

    Examples:
        >>> theory.vc_dimension([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]])
        2
    """
    return next(m for m in count(1) if shatter_coefficient(sets, m) < 2**m) - 1


def pseudo_dimension(values: ArrayLike) -> int:
    """Lemma 10's V: the most points at which the functions pass some heights in every way.

    `values[f, x]` is function f at point x.
    """
    table = np.asarray(values, float)

    def shattered(points: tuple[int, ...]) -> bool:
        part = table[:, list(points)]
        heights = product(*(np.unique(column)[1:] for column in part.T))
        return any(_patterns(part >= np.array([each])) == 2 ** len(points) for each in heights)

    points = range(table.shape[1])
    return next(m for m in count(1) if not any(map(shattered, combinations(points, m)))) - 1


def _patterns(members: np.ndarray) -> int:
    return len({row.tobytes() for row in members})

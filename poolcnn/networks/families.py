"""The paper's four classes of networks, and their sizes at a level (Theorem 1, Table 1)."""

from collections.abc import Sequence
from itertools import accumulate
from operator import mul
from typing import Literal, NamedTuple

from ..checks import Shape, one_of, pair, whole, wholes
from ..layers.kinds import AveragePool, MaxPool, Pooling, Subsample

Family = Literal["max-pool", "subsample", "late-subsample", "no-pool", "average-pool"]
FAMILIES: tuple[Family, ...] = ("max-pool", "subsample", "late-subsample", "no-pool")
"""The names of F₁ to F₄. The family "average-pool" is not the paper's."""


class _Plan(NamedTuple):
    """A family's kind of pooling, and the blocks after which it stands."""

    pooling: type[Pooling]
    after: slice


_PLANS: dict[Family, _Plan] = {
    "max-pool": _Plan(MaxPool, slice(-1)),
    "subsample": _Plan(Subsample, slice(-1)),
    "late-subsample": _Plan(Subsample, slice(-1, None)),
    "no-pool": _Plan(Subsample, slice(0)),
    "average-pool": _Plan(AveragePool, slice(-1)),
}


class Sizes(NamedTuple):
    """A filter size for each block, the sizes of the family's pooling layers, and the bounds."""

    filters: tuple[int, ...]
    pools: tuple[int, ...]
    bounds: Shape


def pool_count(family: Family, blocks: int) -> int:
    """How many pooling layers a network of this family has."""
    return len(pooled_blocks(family, blocks))


def poolings(family: Family, blocks: int, pools: Sequence[int]) -> list[Pooling | None]:
    """The layer after each block of a family, if there is one."""
    sizes = dict(zip(pooled_blocks(family, blocks), pools, strict=True))
    kind = _PLANS[family].pooling
    return [kind(sizes[block]) if block in sizes else None for block in range(blocks)]


def pools_between_blocks(family: Family) -> bool:
    """Whether the maps shrink from block to block, so that later filters can stay small."""
    return 0 in pooled_blocks(family, 2)


def pooled_blocks(family: Family, blocks: int) -> range:
    """The blocks after which a family pools."""
    one_of("family", family, tuple(_PLANS))
    return range(blocks)[_PLANS[family].after]


def admissible_pools(level: int) -> list[tuple[int, ...]]:
    """Every vector of powers of two that meets condition (6): n₁⋯n_r ≤ 2^r for each r."""
    exponents: list[tuple[int, ...]] = [()]
    for r in range(1, whole("level", level)):
        exponents = [(*head, last) for head in exponents for last in range(r - sum(head) + 1)]
    return [tuple(2**exponent for exponent in vector) for vector in exponents]


def level_sizes(
    family: Family, level: int, pools: tuple[int, ...] | None, image_shape: Shape
) -> Sizes:
    """The sizes for a model of level l with pools n₁…n_{l−1}; None means pools of 2."""
    level, image_shape = whole("level", level), pair("image_shape", image_shape)
    highest = min(image_shape).bit_length() - 1
    if level > highest:
        lower = f"level={highest} or " if highest else ""
        raise ValueError(
            f"image_shape={image_shape} is too small for level={level}; "
            f"use {lower}images of at least {2**level}×{2**level}"
        )
    pools = (2,) * (level - 1) if pools is None else wholes("pools", pools, level - 1)
    products = list(accumulate(pools, mul, initial=1))
    if any(n.bit_count() != 1 for n in pools) or any(p > 2**r for r, p in enumerate(products)):
        raise ValueError(
            f"pools={pools} breaks condition (6): each must be a power of two, and the first r "
            f"must multiply to at most 2^r; try pools={(2,) * (level - 1)}"
        )

    total = products[-1] if pool_count(family, level) else 1
    rows, columns = ((size - 2**level) // total + 1 for size in image_shape)
    if pools_between_blocks(family):
        return Sizes(tuple(2**r // p + 1 for r, p in enumerate(products)), pools, (rows, columns))
    filters = tuple(2**r + 1 for r in range(level))
    return Sizes(filters, (total,) * pool_count(family, level), (rows, columns))

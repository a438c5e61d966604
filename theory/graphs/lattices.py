"""A dense map, and how the graph's own tensor is picked from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .editing import Patch

END = np.iinfo(np.int64).max  # how Slice spells "to the end"


class Axis(NamedTuple):
    """One axis of a dense map, of which the graph's tensor holds every `stride`-th entry.

    The dense length is `length` plus a symbolic size that `symbol` names, or just `length` if
    `symbol` is empty. So two lengths can be compared at every image size.
    """

    stride: int
    length: int
    symbol: str = ""

    @property
    def sampled_length(self) -> int | None:
        """The length of the graph's own tensor, unless it is symbolic."""
        return None if self.symbol else -(-self.length // self.stride)


class DenseMap(NamedTuple):
    """The tensor `name`, which gives a tensor of the graph when subsampled along its `axes`."""

    name: str
    axes: tuple[Axis, ...]

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(axis.stride for axis in self.axes)

    @property
    def is_strided(self) -> bool:
        return any(stride > 1 for stride in self.strides)


def subsample(patch: Patch, dense: DenseMap, opset: int) -> None:
    """Add the nodes that pick the graph's own tensor from a dense map."""
    axes = [index for index, stride in enumerate(dense.strides) if stride > 1]
    if opset >= 10:
        steps = [dense.strides[axis] for axis in axes]
        patch("Slice", dense.name, *_integers([0] * len(axes), [END] * len(axes), axes, steps))
        return
    # Slice had no steps then. A pooling over one entry has, on all axes but the first two.
    order = list(range(len(dense.axes)))
    source, moved = dense.name, axes[0] < 2
    if moved:
        order.sort(key=axes.__contains__)
        source = patch("Transpose", source, perm=order)
    strides = [dense.strides[axis] for axis in order[2:]]
    source = patch("AveragePool", source, kernel_shape=[1] * len(strides), strides=strides)
    if moved:
        patch("Transpose", source, perm=np.argsort(order).tolist())


def crop(patch: Patch, source: str, surplus: Sequence[int], opset: int) -> str:
    """`source` without the last `surplus` entries of each axis."""
    axes = [axis for axis, count in enumerate(surplus) if count]
    if not axes:
        return source
    starts, ends = [0] * len(axes), [-surplus[axis] for axis in axes]
    if opset < 10:
        return patch("Slice", source, starts=starts, ends=ends, axes=axes)
    return patch("Slice", source, *_integers(starts, ends, axes))


def _integers(*lists: Sequence[int]) -> list[np.ndarray]:
    return [np.array(values, np.int64) for values in lists]

"""Lemma 1 for any window: the filters that take its maximum, one axis after the other.

Each layer takes one maximum of two, as in `lean_max_block`, but only at the positions that a later
layer reads. The maximum stays in two or three parts, which the next filter adds as it reads them.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import gcd

import numpy as np

from ..constructions.doubling import maximum_of_two, window_offsets
from .filters import Filter
from .windows import Window


def maximum_filters(
    windows: Sequence[Window], lengths: Sequence[int | None], signed: bool
) -> tuple[list[Filter], np.ndarray]:
    """The filters that replace a max-pooling, and the signs by which their parts add up to it.

    Args:
        windows: The pooling's window on each axis.
        lengths: The map's sides. Where one is given, what lies beyond the last window is skipped.
        signed: Whether the input may be negative.
    """
    rank = len(windows)
    windows, unread = zip(*map(_without_unread_padding, windows, lengths), strict=True)
    weights, part_signs = maximum_of_two(signed)
    filters: list[Filter] = []
    signs = np.ones(1)
    # The longest stride goes first, which leaves the fewest positions for the other axes.
    for axis in sorted(range(rank), key=lambda axis: -windows[axis].stride):
        window = windows[axis]
        if signed and (window.before or window.after):
            filters += _repeat_border(axis, rank, window, signs)
            window, signs = replace(window, before=0, after=0), np.ones(1)
        for pair in _pairs(window):
            taps = weights[:, None, :] * signs[:, None]
            filters.append(Filter.along(axis, rank, taps, pair, relu=True))
            signs = part_signs
    if not filters:
        return [Filter(np.ones((1, 1, *[1] * rank)), tuple(windows))], signs

    first = next(index for index, layer in enumerate(filters) if layer.relu)
    filters[first] = _skipping(filters[first], windows, unread)
    return filters, signs


def _pairs(window: Window) -> list[Window]:
    """The windows of two taps that, one after the other, cover `window`."""
    offsets = [offset * window.dilation for offset in window_offsets(window.size)]
    pairs: list[Window] = []
    spacing = 1
    for index, offset in enumerate(offsets):
        # The later layers read only the positions that are multiples of this.
        needed = gcd(window.stride, *offsets[index + 1 :])
        padding = (0, 0) if pairs else (window.before, window.after)
        pairs.append(Window(2, needed // spacing, offset // spacing, *padding))
        spacing = needed
    return pairs


def _without_unread_padding(window: Window, length: int | None) -> tuple[Window, int]:
    """The window less the padding that it never reaches, and how much of the map it never does."""
    if length is None or window.size == 1:
        return window, 0
    unread = window.unread(length)
    if unread <= window.after == window.before:  # some tools take only equal padding
        return window, 0
    return replace(window, after=max(window.after - unread, 0)), max(unread - window.after, 0)


def _skipping(layer: Filter, windows: Sequence[Window], unread: Sequence[int]) -> Filter:
    """The first layer of maxima, made to skip the rows and columns that no window reads."""
    if any(unread):  # a filter that is longer by some zeros ends that much earlier
        layer = layer.written_out(unread)
    # An axis whose window is 1 has no layer of its own that could take its stride.
    strided = (
        replace(own, stride=window.stride) if window.size == 1 else own
        for own, window in zip(layer.windows, windows, strict=True)
    )
    return replace(layer, windows=tuple(strided))


def _repeat_border(axis: int, rank: int, window: Window, signs: np.ndarray) -> list[Filter]:
    """Two linear filters that pad a map with copies of its border, which change no maximum.

    A convolution pads with zeros, and those would beat a negative input. But a map that is shifted
    over its border and back has lost that border, so the difference from the map is the border
    alone. The shift is one dilation, so that a window meets only copies of its own entries.
    """
    step = window.dilation
    previous, here, following = range(3)
    shifted = np.eye(3)[:, None, :] * signs[:, None]

    back, ahead = -(-window.after // step), -(-window.before // step)
    taps = np.zeros((1, 3, back + 1 + ahead))
    taps[0, here] = 1
    taps[0, following, back:-1] = -1  # leaves the first border in the taps that look ahead
    taps[0, previous, 1 : back + 1] = -1  # leaves the last border in the taps that look back
    padding = window.before + back * step, window.after + ahead * step
    return [
        Filter.along(axis, rank, shifted, Window(3, 1, step, step, step)),
        Filter.along(axis, rank, taps, Window(taps.shape[-1], 1, step, *padding)),
    ]

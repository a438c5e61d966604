"""Where a pooling or a convolution puts its windows, with `auto_pad` and `ceil_mode` spelt out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from onnx import NodeProto

from .nodes import attribute, operator, refusal

POOLINGS = ("MaxPool", "AveragePool", "LpPool")


@dataclass(frozen=True)
class Window:
    """A window along one axis. It slides over the padded map for as long as it fits whole."""

    size: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        """How many positions lie from the first tap to the last."""
        return (self.size - 1) * self.dilation + 1

    @property
    def growth(self) -> int:
        """By how much the map grows if the stride is 1."""
        return self.before + self.after - self.span + 1

    def count(self, length: int) -> int:
        """The number of windows on a map of this length."""
        return (length + self.growth - 1) // self.stride + 1

    def unread(self, length: int) -> int:
        """How many positions of the padded map lie beyond the last window."""
        return (length + self.growth - 1) % self.stride

    def misses_the_map(self, length: int | None) -> bool:
        """Whether some window holds nothing but padding."""
        if length is None:
            return max(self.before, self.after) >= self.span
        starts = range(-self.before, self.count(length) * self.stride - self.before, self.stride)
        early = starts[: -(-self.before // self.stride)]
        return starts[-1] >= length or any(
            start + self.span <= 0 or start % self.dilation >= length for start in early
        )


def stated_windows(node: NodeProto, sizes: Sequence[int]) -> list[Window]:
    """The windows as the node's attributes state them, before `auto_pad` and `ceil_mode`."""
    rank = len(sizes)
    strides = attribute(node, "strides") or [1] * rank
    dilations = attribute(node, "dilations") or [1] * rank
    explicit = attribute(node, "auto_pad") in (None, b"", b"NOTSET")
    pads = (explicit and attribute(node, "pads")) or [0] * 2 * rank
    if (len(strides), len(dilations), len(pads)) != (rank, rank, 2 * rank) or not rank:
        raise refusal(node, "its attributes disagree about the number of axes")
    if min(*sizes, *strides, *dilations) < 1 or min(pads) < 0:
        raise refusal(node, "a size, stride or dilation is below 1, or a padding is negative")
    return list(map(Window, sizes, strides, dilations, pads[:rank], pads[rank:]))


def read_windows(
    node: NodeProto, sizes: Sequence[int], lengths: Sequence[int | None]
) -> list[Window]:
    """The node's windows on a map whose sides are `lengths`, with None for a symbolic side."""
    windows = stated_windows(node, sizes)
    if len(lengths) != len(windows):
        raise refusal(node, "its window and its input differ in the number of axes")
    if pads_to_same_size(node):
        return [_same(node, *pair) for pair in zip(windows, lengths, strict=True)]
    if attribute(node, "ceil_mode"):
        return [rounded_up(window) for window in windows]
    return windows


def pads_to_same_size(node: NodeProto) -> bool:
    """Whether `auto_pad` asks for ⌈length / stride⌉ windows."""
    return attribute(node, "auto_pad") in (b"SAME_UPPER", b"SAME_LOWER")


def rounded_up(window: Window) -> Window:
    """`ceil_mode` as padding: a last window may be cut, provided that it starts on the map."""
    return replace(window, after=min(window.after + window.stride - 1, window.span - 1))


def pads(windows: Sequence[Window]) -> list[int]:
    """The windows' padding in ONNX's order."""
    return [window.before for window in windows] + [window.after for window in windows]


def _same(node: NodeProto, window: Window, length: int | None) -> Window:
    if operator(node) in POOLINGS and window.span > window.size:
        raise refusal(
            node,
            "onnxruntime and the ONNX standard pad a dilated pooling differently under "
            "auto_pad=SAME; export it with explicit pads",
        )
    # The padding falls as the length modulo the stride rises, so two lengths show its range.
    lengths = (1, window.stride) if length is None else (length,)
    totals = {max(window.span - 1 - (n - 1) % window.stride, 0) for n in lengths}
    extra_first = attribute(node, "auto_pad") == b"SAME_LOWER"
    before, *others = {(total + extra_first) // 2 for total in totals}
    if others:
        raise refusal(
            node,
            "under auto_pad=SAME the place of its windows depends on the image's size, which is "
            "symbolic; export the model with a fixed height and width",
        )
    return replace(window, before=before, after=window.span - 1 - before)

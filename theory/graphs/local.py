"""Lemma 3 for one node: the local operators, and how each runs on dense maps.

Subsampling by s and then a filter equal that filter, dilated and padded s times as widely, and then
the subsampling. An operator that works entry by entry needs no change at all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto

from .averages import add_average
from .editing import Patch
from .filters import window_attributes
from .graph import Graph
from .lattices import Axis, DenseMap, crop
from .nodes import attribute, changed, operator, optional_input
from .windows import Window, pads_to_same_size, read_windows, stated_windows

# Their inputs are broadcast against each other.
_ENTRYWISE = {
    *("Abs", "Add", "Cast", "Ceil", "Celu", "Clip", "Cos", "Div", "Elu", "Erf", "Exp", "Floor"),
    *("Gelu", "HardSigmoid", "HardSwish", "Identity", "LeakyRelu", "Log", "Max", "Mean", "Min"),
    *("Mish", "Mul", "Neg", "Pow", "PRelu", "Reciprocal", "Relu", "Round", "Selu", "Sigmoid"),
    *("Sign", "Sin", "Softplus", "Softsign", "Sqrt", "Sub", "Sum", "Swish", "Tanh"),
    *("ThresholdedRelu", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Where"),
}
_REDUCTIONS = {"ReduceL1", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"}


class DenseForm(NamedTuple):
    """The axes of a node's dense result, and the function that adds the nodes which compute it."""

    axes: tuple[Axis, ...]
    build: Callable[[Patch], str]


@dataclass
class LocalNode:
    """A node, with the dense map of each input whose rank is known."""

    graph: Graph
    node: NodeProto
    maps: Sequence[DenseMap | None]
    dense_filters: bool

    def dense_form(self) -> DenseForm | None:
        """How the node runs on the dense maps, or None if it is not local."""
        node, op = self.node, operator(self.node)
        if any(map(self.graph.is_read, node.output[1:])):
            return None
        if op in _ENTRYWISE or op == "Concat":
            return self._joined(attribute(node, "axis") if op == "Concat" else None)
        if not (first := next(iter(self.maps), None)):
            return None
        if any(dense and dense.is_strided for dense in self.maps[1:]):
            return None
        rank = len(first.axes)
        match op:
            case "Conv" | "AveragePool" if rank > 2 and first.strides[:2] == (1, 1):
                return self._conv(first) if op == "Conv" else self._average(first)
            case "Pad":
                return self._pad(first)
            case "Slice":
                return self._slice(first)
            case "Transpose":
                order = attribute(node, "perm", range(rank)[::-1])
                return DenseForm(tuple(first.axes[axis] for axis in order), self._copy)
            case "Dropout" if not optional_input(node, 2):
                return DenseForm(first.axes, self._copy)
            case "BatchNormalization" | "LRN" if rank > 1 and len(node.output) == 1:
                return self._across(first, [1]) if attribute(node, "spatial", 1) else None
            case "LayerNormalization":
                return self._across(first, range(rank)[attribute(node, "axis", -1) :])
            case "Softmax" | "LogSoftmax" if self.graph.opset >= 13:
                return self._across(first, [attribute(node, "axis", -1)])
            case "MatMul" if self.maps[1] and len(self.maps[1].axes) == 2:
                return self._across(first, [-1])
            case _ if op in _REDUCTIONS and attribute(node, "keepdims", 1):
                axes = self.graph.argument(node, "axes", 1)
                return None if axes is None or not axes.size else self._across(first, axes.tolist())
        return None

    def _copy(self, patch: Patch, inputs: Sequence[Any] = (), **attributes: Any) -> str:
        """Add the node itself on the dense maps, or with `inputs` in place of its first ones."""
        pairs = zip(self.node.input, self.maps, strict=True)
        names = [dense.name if dense else name for name, dense in pairs]
        node = changed(self.node, [*patch.named(inputs), *names[len(inputs) :]], **attributes)
        node.output[:] = [patch.editor.fresh_name(f"{node.output[0]}/dense")]
        patch.nodes.append(node)
        return node.output[0]

    def _own_axis(self, index: int) -> Axis:
        """An axis of the node's result that was never strided."""
        name = self.node.output[0]
        shape = self.graph.shape(name)
        return plain_axis(name, index, shape[index] if shape else None)

    def _across(self, dense: DenseMap, mixed: Sequence[int]) -> DenseForm | None:
        """A node that mixes entries along some axes is local if none of those is strided."""
        axes = list(dense.axes)
        for index in mixed:
            if axes[index].stride > 1:
                return None
            axes[index] = self._own_axis(index)
        return DenseForm(tuple(axes), self._copy)

    def _joined(self, concatenated: int | None) -> DenseForm | None:
        """A node that combines its inputs at each position, such as a residual sum."""
        if any(name and not dense for name, dense in zip(self.node.input, self.maps, strict=True)):
            return None
        maps = [dense for dense in self.maps if dense]
        rank = max(len(dense.axes) for dense in maps)
        single = Axis(1, 1)
        aligned = [(single,) * (rank - len(dense.axes)) + dense.axes for dense in maps]
        axes = []
        for index, meeting in enumerate(zip(*aligned, strict=True)):
            is_joint = concatenated in (index, index - rank)
            distinct = set(meeting) if concatenated is not None else set(meeting) - {single}
            if all(axis.stride == 1 for axis in meeting):
                agreed = len(distinct) == 1 and not is_joint
                axes.append(distinct.pop() if agreed else self._own_axis(index))
            elif is_joint or not _line_up(distinct):
                return None
            else:
                axes.append(min(distinct))

        def build(patch: Patch) -> str:
            # Branches whose filters differ can end a few entries apart, past the last one kept.
            inputs = []
            for name, dense in zip(self.node.input, self.maps, strict=True):
                pairs = (
                    zip(dense.axes, axes[rank - len(dense.axes) :], strict=True) if dense else ()
                )
                surplus = [own.length - to.length if own.stride > 1 else 0 for own, to in pairs]
                inputs.append(crop(patch, dense.name, surplus, self.graph.opset) if dense else name)
            return self._copy(patch, inputs)

        return DenseForm(tuple(axes), build)

    def _windowed(
        self, dense: DenseMap, sizes: Sequence[int]
    ) -> tuple[tuple[Axis, ...], list[Window]]:
        """The axes of a convolution's or pooling's dense result, and the windows that give it."""
        sides = dense.axes[2:]
        windows = read_windows(self.node, sizes, [axis.sampled_length for axis in sides])
        widened = list(map(_widened, windows, sides))
        axes = (
            Axis(axis.stride * window.stride, axis.length + wide.growth, axis.symbol)
            for axis, window, wide in zip(sides, windows, widened, strict=True)
        )
        return (dense.axes[0], self._own_axis(1), *axes), widened

    def _conv(self, dense: DenseMap) -> DenseForm | None:
        weights = self.graph.shape(self.node.input[1]) or ()
        sizes = attribute(self.node, "kernel_shape", weights[2:])
        if not sizes or None in sizes:
            return None
        axes, windows = self._windowed(dense, sizes)
        attributes: dict[str, Any] = {"auto_pad": None, **window_attributes(windows)}
        return DenseForm(axes, partial(self._copy, **attributes))

    def _average(self, dense: DenseMap) -> DenseForm | None:
        node, channels = self.node, dense.axes[1].sampled_length
        element, sizes = self.graph.type(node.input[0]).element, attribute(node, "kernel_shape")
        if not channels or not element:
            return None
        axes, windows = self._windowed(dense, sizes)
        # The padding that counts towards the divisor. What `ceil_mode` adds never does.
        counted = [Window(1)] * len(sizes)
        if attribute(node, "count_include_pad"):
            stated = list(map(_widened, stated_windows(node, sizes), dense.axes[2:]))
            counted = windows if pads_to_same_size(node) else stated
        grouped = not self.dense_filters
        average = partial(add_average, channels=channels, element=element, grouped=grouped)
        return DenseForm(axes, lambda patch: average(patch, dense.name, windows, counted))

    def _pad(self, dense: DenseMap) -> DenseForm | None:
        padding = self.graph.padding(self.node, len(dense.axes))
        if padding is None:
            return None
        padding = padding * dense.strides
        axes = tuple(
            axis._replace(length=axis.length + int(added))
            for axis, added in zip(dense.axes, padding.sum(0), strict=True)
        )
        if self.graph.opset < 11:
            return DenseForm(axes, partial(self._copy, pads=padding.ravel().tolist()))
        listed = self.graph.argument(self.node, "axes", 3, range(len(axes)))
        amounts = padding[:, listed].ravel().astype(np.int64)
        return DenseForm(axes, partial(self._copy, inputs=[dense.name, amounts]))

    def _slice(self, dense: DenseMap) -> DenseForm | None:
        """A Slice is local if it only subsamples, or if it cuts no strided axis."""
        argument = partial(self.graph.argument, self.node)
        starts, ends = argument("starts", 1), argument("ends", 2)
        if starts is None or ends is None:
            return None
        sliced = argument("axes", 3, range(len(starts)))
        steps = argument("steps", 4, [1] * len(starts))
        if sliced is None or steps is None:
            return None
        axes = list(dense.axes)
        for index, start, end, step in np.stack([sliced, starts, ends, steps], 1).tolist():
            axis = axes[index]
            # Exporters spell "to the end" as the largest number of 32 or 64 bits.
            if start or step < 1 or end < (axis.sampled_length or np.iinfo(np.int32).max):
                return self._across(dense, sliced.tolist())
            axes[index] = axis._replace(stride=axis.stride * step)
        return DenseForm(tuple(axes), lambda _: dense.name)


def plain_axis(name: str, index: int, length: int | None) -> Axis:
    """An axis of the tensor `name` that is not strided."""
    return Axis(1, length) if length else Axis(1, 0, f"{name}[{index}]")


def _widened(window: Window, axis: Axis) -> Window:
    step = axis.stride
    return Window(window.size, 1, window.dilation * step, window.before * step, window.after * step)


def _line_up(axes: set[Axis]) -> bool:
    """Whether dense axes hold their kept entries at the same places, and equally many of them."""
    kinds = {(axis.stride, axis.symbol, axis.sampled_length) for axis in axes}
    return len(kinds) == 1 and max(axes).length - min(axes).length < min(axes).stride

"""Hypothesis strategies for graphs whose weights are small whole numbers."""

from math import prod
from typing import NamedTuple

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from .builders import model, whole_numbers

TO_LAST = "Transpose<perm=[0,2,3,1]>"


class Case(NamedTuple):
    text: str
    opset: int
    weights: dict
    shapes: list  # to run on
    divides: bool = False  # if so, float32 rounds

    def model(self):
        return model(self.text, self.opset, **self.weights)


def window(draw, sides, opset, op, largest=3, symbolic=False):
    """Attributes of a window that fits a map with these sides, and the sides of its result."""
    dilated = opset >= {"Conv": 1, "MaxPool": 10, "AveragePool": 19}[op]
    auto_pad = draw(st.sampled_from(["NOTSET"] * 3 + ["VALID", "SAME_UPPER", "SAME_LOWER"]))
    same = auto_pad.startswith("SAME")
    ceil = op != "Conv" and opset >= 10 and draw(st.booleans())
    axes = []
    for side in sides:
        size = draw(st.integers(1, largest if same else min(largest, side)))
        stride = draw(st.integers(1, largest))
        widest = min(3, (side - 1) // max(size - 1, 1)) if dilated and not same else 1
        dilation = draw(st.integers(1, max(widest, 1)))
        padding = st.integers(0, size - 1 if auto_pad == "NOTSET" else 0)
        before, after = draw(padding), draw(padding)
        if same:  # onnxruntime takes no stride beyond the window here
            stride = 1 if symbolic else min(stride, size)
            count = -(-side // stride)
        else:
            room = side + before + after - (size - 1) * dilation - 1
            count = (-(-room // stride) if ceil else room // stride) + 1
            if (count - 1) * stride >= side + before:  # the last window starts in the padding
                assume(opset >= 22)  # before that, onnxruntime infers a wrong shape for it
                count -= 1
        axes.append((size, stride, dilation, before, after, count))
    sizes, strides, dilations, before, after, counts = map(list, zip(*axes, strict=True))
    text = f"kernel_shape={sizes}, strides={strides}"
    text += f", pads={before + after}" if auto_pad == "NOTSET" else f', auto_pad="{auto_pad}"'
    text += f", dilations={dilations}" * dilated + ", ceil_mode=1" * ceil
    return text, sizes, counts


def header(shape, symbolic, rank):
    sizes = ["N", shape[1], *"HWD"[: len(shape) - 2]] if symbolic else shape
    return f"(float[{','.join(map(str, sizes))}] x) => (float[{','.join('?' * rank)}] y)"


def shapes_to_run(draw, shape, symbolic):
    larger = (3, shape[1], *(side + draw(st.integers(1, 4)) for side in shape[2:]))
    return [shape, larger] if symbolic else [shape]


@st.composite
def poolings(draw):
    """One MaxPool with any attributes, and something that reads it."""
    opset, symbolic = draw(st.sampled_from([8, 10, 12, 22])), draw(st.booleans())
    sides = [draw(st.integers(1, 14)) for _ in range(draw(st.sampled_from([2, 2, 2, 1, 3])))]
    shape = (2, draw(st.integers(1, 3)), *sides)
    attributes, _, counts = window(draw, sides, opset, "MaxPool", 7, symbolic)
    first = draw(st.sampled_from(["Identity", "Relu"]))
    last_first = [0, *range(2, len(shape)), 1]
    features, ones = shape[1] * prod(counts), (1,) * len(sides)
    endings = [
        ("y = Identity(p)", {}, len(shape)),
        ("y = Conv(p, w)", {"w": (2, shape[1], *ones)}, len(shape)),
        (f"y = Conv<group={shape[1]}>(p, w)", {"w": (shape[1], 1, *ones)}, len(shape)),
        ("f = Flatten(p) y = Gemm<transB=1>(f, w, b)", {"w": (3, features), "b": (3,)}, 2),
        (
            f"t = Transpose<perm={last_first}>(p) f = Reshape(t, s) y = MatMul(f, w)",
            {"w": (features, 3), "s": np.array([-1, features])},
            2,
        ),
    ]
    ending, weights, rank = draw(st.sampled_from(endings[:3] if symbolic else endings))
    body = f"r = {first}(x) p = MaxPool<{attributes}>(r) {ending}"
    text = f"{header(shape, symbolic, rank)} {{ {body} }}"
    return Case(text, opset, weights, shapes_to_run(draw, shape, symbolic))


@st.composite
def networks(draw):
    """A few local layers on two channels, with branches, and then perhaps a global one."""
    opset, symbolic = draw(st.sampled_from([9, 10, 13, 22])), draw(st.booleans())
    shape = (1, 2, draw(st.integers(6, 24)), draw(st.integers(6, 24)))
    sides, lines, weights, x = list(shape[2:]), [], {}, "x"

    def add(op, *inputs):
        names = []
        for value in inputs:
            names.append(value if isinstance(value, str) else f"w{len(weights)}")
            if not isinstance(value, str):
                weights[names[-1]] = value
        lines.append(f"t{len(lines)} = {op}({', '.join(names)})")
        return f"t{len(lines) - 1}"

    kinds = ["Conv", "MaxPool", "AveragePool", "Relu", "norm", "sum", "concat", "pad", "last"]
    layers = draw(st.lists(st.sampled_from(kinds), min_size=2, max_size=5))
    for kind in layers:
        if kind in ("Conv", "MaxPool", "AveragePool"):
            attributes, sizes, sides = window(draw, sides, opset, kind, symbolic=symbolic)
            if kind == "AveragePool":
                attributes += f", count_include_pad={draw(st.integers(0, 1))}"
            x = add(f"{kind}<{attributes}>", x, *[(2, 2, *sizes)] * (kind == "Conv"))
        elif kind == "Relu":
            x = add("Relu", x)
        elif kind == "norm":
            x = add("BatchNormalization<epsilon=0.0>", x, (2,), (2,), (2,), np.ones(2, "f"))
        elif kind in ("sum", "concat"):
            # On even sides a 2×2 filter gives as many entries as a 1×1, but a shorter dense map.
            even = not symbolic and not any(side % 2 for side in sides)
            size, pads = draw(st.sampled_from([(3, [1] * 4), (2, [0] * 4)][: 1 + even]))
            wide = add(f"Conv<strides=[2,2], pads={pads}>", add("Relu", x), (2, 2, size, size))
            short = add("Conv<strides=[2,2]>", x, (2, 2, 1, 1))
            sides = [-(-side // 2) for side in sides]
            if kind == "sum":
                x = add("Add", wide, short)
            else:
                x = add("Conv", add("Concat<axis=1>", short, wide), (2, 4, 1, 1))
        elif kind == "pad":
            top, right = draw(st.integers(0, 2)), draw(st.integers(0, 2))
            pads, sides = [0, 0, top, 0, 0, 0, 0, right], [sides[0] + top, sides[1] + right]
            x = add(f"Pad<pads={pads}>", x) if opset < 11 else add("Pad", x, np.array(pads))
        else:
            x = add("Transpose<perm=[0,3,1,2]>", add("Add", add(TO_LAST, x), (2,)))
    ending = draw(st.sampled_from(["Identity", "GlobalMaxPool", TO_LAST]))
    text = f"{header(shape, symbolic, 4)} {{ {' '.join(lines)} y = {ending}({x}) }}"
    return Case(text, opset, weights, shapes_to_run(draw, shape, symbolic), "AveragePool" in layers)


def inputs(case):
    return [whole_numbers(shape, seed) for seed, shape in enumerate(case.shapes)]

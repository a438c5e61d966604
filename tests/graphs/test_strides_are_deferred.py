import numpy as np
import pytest

import theory
from theory.graphs.nodes import attribute

from .builders import assert_same, model, operators, run, whole_numbers

MAPS = "(float[1,2,12,12] x) => (float[?,?,?,?] y)"
STRIDED = "Conv<strides=[2,2]>"
X = whole_numbers((1, 2, 12, 12))


def deferred(original, tolerance=0, **options):
    result = theory.rewrite_onnx(original, "late-subsample", **options)
    assert_same(original, result.model, tolerance, x=X)
    return result


@pytest.mark.parametrize("opset", [9, 17])
def test_the_dense_map_holds_the_networks_output_at_every_shift(opset):
    text = f"""(float[1,2,H,W] x) => (float[?,?,?,?] y) {{
        a = {STRIDED}(x, w) b = MaxPool<kernel_shape=[2,2], strides=[2,2]>(a) y = Conv(b, w) }}"""
    original = model(text, opset, w=(2, 2, 2, 2))
    result = deferred(original, dense_map=True).model
    assert result.graph.output[-1].name == "dense_map"
    _, dense = run(result, x=X)
    for row, column in np.ndindex(4, 4):
        [shifted] = run(original, x=X[..., row:, column:].copy())
        np.testing.assert_array_equal(dense[..., row::4, column::4], shifted, strict=True)


def test_the_dense_map_before_a_flattening_holds_pooled_values():
    text = """(float[1,2,12,12] x) => (float[1,3] y) {
        p = MaxPool<kernel_shape=[5,5], strides=[5,5]>(x) f = Flatten(p) y = Gemm(f, w) }"""
    _, dense = run(deferred(model(text, w=(8, 3)), dense_map=True).model, x=X)
    windows = np.lib.stride_tricks.sliding_window_view(X, (5, 5), (2, 3))
    np.testing.assert_array_equal(dense, windows.max((4, 5)), strict=True)


@pytest.mark.parametrize(
    "steps",
    [
        "b = LRN<size=1>(a)",
        "b = Softmax<axis=1>(a)",
        "b = PRelu(a, slopes)",
        "m = ReduceMean<axes=[1]>(a) b = Sub(a, m)",
        "t = Transpose<perm=[0,2,3,1]>(a) n = LayerNormalization(t, scale) m = MatMul(n, mix)"
        "b = Transpose<perm=[0,3,1,2]>(m)",
        "b = Slice(a, zero, end, rows, two)",
        "u = Slice(a, zero, one, one) v = Slice(a, one, two, one) b = Concat<axis=1>(v, u)",
    ],
)
def test_strides_pass_local_operators(steps):
    numbers = {"zero": 0, "one": 1, "two": 2, "rows": 2, "end": 2**63 - 1}
    constants = {name: np.array([number]) for name, number in numbers.items()}
    weights = {"w": (2, 2, 2, 2), "slopes": (2, 1, 1), "scale": (2,), "mix": (2, 2)}
    text = f"{MAPS} {{ a = {STRIDED}(x, w) {steps} y = {STRIDED}(b, w) }}"
    [note] = deferred(model(text, **weights, **constants), 1e-6).notes
    assert note.endswith("×4 comes before the output 'y'.")


@pytest.mark.parametrize(
    "steps",
    [
        "[stop] b = InstanceNormalization(a, scale, scale)",
        "[stop] b = Softmax<axis=3>(a)",
        "[stop] b = Add(a, positions)",
        "[stop] b = Concat<axis=2>(a, a)",
        '[stop] b = Pad<mode="reflect">(a, pads)',
        "[stop] g = GlobalAveragePool(a) b = Mul(a, g)",
    ],
)
def test_the_subsampling_comes_before_the_first_operator_that_is_not_local(steps):
    weights = {"w": (2, 2, 2, 2), "scale": (2,), "positions": (6, 6)}
    text = f"{MAPS} {{ a = {STRIDED}(x, w) {steps} y = {STRIDED}(b, w) }}"
    original = model(text, **weights, pads=np.array([0, 0, 1, 1] * 2))
    result = deferred(original)
    [note] = result.notes
    assert note.endswith("node 'stop'.")
    assert operators(result.model)[:2] == ["Conv", "Slice"]
    assert result.model.graph.node[2:] == original.graph.node[1:]


def test_each_output_gets_a_subsampling_and_a_dense_map_of_its_own():
    text = f"""(float[1,2,12,12] x) => (float[1,2,6,6] a, float[1,2,3,3] y) {{
        a = {STRIDED}(x, w) y = {STRIDED}(a, w) }}"""
    result = deferred(model(text, w=(2, 2, 2, 2)), dense_map=True).model
    a, y, first, second = run(result, x=X)
    np.testing.assert_array_equal(first[..., ::2, ::2], a)
    np.testing.assert_array_equal(second[..., ::4, ::4], y)
    assert all(attribute(node, "strides", [1, 1]) == [1, 1] for node in result.graph.node)


def test_a_dense_map_needs_a_stride():
    with pytest.raises(theory.HypothesisError, match="no stride to move"):
        theory.rewrite_onnx(model(f"{MAPS} {{ y = Relu(x) }}"), "late-subsample", dense_map=True)


@pytest.mark.parametrize("family", ["subsample", "late-subsample"])
def test_sizes_that_the_exporter_computes_in_the_graph_are_worked_out(family):
    # As Keras writes it: a padding from the map's size, idle casts, and a flattening by the batch.
    text = f"""(float[N,2,12,12] x) => (float[?,3] y) {{
        a = {STRIDED}(x, w) s = Shape(a) side = Gather(s, two) extra = Div(side, six)
        pads = Concat<axis=0>(none, extra, extra) b = Pad(a, pads)
        p = MaxPool<kernel_shape=[3,3], strides=[2,2]>(b) c = Cast<to=1>(p)
        t = Shape(p) batch = Gather(t, zero) flat = Concat<axis=0>(batch, rest)
        f = Reshape(c, flat) y = MatMul(f, m) }}"""
    numbers = {"zero": [0], "two": [2], "six": [6], "rest": [-1], "none": [0] * 6}
    original = model(text, w=(2, 2, 2, 2), m=(18, 3), **numbers)
    result = theory.rewrite_onnx(original, family)
    assert_same(original, result.model, x=whole_numbers((3, 2, 12, 12)))
    late = family == "late-subsample"
    assert (operators(result.model).count("Slice"), result.after.layers) == (late, 6 + late)

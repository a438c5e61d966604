"""A global maximum of known size becomes Conv and Relu too, and any other is named."""

import numpy as np
import pytest

import theory

from .builders import assert_same, model, operators, run, whole_numbers


@pytest.mark.parametrize("family", ["subsample", "late-subsample"])
@pytest.mark.parametrize(
    ("node", "opset", "rank"),
    [
        ("GlobalMaxPool(x)", 17, 4),
        ("ReduceMax<axes = [2, 3], keepdims = 0>(x)", 11, 2),
        ("ReduceMax<axes = [1, 2], keepdims = 0>(x)", 17, 2),
        ("ReduceMax<axes = [1]>(x)", 17, 4),
        ("ReduceMax<axes = [1, 2, 3], keepdims = 0>(x)", 17, 1),
        ("ReduceMax(x, last)", 18, 4),
    ],
)
def test_no_maximum_is_left(family, node, opset, rank):
    text = f"(float[N,3,5,8] x) => (float[{','.join('?' * rank)}] y) {{ y = {node} }}"
    original = model(text, opset, last=np.array([-1]))
    result = theory.rewrite_onnx(original, family)
    assert (result.before.max_pools, result.after.max_pools, result.notes) == (1, 0, ())
    assert not [op for op in operators(result.model) if "Max" in op]
    assert_same(original, result.model, x=whole_numbers((2, 3, 5, 8)) - 10)


def test_the_dense_map_ends_before_a_global_maximum():
    body = "p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) y = GlobalMaxPool(p)"
    original = model(f"(float[1,2,8,8] x) => (float[1,2,1,1] y) {{ {body} }}")
    result = theory.rewrite_onnx(original, "late-subsample", dense_map=True)
    x = whole_numbers((1, 2, 8, 8))
    assert_same(original, result.model, x=x)
    assert (result.after.max_pools, run(result.model, x=x)[1].shape) == (0, (1, 2, 7, 7))


def test_the_maxima_that_stay_are_counted_and_named():
    body = "[whole] m = GlobalMaxPool(x) [pair] y = Max(m, m)"
    original = model(f"(float[1,2,H,W] x) => (float[1,2,1,1] y) {{ {body} }}")
    result = theory.rewrite_onnx(original, "subsample")
    assert result.after.max_pools == 1
    assert [note.rpartition(": ")[2] for note in result.notes] == [
        "GlobalMaxPool node 'whole'.",
        "Max node 'pair'.",
    ]

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import theory
from theory.graphs import local, maximum
from theory.graphs.max_pooling import replace_max_pools
from theory.graphs.nodes import attribute
from theory.graphs.strides import defer_strides

from .builders import assert_same, model, operators, pooling
from .generators import inputs, networks, poolings

# These cases compile nothing, so many more of them are affordable.
many = settings(max_examples=settings().max_examples * 15)


# The lemmas are called directly, so that the rewrite's own check cannot stand in for these.
def lemma_1_holds(case, dense):
    original, rewritten = case.model(), case.model()
    replace_max_pools(rewritten, dense_filters=dense, whole_maps=False)
    assert set(operators(rewritten)) - set(operators(original)) <= {"Conv", "Relu", "Flatten"}
    assert rewritten.graph.input == original.graph.input
    for x in inputs(case):
        assert_same(original, rewritten, x=x)


def lemma_3_holds(case, dense):
    original, rewritten = case.model(), case.model()
    replace_max_pools(rewritten, dense_filters=dense, whole_maps=True)
    subsamplings = defer_strides(rewritten, dense_filters=dense, dense_map=False)
    assert len(subsamplings) <= 1
    convolutions = [node for node in rewritten.graph.node if node.op_type == "Conv"]
    assert all(max(attribute(node, "strides", [1])) == 1 for node in convolutions)
    for x in inputs(case):
        assert_same(original, rewritten, tolerance=1e-5 * case.divides, x=x)


@many
@given(poolings(), st.booleans())
def test_any_max_pooling_is_kept_bit_for_bit(case, dense):
    lemma_1_holds(case, dense)


@many
@given(networks(), st.booleans())
def test_all_strides_move_to_one_subsampling(case, dense):
    lemma_3_holds(case, dense)


def pad_with_zeros(monkeypatch):
    correct = maximum._repeat_border

    def zeros(*arguments):
        shifted, padded = correct(*arguments)
        kernel = padded.kernel * 0
        kernel[0, 1].flat[-(-arguments[2].after // arguments[2].dilation)] = 1
        return [shifted, replace(padded, kernel=kernel)]

    monkeypatch.setattr(maximum, "_repeat_border", zeros)


def pad_the_wrong_side(monkeypatch):
    correct = maximum._pairs
    monkeypatch.setattr(
        maximum, "_pairs", lambda w: correct(replace(w, before=w.after, after=w.before))
    )


def pad_dense_maps_at_the_wrong_side(monkeypatch):
    correct = local._widened
    monkeypatch.setattr(
        local, "_widened", lambda w, axis: correct(replace(w, before=w.after, after=w.before), axis)
    )


@pytest.mark.parametrize(
    ("fault", "cases", "holds"),
    [
        (pad_with_zeros, poolings(), lemma_1_holds),
        (pad_the_wrong_side, poolings(), lemma_1_holds),
        (pad_dense_maps_at_the_wrong_side, networks(), lemma_3_holds),
    ],
)
def test_the_generated_graphs_catch_a_wrong_padding(monkeypatch, fault, cases, holds):
    fault(monkeypatch)
    search = settings(many, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises(AssertionError, match="Mismatched elements"):
        search(given(cases, st.just(False))(holds))()


def test_a_rewrite_catches_a_wrong_padding_itself_and_writes_nothing(monkeypatch, tmp_path):
    pad_with_zeros(monkeypatch)
    original = pooling("kernel_shape=[3,3], pads=[1,1,1,1]")
    with pytest.raises(theory.HypothesisError, match="changes the output 'y' by"):
        theory.rewrite_onnx(original, "subsample", tmp_path / "out.onnx")
    assert not list(tmp_path.iterdir())


def test_a_wrong_output_is_caught_however_small_it_is(monkeypatch):
    pad_with_zeros(monkeypatch)
    body = "p = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(x) y = Mul(p, tiny)"
    original = model(
        f"(float[1,2,8,8] x) => (float[1,2,8,8] y) {{ {body} }}", tiny=np.float32(1e-9)
    )
    with pytest.raises(theory.HypothesisError, match="changes the output 'y' by"):
        theory.rewrite_onnx(original, "subsample")

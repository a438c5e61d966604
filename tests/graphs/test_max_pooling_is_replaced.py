import numpy as np
import pytest
from onnx import TensorProto, helper, parser

import theory
from theory.graphs.nodes import attribute

from .builders import assert_same, model, operators, pooling, whole_numbers

HALVE = "kernel_shape=[2,2], strides=[2,2]"
PADDED = "kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]"
MAPS = "(float[1,2,8,8] x) => (float[?,?,?,?] y)"
X = whole_numbers((1, 2, 8, 8))


def rewritten(original, **inputs):
    result = theory.rewrite_onnx(original, "subsample")
    assert_same(original, result.model, **(inputs or {"x": X}))
    return result


# DNNV takes 3 ReLUs for each pair or leftover entry of a round, and one more layer at the end.
@pytest.mark.parametrize(
    ("window", "side", "pooled", "ours", "dnnv"),
    [
        (HALVE, 28, 14, (2, 6), (3, 10)),
        (HALVE, 5, 2, (2, 6), (3, 10)),
        (f"{HALVE}, ceil_mode=1", 4, 2, (2, 6), (3, 10)),
        (PADDED, 112, 56, (4, 18.2), (5, 34)),
        ("kernel_shape=[3,3], strides=[2,2]", 6, 2, (4, 21), (5, 34)),
        ("kernel_shape=[4,4], strides=[4,4]", 27, 6, (4, 30), (5, 46)),
    ],
)
def test_it_takes_at_most_two_thirds_of_the_relus_of_dnnv(window, side, pooled, ours, dnnv):
    result = theory.rewrite_onnx(pooling(window, f"1,1,{side},{side}", signed=False), "subsample")
    layers = result.after.relu_layers - result.before.relu_layers
    each = (result.after.relus - result.before.relus) / pooled**2
    assert (layers, each) == pytest.approx(ours, abs=0.1)
    assert layers <= dnnv[0]
    assert each <= dnnv[1] * 2 / 3


@pytest.mark.parametrize(
    ("steps", "proven"),
    [
        ("r = Identity(x)", False),
        ("r = Abs(x)", True),
        ("r = Clip(x, zero, six)", True),
        ("r = Clip(x, minus, six)", False),
        ("r = Clip(x, zero, minus)", False),
        ("r = Max(x, zero)", True),
        ("a = Relu(x) r = Add(a, a)", True),
        ("a = Relu(x) r = Add(a, x)", False),
        ("a = Relu(x) r = Mul(a, six)", True),
        ("a = Relu(x) r = Mul(a, minus)", False),
        ("a = Relu(x) r = Pad(a, none)", True),
        ("a = Relu(x) r = Pad(a, none, minus)", False),
        ("a = Relu(x) r = Transpose<perm=[0,1,3,2]>(a)", True),
    ],
)
def test_the_narrow_form_is_used_where_the_input_is_proven_non_negative(steps, proven):
    numbers = {"zero": np.float32(0), "six": np.float32(6), "minus": np.float32(-1)}
    text = f"{MAPS} {{ {steps} y = MaxPool<{HALVE}>(r) }}"
    result = rewritten(model(text, none=np.zeros(8, int), **numbers))
    assert result.after.relus - result.before.relus == 2 * 16 * (6 if proven else 9)


@pytest.mark.parametrize(
    ("readers", "rank", "layers_added"),
    [
        ("a = Conv(p, w) b = Conv<pads=[1,1,1,1]>(p, v) y = Add(a, b)", 4, 2),
        ("a = Conv(p, w) y = Add(a, p)", 4, 3),
        ("a = Relu(w) y = Conv(p, a)", 4, 3),
        ("a = Dropout(p) f = Flatten(a) y = Gemm(f, m)", 2, 2),
        ("f = Reshape(p, all) y = MatMul(f, m)", 1, 2),
        ("f = Reshape(p, rows) y = MatMul(f, n)", 2, 3),
        ("s = Shape<end=1>(p) t = Concat<axis=0>(s, all) f = Reshape(p, t) y = Gemm(f, m)", 2, 2),
    ],
)
def test_the_sum_is_folded_if_every_reader_can_take_it(readers, rank, layers_added):
    text = f"(float[1,2,8,8] x) => (float[{','.join('?' * rank)}] y)"
    weights = {"w": (2, 2, 1, 1), "v": (2, 2, 3, 3), "m": (32, 3), "n": (16, 3)}
    shapes = {"all": np.array([-1]), "rows": np.array([2, 16])}
    original = model(f"{text} {{ p = MaxPool<{HALVE}>(x) {readers} }}", **weights, **shapes)
    result = rewritten(original)
    assert result.after.layers - result.before.layers == layers_added


def test_weights_that_another_node_or_the_caller_uses_are_left_alone():
    original = model(
        f"""(float[1,2,8,8] x, float[2,2,1,1] v) => (float[?,?,?,?] y, float[?,?,?,?] p) {{
            a = Conv(x, w) b = MaxPool<{HALVE}>(a) c = Conv(b, w)
            p = MaxPool<{PADDED}>(a) d = MaxPool<{PADDED}>(x) e = Conv(d, v) y = Sum(c, p, e)
            unread = Neg(x) }}""",
        w=(2, 2, 1, 1),
        v=(2, 2, 1, 1),
        spare=(3,),
    )
    original.doc_string = "kept"
    untouched = original.SerializeToString()
    result = rewritten(original, x=X, v=whole_numbers((2, 2, 1, 1))).model
    assert original.SerializeToString() == untouched
    assert result.graph.initializer[:3] == original.graph.initializer[:]
    assert (result.doc_string, operators(result)[-1]) == ("kept", "Neg")


def test_dense_filters_have_neither_groups_nor_dilation():
    original = pooling("kernel_shape=[5,5], pads=[2,2,2,2]")
    result = theory.rewrite_onnx(original, "subsample", dense_filters=True).model
    assert_same(original, result, x=X)
    for node in result.graph.node:
        assert (attribute(node, "group", 1), attribute(node, "dilations", [1, 1])) == (1, [1, 1])


@pytest.mark.parametrize("element", ["uint8", "int8", "float16"])
def test_other_element_types_are_kept(element):
    x = (whole_numbers((1, 2, 8, 8), largest=127)).astype(int).astype(element)
    rewritten(pooling(PADDED, element=element), x=x)


def test_float64_stays_float64():
    result = theory.rewrite_onnx(pooling(PADDED, element="double"), "subsample")
    assert {t.data_type for t in result.model.graph.initializer} == {TensorProto.DOUBLE}
    assert "Cast" not in operators(result.model)
    assert "onnxruntime runs no Conv in float64" in str(result)


def test_ir_version_3_lists_the_new_weights_as_it_has_to():
    text = "(float[1,2,8,8] x, float[2,2,1,1] w) => (float[?,?,?,?] y)"
    body = f"{{ p = MaxPool<{HALVE}>(x) y = Conv(p, w) }}"
    graph = rewritten(model(text + body, 7, ir_version=3, w=(2, 2, 1, 1))).model.graph
    assert [value.name for value in graph.input] == ["x", *(t.name for t in graph.initializer)]


@pytest.mark.parametrize("value", [-np.inf, np.finfo(np.float32).min])
def test_padding_with_the_lowest_float_becomes_the_poolings_own(value):
    text = f"{MAPS} {{ p = Pad(x, pads, value) y = MaxPool<kernel_shape=[3,3]>(p) }}"
    original = model(text, pads=np.array([0, 0, 0, 2, 0, 0, 1, 0]), value=np.float32(value))
    assert set(operators(rewritten(original).model)) == {"Conv", "Relu"}


def test_sizes_that_inference_or_the_file_get_wrong_are_not_trusted():
    # On 5 entries this pooling has 3 windows. Inference counts 4, of which the next would read 3.
    text = f"""(float[1,2,H,W] x) => (float[?,?,?,?] y) <float[1,2,5,5] r> {{
        r = Relu(x) y = MaxPool<{HALVE}>(r) }}"""
    rewritten(model(text))
    text = f"""(float[1,2,5,5] x) => (float[?,?,?,?] y) {{
        p = MaxPool<{HALVE}, pads=[1,1,1,1], ceil_mode=1>(x)
        y = MaxPool<kernel_shape=[3,3], strides=[3,3]>(p) }}"""
    rewritten(model(text), x=whole_numbers((1, 2, 5, 5)))


def test_a_map_smaller_than_the_window_is_pooled_as_onnxruntime_does():
    original = pooling("kernel_shape=[3,3], strides=[2,2]", "1,2,2,5")
    rewritten(original, x=whole_numbers((1, 2, 2, 5)) - 9)


def test_channels_that_inference_loses_are_read_from_the_file():
    text = f"""(float[1,2,8,8] x) => (float[?,?,?,?] y) <float[1,2,8,8] r> {{
        s = Shape(x) t = Abs(s) r = Reshape(x, t) y = MaxPool<{HALVE}>(r) }}"""
    rewritten(model(text))


@pytest.mark.parametrize("flag", [True, False])
def test_poolings_in_branches_and_loops_are_replaced(flag):
    text = f"""(float[1,2,8,8] x, bool flag) => (float[?,?,?,?] y) {{
        r = Relu(x)
        y = If(flag) <
            then_branch = a () => (float[?,?,?,?] u) {{ p = MaxPool<{HALVE}>(r) u = Conv(p, w) }},
            else_branch = b () => (float[?,?,?,?] v) {{
                p = Loop(twice, , x) <body = c (int64 i, bool go, float[1,2,8,8] m)
                    => (bool on, float[1,2,8,8] n) {{
                        on = Identity(go) n = MaxPool<kernel_shape=[2,2], pads=[0,0,1,1]>(m) }}>
                v = Neg(p) }}> }}"""
    rewritten(model(text, w=(2, 2, 1, 1), twice=np.array(2)), x=X, flag=np.array(flag))


def test_only_the_functions_that_pool_are_written_out():
    original = model(f"{MAPS} {{ a = local.Flip(x) y = local.Outer(a) }}")
    bodies = {"Flip": "Neg", "Outer": "local.Inner", "Inner": f"MaxPool<{PADDED}>"}
    header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
    original.functions.extend(
        parser.parse_function(f"{header} {name} (u) => (v) {{ v = {op}(u) }}")
        for name, op in bodies.items()
    )
    result = rewritten(original)
    assert [function.name for function in result.model.functions] == ["Flip"]
    assert result.before.max_pools == 1


def test_an_unused_indices_output_is_dropped_and_a_used_one_refused():
    original = model(f"{MAPS} {{ [pool] y, where = MaxPool<{HALVE}>(x) }}")
    rewritten(original)
    original.graph.output.append(helper.make_tensor_value_info("where", 7, [1, 2, 4, 4]))
    with pytest.raises(theory.HypothesisError, match="node 'pool': its Indices output is used"):
        theory.rewrite_onnx(original, "subsample")


@pytest.mark.parametrize(
    ("attributes", "shape", "reason"),
    [
        ('kernel_shape=[3,3], strides=[2,2], auto_pad="SAME_UPPER"', "1,2,H,W", "image's size"),
        ('kernel_shape=[3,3], dilations=[2,2], auto_pad="SAME_UPPER"', "1,2,8,8", "explicit pads"),
        ("kernel_shape=[2,2], dilations=[3,3], pads=[1,1,1,1]", "1,2,2,2", "only padding"),
        (HALVE, "1,C,8,8", "number of channels"),
    ],
)
def test_what_cannot_be_kept_is_refused_by_name(attributes, shape, reason):
    with pytest.raises(theory.HypothesisError, match=f"MaxPool node 'pool': .*{reason}"):
        theory.rewrite_onnx(pooling(attributes, shape), "subsample")


def test_same_padding_that_does_not_depend_on_the_size_stays_symbolic():
    original = pooling(f'{HALVE}, auto_pad="SAME_UPPER"', "N,2,H,W")
    rewritten(original, x=whole_numbers((3, 2, 7, 10)))


def test_a_model_that_rounding_changes_is_refused():
    text = """(float[1,2,8,8] x) => (bool[1,2,8,8] peaks) {
        e = Exp(x) p = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(e) peaks = Equal(p, e) }"""
    with pytest.raises(theory.HypothesisError, match="changes the output 'peaks'"):
        theory.rewrite_onnx(model(text), "subsample")


def test_a_model_that_masks_with_a_huge_number_is_refused():
    text = f"{MAPS} {{ g = Greater(x, least) m = Where(g, x, mask) y = MaxPool<{HALVE}>(m) }}"
    original = model(text, least=np.float32(-2), mask=np.float32(-1e30))
    with pytest.raises(theory.HypothesisError, match="changes the output 'y'"):
        theory.rewrite_onnx(original, "subsample")


def test_the_rounding_of_a_saturated_sigmoid_is_no_fault():
    body = f"p = MaxPool<{HALVE}>(x) s = Mul(p, factor) t = Sub(s, shift) y = Sigmoid(t)"
    text = f"(float[1,8,64,64] x) => (float[1,8,32,32] y) {{ {body} }}"
    original = model(text, factor=np.float32(0.3), shift=np.float32(11))
    assert 1e-4 < theory.rewrite_onnx(original, "subsample").difference < 1e-2


def test_the_check_tries_sizes_until_a_large_window_fits():
    result = theory.rewrite_onnx(
        pooling("kernel_shape=[100,100], strides=[100,100]", "N,1,H,W"), "subsample"
    )
    assert result.input_shapes == {"x": (1, 1, 224, 224)}
    with pytest.raises(ValueError, match="smaller than a pooling's window; give a shape"):
        theory.rewrite_onnx(pooling("kernel_shape=[300,300]", "N,1,H,W"), "subsample")

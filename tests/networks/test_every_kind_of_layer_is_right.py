"""One set of properties for every kind of layer, and for two more that declare nothing."""

from dataclasses import replace

import jax
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import poolcnn
import theory
from poolcnn import Conv, LinearConv, MaxPool, Network
from poolcnn.layers.base import KINDS, kind
from poolcnn.layers.kinds import Filter, Pooling
from poolcnn.networks.winners import fields_are_cheaper
from poolcnn.training.normalization import fold, moments_on, normalized_outputs
from theory import reference

from .draws import inner, like, slope
from .further_kinds import LogSumExpPool, SigmoidConv

CHANNELS = 2
every_kind = pytest.mark.parametrize("tag", KINDS)


def filter_of(cls, rng, inputs=CHANNELS):
    return cls(rng.normal(0.1, 0.5, (2, 2, inputs, CHANNELS)), rng.normal(0.2, 0.2, CHANNELS))


def example(tag, rng):
    """A layer that reads CHANNELS. A kind that is neither filter nor pooling needs a line here."""
    cls = KINDS[tag]
    if issubclass(cls, Filter):
        return replace(filter_of(cls, rng), dilation=2)
    assert issubclass(cls, Pooling)
    return cls(3)


def network(tag, rng):
    """The kind between other layers. All of its windows at the border are cut."""
    layer = example(tag, rng)
    last = filter_of(Conv, rng, layer.channels_after(CHANNELS))
    return Network.from_layers([filter_of(Conv, rng, 1), MaxPool(2), layer, last], [1.0, 0.5])


def pictures(rng):
    """The last row or the last column stands out, so that winners lie at the border too."""
    images = rng.normal(size=(12, 25, 19))
    images[:4, -1] *= 4
    images[4:8, :, -1] *= 4
    return images


def defined(net, images):
    return reference.forward(*net.to_layers(), images)


def alone(layer, x):
    return reference.features([layer.plain()], x)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@every_kind
def test_it_equals_its_definition_in_jax_and_in_files(tag, rng, tmp_path):
    net, images = jax.tree.map(np.float32, (network(tag, rng), pictures(rng)))
    expected = defined(net, images)
    assert np.ptp(expected) > 0.01
    poolcnn.save(net, tmp_path / "net.safetensors")
    poolcnn.export_onnx(net, tmp_path / "net.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    program = jax.export.export(jax.jit(Network.__call__))(net, images).serialize()
    for outputs in (
        net(images),
        poolcnn.load(tmp_path / "net.safetensors")(images),
        session.run(None, {"images": images[..., None]})[0],
        jax.export.deserialize(program).call(net, images),
    ):
        assert_allclose(outputs, expected, rtol=1e-4)
    assert KINDS[tag].__name__ in repr(net)


@every_kind
@pytest.mark.parametrize("before", [Conv, LinearConv])
def test_its_gradient_is_the_slope_of_its_definition(tag, before, rng):
    net, images = network(tag, rng), pictures(rng)
    net = replace(net, layers=(filter_of(before, rng, 1), *net.layers[2:]))
    direction = like((net, images), rng)
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(lambda net, x: net(x).sum(), (0, 1)))(net, images)
    expected = slope(lambda net, x: defined(net, x).sum(), (net, images), direction)
    assert abs(expected) > 0.01
    assert inner(gradient, direction) == pytest.approx(expected, rel=1e-5)


@every_kind
def test_training_returns_the_network_whose_loss_it_saw(tag, rng):
    net, images = jax.tree.map(np.float32, (network(tag, rng), pictures(rng)))
    seen = jax.jit(normalized_outputs)(net, images)
    assert np.ptp(seen) > 0.01
    assert_allclose(defined(fold(net, [moments_on(net, images)]), images), seen, atol=1e-3)


@every_kind
def test_the_lemmas_keep_its_function_or_refuse(tag, rng):
    net, images = network(tag, rng), pictures(rng)
    refused = set()
    for family in ("subsample", "late-subsample"):
        for construction in ("lean", "paper"):
            try:
                rewritten = theory.rewrite(net, family, construction)
            except theory.HypothesisError:
                refused.add((family, construction))
                continue
            assert not any(isinstance(layer, MaxPool) for layer in rewritten.layers)
            assert_allclose(defined(rewritten, images), defined(net, images), rtol=1e-9)
    assert ("subsample", "lean") not in refused
    assert (theory.network_class(net) is None) == (tag != "conv")  # no family pools twice in a row


@every_kind
def test_what_it_declares_is_true(tag, rng):
    layer, signed = example(tag, rng), rng.normal(size=(20, 7, 8, CHANNELS))
    x = signed if layer.ignores_zeros == "always" else np.abs(signed)
    whole = alone(layer, x)
    assert whole.shape[1:3] == (-(-7 // layer.stride), -(-8 // layer.stride))
    if layer.ignores_zeros:
        padded = alone(layer, np.pad(x, ((0, 0), (0, 5), (0, 5), (0, 0))))
        assert_allclose(padded[:, : whole.shape[1], : whole.shape[2]], whole)
    if layer.output_sign:
        assert alone(layer, np.abs(signed) if layer.output_sign == "kept" else signed).min() >= 0
    if layer.output_sign == "kept":
        assert not alone(layer, 0 * signed).any()
    if layer.commutes_with_relu:
        after = (2 * alone(layer, signed) + 0.5).clip(0)
        assert_allclose(alone(layer, (2 * signed + 0.5).clip(0)), after)


def test_jit_tells_all_kinds_apart(rng):
    structures = [jax.tree.structure(example(tag, rng)) for tag in KINDS]
    assert [structures.count(each) for each in structures] == [1] * len(KINDS)


def test_only_kinds_that_declare_it_are_differentiated_on_a_cut_out(rng):
    def is_cut_out(*layers):
        return fields_are_cheaper(layers, (60, 60), (10, 10))

    conv, linear = filter_of(Conv, rng), filter_of(LinearConv, rng)
    assert is_cut_out(conv, MaxPool(2), linear)
    assert not is_cut_out(linear, MaxPool(2), conv)
    assert not is_cut_out(conv, LogSumExpPool(2), conv)
    assert not is_cut_out(conv, filter_of(SigmoidConv, rng))


def test_a_sigmoid_network_has_the_loss_that_its_training_reports(rng):
    layers = [filter_of(Conv, rng, 1), MaxPool(2), filter_of(SigmoidConv, rng)]
    start, sample = Network.from_layers(layers, [1.0, 1.0]), theory.planted_patch(128, 9, seed=0)
    key = jax.random.key(0)
    net, history = poolcnn.train(start.redrawn(rng), sample.images, sample.eta, key=key, steps=300)
    reported = history.loss[-20:].mean()
    assert np.mean((net(sample.images) - sample.eta) ** 2) < 2 * reported < sample.eta.var() / 2


def test_lemma_1_refuses_a_max_pooling_of_what_may_be_negative(rng):
    net = Network.from_layers([filter_of(LinearConv, rng, 1), MaxPool(2)], [1.0, 1.0])
    with pytest.raises(theory.HypothesisError, match=r"layers\[1\].*carry_layer\(2\)"):
        theory.replace_max_pooling(net)


def test_no_kind_inherits_the_declarations_of_another(rng):
    class TanhConv(Conv):
        tag = "tanh"

    with pytest.raises(TypeError, match="derive it from Filter"):
        kind(TanhConv)
    with pytest.raises(ValueError, match="got TanhConv"):
        Network.from_layers([filter_of(TanhConv, rng)], [1.0, 1.0])


def test_the_linear_convolution_is_the_papers_without_its_relu(rng):
    x, layer = rng.normal(size=(2, 5, 4, CHANNELS)), example("linear", rng)
    outputs = poolcnn.linear_conv(x, layer.kernel, layer.bias, dilation=2)
    assert outputs.min() < 0
    assert_allclose(outputs, alone(layer, x), atol=1e-5)
    assert_allclose(outputs.clip(0), poolcnn.conv_layer(x, layer.kernel, layer.bias, 2), atol=1e-5)

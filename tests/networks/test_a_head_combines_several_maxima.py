from dataclasses import replace

import jax
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import poolcnn
import theory
from poolcnn import Network, PoolCNN
from theory import reference

from .draws import inner, like, lively, slope

RNG = np.random.default_rng(0)
MODEL = PoolCNN.for_level("max-pool", 2, channels=3, image_shape=(11, 11), head=(2, 5))
NET = jax.tree.map(np.float32, lively(MODEL.random_network(0), RNG))
IMAGES = RNG.normal(size=(6, 11, 11)).astype(np.float32)


def defined(net, images=IMAGES):
    return reference.forward(*net.to_layers(), images, head=net.head)


def test_the_output_is_a_dense_network_of_the_maxima():
    (first, bias), (second, last_bias) = NET.head
    maxima = np.asarray(replace(NET, head=())(IMAGES))
    expected = ((maxima @ first + bias).clip(0) @ second + last_bias)[:, 0]
    assert np.ptp(expected) > 0.01
    assert_allclose(NET(IMAGES), expected, rtol=1e-5)
    assert_allclose(defined(NET), expected, rtol=1e-5)


@pytest.mark.parametrize("outputs", [None, 3])
def test_it_is_saved_and_exported(outputs, tmp_path):
    net = jax.tree.map(np.float32, lively(MODEL.clone(outputs=outputs).random_network(0), RNG))
    poolcnn.save(net, tmp_path / "net.safetensors")
    poolcnn.export_onnx(net, tmp_path / "net.onnx")
    rewritten = theory.rewrite_onnx(tmp_path / "net.onnx", "subsample", tmp_path / "plain.onnx")
    assert (rewritten.before.max_pools, rewritten.after.max_pools) == (2, 0)
    program = jax.export.export(jax.jit(Network.__call__))(net, IMAGES).serialize()
    sessions = (onnxruntime.InferenceSession(tmp_path / f"{n}.onnx") for n in ("net", "plain"))
    for found in (
        poolcnn.load(tmp_path / "net.safetensors")(IMAGES),
        jax.export.deserialize(program).call(net, IMAGES),
        *(session.run(None, {"images": IMAGES[..., None]})[0] for session in sessions),
    ):
        assert_allclose(found, defined(net), rtol=1e-4, atol=1e-5)
        assert found.shape == (6, *net.output_shape)


def test_its_gradient_is_the_slope_of_its_definition():
    net = lively(NET, RNG)
    direction = like(net, RNG)
    with jax.enable_x64(True):
        gradient = jax.grad(lambda net: net(IMAGES).sum())(net)
    expected = slope(lambda net: defined(net).sum(), (net,), (direction,))
    assert inner(gradient, direction) == pytest.approx(expected, rel=1e-5)


def test_it_prints_and_draws_and_belongs_to_its_module():
    assert [" ".join(line.split()) for line in repr(NET).splitlines()[-3:]] == [
        "Global max over 4×4 2 6",
        "Dense 5 15",
        "Dense 1 6",
    ]
    assert poolcnn.draw(NET).axes[0].texts[-1].get_text().startswith("Dense\n2 layers")
    assert theory.network_class(NET) == MODEL
    assert not theory.belongs_to(NET, MODEL.clone(head=(), outputs=2))
    assert_allclose(MODEL.apply(MODEL.to_variables(NET), IMAGES), defined(NET), rtol=1e-5)
    assert MODEL.to_network(MODEL.init(jax.random.key(0), IMAGES)).is_untrained
    assert not replace(MODEL.random_network(0), head=NET.head).is_untrained


def test_what_does_not_fit_a_head_is_refused():
    with pytest.raises(ValueError, match=r"head\[1\] must have weights of shape \(5, outputs\)"):
        replace(NET, head=(NET.head[0], NET.head[0]))(IMAGES)
    with pytest.raises(ValueError, match=r"output_weights\[:, None\]"):
        Network.from_layers([], [1], head=[([[1]], [0])])
    with pytest.raises(ValueError, match="another architecture"):
        MODEL.clone(head=(), outputs=2).to_variables(NET)
    with pytest.raises(theory.HypothesisError, match=r"head=\(2, 5\)"):
        theory.pseudo_dimension_bound(MODEL)


def spots(n, seed):
    """Half of the images have a bright pixel at the top, and half a dark one at the bottom."""
    rng = np.random.default_rng(seed)
    images, (bright, dark) = rng.uniform(0.4, 0.6, (n, 11, 11)), rng.random((2, n)) < 0.5
    images[bright, 1, rng.integers(1, 7, bright.sum())] = 1
    images[dark, 7, rng.integers(1, 7, dark.sum())] = 0
    return images, bright & ~dark


def test_only_with_a_head_is_one_pattern_told_from_that_pattern_with_another():
    def error(model):
        key = jax.random.key(0)
        net, _ = poolcnn.train(model.random_network(0), *spots(300, 0), key=key, steps=400)
        images, labels = spots(500, 1)
        return ((net(images) >= 0.5) != labels).mean()

    single = PoolCNN("max-pool", 8, filters=(2,), bounds=(9, 9))
    assert error(single.clone(head=(4, 8))) < 0.02
    assert error(single) > 0.2

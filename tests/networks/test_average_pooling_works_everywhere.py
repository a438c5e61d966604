from dataclasses import replace

import jax
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import poolcnn
import theory
from poolcnn import AveragePool, Network, PoolCNN

from .draws import lively

RNG = np.random.default_rng(0)
IMAGES = RNG.normal(size=(5, 17, 14)).astype(np.float32)
CONVS = [("conv", np.zeros((2, 2, channels, 2)), np.zeros(2)) for channels in (1, 2)]
LAYERS = [CONVS[0], ("max", 2), ("avg", 3), CONVS[1], AveragePool(2)]
NET = jax.tree.map(np.float32, lively(Network.from_layers(LAYERS, [0, 0], reduction="mean"), RNG))
EXPECTED = theory.reference.forward(*NET.to_layers(), IMAGES, "mean")


def test_the_mean_output_is_the_mean_of_the_scores():
    assert np.ptp(EXPECTED) > 0.01
    assert_allclose(NET(IMAGES), EXPECTED, rtol=1e-5)
    assert_allclose(NET.score_map(IMAGES).mean(axis=(1, 2)), EXPECTED, rtol=1e-5)
    with pytest.raises(ValueError, match="reduction must be one of 'max', 'mean'"):
        Network.from_layers([], [1], reduction="sum")


def test_it_is_saved(tmp_path):
    poolcnn.save(NET, tmp_path / "net.safetensors")
    assert_allclose(poolcnn.load(tmp_path / "net.safetensors")(IMAGES), EXPECTED, rtol=1e-5)


@pytest.mark.parametrize("construction", ["lean", "paper"])
@pytest.mark.parametrize("family", ["subsample", "late-subsample"])
def test_it_is_rewritten(family, construction):
    rewritten = theory.write_out_filters(theory.rewrite(NET, family, construction))
    assert {layer.tag for layer in rewritten.layers} == {"conv", "sub"}
    outputs = theory.reference.forward(*rewritten.to_layers(), IMAGES, rewritten.reduction)
    assert_allclose(outputs, EXPECTED, rtol=1e-5)


def test_lemmas_that_do_not_cover_it_say_so():
    with pytest.raises(theory.HypothesisError, match="non-negative"):
        theory.rewrite(Network.from_layers([("avg", 2)], [1]), "subsample")
    with pytest.raises(theory.HypothesisError, match="AveragePool"):
        theory.defer_subsampling(theory.replace_max_pooling(NET))
    with pytest.raises(theory.HypothesisError, match="paper's classes"):
        theory.pseudo_dimension_bound(PoolCNN("average-pool", 2, (2,), image_shape=(8, 8)))


def test_its_module_learns_to_count():
    model = PoolCNN("average-pool", 4, (2, 2), pools=(2,), reduction="mean")
    shares = RNG.random(200)
    images = (RNG.random((200, 8, 8)) < shares[:, None, None]).astype(np.float32)
    targets = images.mean(axis=(1, 2))
    start = model.to_network(model.init(jax.random.key(0), images))
    net, _ = poolcnn.train(start, images, targets, key=jax.random.key(0))
    assert theory.network_class(net) == model
    assert (
        np.mean((model.apply(model.to_variables(net), images) - targets) ** 2) < 0.1 * targets.var()
    )


def test_it_is_exported(tmp_path):
    poolcnn.export_onnx(replace(NET, image_shape=(17, 14)), tmp_path / "net.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    assert_allclose(session.run(None, {"images": IMAGES[..., None]})[0], EXPECTED, rtol=1e-5)

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import poolcnn
import theory
from poolcnn import PoolCNN

from .draws import lively

MODEL = PoolCNN.for_level("max-pool", 2, channels=2, image_shape=(13, 13))
NET = jax.tree.map(np.float32, lively(MODEL.random_network(0), np.random.default_rng(0)))
IMAGES = np.random.default_rng(1).random((70, 13, 13), np.float32)


def test_sharded_batches_stay_on_their_devices():
    command = [sys.executable, "-m", "tests.networks.on_two_devices"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]


@pytest.mark.parametrize(
    "function", [lambda x: NET(x), jax.grad(lambda x: NET(x).sum()), lambda x: NET.features(x)]
)
def test_export_with_a_symbolic_batch(function):
    images = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 13, 13"), np.float32)
    exported = jax.export.export(jax.jit(function))(images)
    for count in (1, 70):
        assert_allclose(exported.call(IMAGES[:count]), function(IMAGES[:count]), atol=1e-5)


def test_a_module_is_part_of_a_larger_one():
    class Larger(nn.Module):
        @nn.compact
        def __call__(self, images):
            inner = PoolCNN("max-pool", (2, 4), (2, 2), pools=(2,), name="inner")
            return nn.Dense(3)(inner.features(images).mean(axis=(1, 2))).sum(1) + inner(images)

    variables = Larger().init(jax.random.key(0), IMAGES)
    gradient = jax.grad(lambda v: Larger().apply(v, IMAGES).sum())(variables)["params"]
    assert gradient["inner"]["kernel_0_0"].any()
    assert gradient["Dense_0"]["kernel"].shape == (4, 3)


def test_a_network_goes_back_into_its_module():
    assert_allclose(MODEL.apply(MODEL.to_variables(NET), IMAGES), NET(IMAGES))
    dilated = theory.rewrite(NET, "late-subsample", "paper")
    module = theory.network_class(dilated)
    assert_allclose(module.apply(module.to_variables(dilated), IMAGES), NET(IMAGES), rtol=1e-5)
    for other in (MODEL.clone(family="subsample"), MODEL.clone(channels=3), MODEL.clone(depth=2)):
        with pytest.raises(ValueError, match="another architecture"):
            other.to_variables(NET)
    with pytest.raises(ValueError, match="another architecture"):
        MODEL.to_variables(replace(NET, reduction="mean"))


def test_a_network_prints_as_a_short_table():
    assert [" ".join(line.split()) for line in repr(NET).splitlines()] == [
        "Network of 30 weights",
        "Layer Shape Weights",
        "Image 13×13×1",
        "Conv 2×2 13×13×2 10",
        "MaxPool 2 7×7×2",
        "Conv 2×2 7×7×2 18",
        "Global max over 5×5 1 2",
    ]
    assert "H/2×W/2×2" in repr(replace(NET, image_shape=None))
    assert len(repr(replace(NET, layers=NET.layers + NET.layers[2:] * 500))) < 1500
    assert "Conv(kernel=4" in repr(jax.tree.map(np.ndim, NET))


def test_jaxs_aids_to_debugging_work():
    expected = NET(IMAGES[:3])
    NET(np.full_like(IMAGES, np.nan))
    with jax.debug_nans(True):
        assert_allclose(NET(IMAGES[:3]), expected)
    with jax.disable_jit():
        assert_allclose(NET(IMAGES[:3]), expected)
        assert poolcnn.max_pool(IMAGES[..., None], 13).max() == IMAGES.max()


def test_short_floats_are_computed_in_float32():
    short = jax.tree.map(lambda w: w.astype(jax.numpy.bfloat16), NET)
    assert_allclose(short(IMAGES), jax.tree.map(np.float32, short)(IMAGES))

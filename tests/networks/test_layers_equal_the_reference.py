import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import poolcnn
from theory import reference

from .draws import inner, like, seeds, slope

shapes = st.tuples(st.integers(1, 3), st.integers(1, 11), st.integers(1, 11), st.integers(1, 4))


def assert_same_value_and_gradient(ours, plain, point, rng):
    expected, direction = plain(*point), like(point, rng)
    weights = rng.normal(size=expected.shape)

    @jax.jit
    def value_and_gradient(point):
        value, pull_back = jax.vjp(ours, *point)
        return value, pull_back(weights)

    with jax.enable_x64(True):
        value, gradient = value_and_gradient(point)
    assert_allclose(value, expected, rtol=1e-12, atol=1e-12)
    assert_allclose(
        inner(gradient, direction), np.vdot(weights, slope(plain, point, direction)), atol=1e-5
    )


@given(shapes, st.integers(1, 6), st.integers(1, 10), st.integers(1, 4), seeds)
def test_conv_layer(shape, size, outputs, dilation, seed):
    rng = np.random.default_rng(seed)
    point = tuple(rng.normal(size=s) for s in (shape, (size, size, shape[3], outputs), outputs))
    assert_same_value_and_gradient(
        lambda *arrays: poolcnn.conv_layer(*arrays, dilation),
        lambda *arrays: reference.conv_layer(*arrays, dilation),
        point,
        rng,
    )


@pytest.mark.parametrize("name", ["max_pool", "average_pool", "subsample"])
@given(shapes, st.integers(1, 13), seeds)
def test_pooling(name, shape, size, seed):
    rng = np.random.default_rng(seed)
    ours, plain = getattr(poolcnn, name), getattr(reference, name)
    point = (rng.normal(-1, 1, shape),)
    assert_same_value_and_gradient(lambda x: ours(x, size), lambda x: plain(x, size), point, rng)


@given(shapes, st.sampled_from([(), (1,), (3,)]), seeds)
def test_global_max(shape, outputs, seed):
    rng = np.random.default_rng(seed)
    bounds = tuple(int(rng.integers(1, side + 1)) for side in shape[1:3])
    assert_same_value_and_gradient(
        lambda x, w: poolcnn.global_max(x, w, bounds),
        lambda x, w: reference.global_max(x, w, bounds),
        (rng.normal(size=shape), rng.normal(size=(shape[3], *outputs))),
        rng,
    )


@pytest.mark.parametrize("size", [2, 5])
def test_a_tie_in_pooling_passes_on_the_gradient_once(size):
    gradient = jax.grad(lambda x: poolcnn.max_pool(x, size).sum())(np.ones((1, size, size, 1)))
    assert_array_equal(np.ravel(gradient), np.arange(size**2) == 0)


def test_whole_numbers_are_computed_as_floats():
    x = np.full((1, 2, 2, 1), 200, np.uint8)
    y = poolcnn.conv_layer(x, np.ones((2, 2, 1, 1), np.uint8), np.zeros(1, np.uint8))
    assert_array_equal(y[0, :, :, 0], [[800, 400], [400, 200]])

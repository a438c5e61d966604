"""On small whole numbers every lowering has to agree with NumPy bit for bit."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from poolcnn.kernels import batch_norm, correlation, few_channels, operation, pooling
from poolcnn.kernels.cutting import cut, swap
from poolcnn.kernels.geometry import Axis, Geometry
from poolcnn.kernels.native import formulas, machine, plans, products, squares, winograd
from poolcnn.kernels.platforms import Target
from poolcnn.kernels.pooled import pooled
from theory import reference

seeds = st.integers(0, 2**32 - 1)
LOWERINGS = ["avx512", "avx", "neon", "threads", "gpu", "portable"]


@contextmanager
def lowered_for(name):
    """LLVM compiles vectors of any length for any processor, so each can be tried here."""
    with ExitStack() as stack:
        # A GPU's lowering runs on a GPU if there is one.
        stack.enter_context(jax.default_device(jax.devices(None if name == "gpu" else "cpu")[0]))
        if name in ("gpu", "portable"):
            stack.enter_context(
                patch.object(operation, "target_of", lambda _: Target[name.upper()])
            )
        elif name == "threads":
            stack.enter_context(patch.object(plans, "TASK_WORK", 8))
            stack.enter_context(patch.object(products, "PORTION", 1))
            stack.enter_context(patch.object(formulas, "PORTION", 50))
        else:
            stack.enter_context(
                patch.object(machine, "vectors", lambda: getattr(machine, name.upper()))
            )
        yield


def whole_numbers(rng, *shape):
    return rng.integers(-4, 5, shape).astype(np.float32)


def odd_images(rng):
    count, channels = rng.choice([1, 3, 7, 16, 21, 35]), rng.choice([1, 2, 5, 16, 19])
    return whole_numbers(rng, count, *rng.integers(1, 14, 2), channels)


def value_and_gradients(function, cotangent, *operands):
    def both(cotangent, *operands):
        value, pull_back = jax.vjp(function, *operands)
        return value, *pull_back(cotangent)

    return jax.jit(both)(cotangent, *operands)


def any_layer(rng):
    x = odd_images(rng)
    size, stride, dilation = rng.integers(1, 5, 3).tolist()
    w = whole_numbers(rng, size, size, x.shape[3], rng.choice([1, 2, 3, 6, 16, 37]))
    rows, columns = (int(rng.integers(-(-side // stride))) + 1 for side in x.shape[1:3])
    return x, w, stride, dilation, rows, columns


def assert_correlation_is_right(rng, x, w, stride, dilation, rows, columns):
    size, bias = len(w), whole_numbers(rng, w.shape[3]) + 0.5
    axes = zip(x.shape[1:3], (rows, columns), strict=True)
    geometry = Geometry(*(Axis(n, m, size, stride, dilation) for n, m in axes))
    kept = np.s_[:, : rows * stride : stride, : columns * stride : stride]

    y = reference.conv_layer(x, w, bias, dilation)[kept]
    g = whole_numbers(rng, *y.shape)
    reach = (size - 1) * dilation
    padded = np.pad(x, [(0, 0), (0, reach), (0, reach), (0, 0)])
    gated, dx, dw = g * (y > 0), np.zeros_like(padded), np.zeros_like(w)
    for u, v in np.ndindex(size, size):
        met = np.s_[:, u * dilation :, v * dilation :]
        dw[u, v] = np.einsum("nijc,nijo->co", padded[met][kept], gated)
        dx[met][kept] += gated @ w[u, v].T
    expected = y, dx[:, : x.shape[1], : x.shape[2]], dw, gated.sum(axis=(0, 1, 2))

    def layer(x, w, bias):
        return swap(correlation.convolve(swap(x), w, bias, geometry))

    for ours, plain in zip(value_and_gradients(layer, g, x, w, bias), expected, strict=True):
        assert_array_equal(ours, plain)

    def at_once(x, w, bias):
        return swap(pooled(swap(x), w, bias, geometry))

    def in_two_steps(x, w, bias):
        return swap(pooling.window_maxima(swap(layer(x, w, bias)), (2, 2)))

    maxima = reference.max_pool(y, 2)
    g = whole_numbers(rng, *maxima.shape)
    found = [value_and_gradients(each, g, x, w, bias) for each in (at_once, in_two_steps)]
    assert_array_equal(found[0][0], maxima)
    for ours, plain in zip(*found, strict=True):
        assert_array_equal(ours, plain)


@pytest.mark.parametrize("lowering", LOWERINGS)
@given(seeds)
def test_a_convolution_and_its_gradients(lowering, seed):
    rng = np.random.default_rng(seed)
    with lowered_for(lowering):
        assert_correlation_is_right(rng, *any_layer(rng))


@pytest.mark.parametrize(
    ("lowering", "size", "images", "channels", "outputs", "kernel"),
    [
        ("avx512", 3, 1, 16, 32, winograd),
        ("avx512", 2, 3, 20, 88, winograd),
        ("threads", 3, 5, 8, 48, winograd),
        ("avx", 2, 1, 16, 24, winograd),
        ("neon", 3, 2, 12, 20, winograd),
        ("avx512", 3, 1, 3, 21, squares),
        ("threads", 2, 21, 2, 9, squares),
        ("neon", 3, 3, 1, 8, squares),
    ],
)
def test_squares_of_outputs_at_every_kind_of_border(
    lowering, size, images, channels, outputs, kernel
):
    rng = np.random.default_rng(size)
    w = whole_numbers(rng, size, size, channels, outputs)
    spy = patch.object(kernel, "correlation", wraps=kernel.correlation)
    with lowered_for(lowering), spy as called:
        for shape, bounds in [((11, 14), (11, 14)), ((12, 13), (13 - size, 12))]:
            x = whole_numbers(rng, images, *shape, channels)
            assert_correlation_is_right(rng, x, w, 1, 1, *bounds)
    assert called.call_count >= 4


@pytest.mark.parametrize(("images", "channels"), [(1, 16), (3, 37), (16, 32)])
def test_one_output_of_many_channels(images, channels):
    rng = np.random.default_rng(0)
    x, w = whole_numbers(rng, images, 5, 7, channels), whole_numbers(rng, 2, 2, channels, 1)
    with lowered_for("threads"):
        ours = swap(correlation.correlate(swap(x), w, Geometry(Axis(5, 5, 2), Axis(7, 7, 2))))
    assert_array_equal(ours, reference.conv_layer(x, w, np.array([1e4])) - 1e4)


@pytest.mark.parametrize("channels", [1, 16])
def test_a_pooled_convolution_keeps_a_nan_where_it_belongs(channels):
    x, w = np.ones((1, 12, 12, channels), "f"), np.ones((3, 3, channels, 16), "f")
    x[0, 5, 6, 0], bias = np.nan, np.zeros(16, "f")
    with lowered_for("avx512"):
        ours = swap(pooled(swap(x), w, bias, Geometry(*[Axis(12, 12, 3)] * 2)))
    assert_array_equal(ours, reference.max_pool(reference.conv_layer(x, w, bias), 2))


@pytest.mark.parametrize("sides", [(False, False), (True, False), (True, True)])
def test_each_arrangement_of_a_gpus_copies(sides, monkeypatch):
    monkeypatch.setattr(few_channels, "MOST_SLICES", 0)
    monkeypatch.setattr(few_channels, "MOST_CHANNELS", 99)
    monkeypatch.setattr(few_channels, "choose_sides", lambda *_: few_channels.Sides(*sides))
    with lowered_for("gpu"):
        for rng in map(np.random.default_rng, range(2)):
            assert_correlation_is_right(rng, *any_layer(rng))


@given(seeds)
def test_a_gpus_sums_of_slices(seed):
    rng = np.random.default_rng(seed)
    x, w, *sizes = any_layer(rng)
    with lowered_for("gpu"), patch.object(few_channels, "MOST_SLICES", 32):
        assert_correlation_is_right(rng, x[..., :2], w[..., :2, :2], *sizes)


@pytest.mark.parametrize("lowering", ["avx512", "neon", "threads", "gpu", "portable"])
@given(seeds)
def test_pooling_and_its_gradient(lowering, seed):
    rng = np.random.default_rng(seed)
    x, size = odd_images(rng), int(rng.choice([1, 2, 2, 3, 4, 16]))
    largest, mean = reference.max_pool(x, size), reference.average_pool(x, size)
    g = whole_numbers(rng, 2, *largest.shape)

    # The gradient of a maximum goes to the first largest entry of its window.
    dx, waiting = np.zeros_like(x), np.ones(largest.shape, bool)
    for u, v in np.ndindex(size, size):
        entries = np.s_[:, u::size, v::size]
        present = np.s_[:, : x[entries].shape[1], : x[entries].shape[2]]
        wins = waiting[present] & (x[entries] == largest[present])
        waiting[present] &= ~wins
        dx[entries] = g[0][present] * wins + g[1][present] / size**2

    def both(x):
        functions = pooling.window_maxima, pooling.window_means
        return jax.numpy.stack([swap(each(swap(x), (size, size))) for each in functions])

    with lowered_for(lowering):
        values, gradient = value_and_gradients(both, g, x)
    assert_array_equal(values[0], largest)
    assert_allclose(values[1], mean, rtol=1e-6)
    assert_allclose(gradient, dx, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("lowering", ["avx512", "threads", "gpu", "portable"])
@given(seeds)
def test_normalisation_and_its_gradient(lowering, seed):
    rng = np.random.default_rng(seed)
    z = np.float32(rng.normal(1, 2, np.maximum(odd_images(rng).T.shape, (1, 2, 2, 1))))
    bias, g = rng.normal(size=len(z)).astype("f"), rng.normal(size=z.shape).astype("f")

    def plain(z, bias):
        mean, variance = z.mean((1, 2, 3), keepdims=True), z.var((1, 2, 3), keepdims=True)
        standard = (z - mean) / (variance + batch_norm.EPSILON) ** 0.5
        return jax.nn.relu(standard + bias[:, None, None, None])

    with lowered_for(lowering):
        results = value_and_gradients(lambda *a: batch_norm.normalize(*a)[0], g, z, bias)
    for ours, expected in zip(results, value_and_gradients(plain, g, z, bias), strict=True):
        assert_allclose(ours, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("lowering", ["avx512", "neon", "portable"])
@given(seeds)
def test_cutting_windows(lowering, seed):
    rng = np.random.default_rng(seed)
    images = whole_numbers(
        rng, rng.choice([5, 16, 37]), *rng.integers(1, 22, 2), rng.choice([1, 3])
    )
    rows, columns = (int(rng.integers(side)) + 1 for side in images.shape[1:3])
    top, left = (
        rng.integers(room + 1, size=len(images), dtype=np.int32)
        for room in np.subtract(images.shape[1:3], (rows, columns))
    )
    with lowered_for(lowering):
        moved, still = jax.jit(
            lambda x, corners: (cut(x, (rows, columns), corners), cut(x, (rows, columns)))
        )(images, (top, left))
    windows = [x[i : i + rows, j : j + columns] for x, i, j in zip(images, top, left, strict=True)]
    assert_array_equal(swap(moved), windows)
    assert_array_equal(swap(still), images[:, :rows, :columns])

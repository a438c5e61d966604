import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from poolcnn import FAMILIES, Network, PoolCNN, Selection
from poolcnn.networks.families import admissible_pools
from poolcnn.networks.winners import fields_are_cheaper
from theory import reference

from .draws import inner, like, lively, seeds, slope

fewer = settings(max_examples=settings().max_examples // 3)


def plain(net, images):
    return reference.forward(*net.to_layers(), images, net.reduction)


def assert_matches_reference(net, images, rng):
    direction, weights = like((net, images), rng), like(plain(net, images), rng)
    with jax.enable_x64(True):
        outputs = net(images)
        gradient = jax.jit(jax.grad(lambda point: (point[0](point[1]) * weights).sum()))(
            (net, images)
        )
    assert outputs.dtype == np.float64
    assert_allclose(outputs, plain(net, images), rtol=1e-12, atol=1e-12)
    expected = np.vdot(weights, slope(plain, (net, images), direction))
    assert_allclose(inner(gradient, direction), expected, rtol=1e-5, atol=1e-6)
    return outputs


@pytest.mark.parametrize("family", FAMILIES)
@fewer
@given(seeds)
def test_outputs_and_gradients(family, seed):
    rng = np.random.default_rng(seed)
    level = int(rng.integers(2, 4))
    options = admissible_pools(level)
    shape, colours = tuple(rng.integers(2**level, 30, 2).tolist()), int(rng.choice([1, 3]))
    model = PoolCNN.for_level(
        family,
        level,
        options[rng.integers(len(options))],
        channels=int(rng.integers(2, 5)),
        depth=int(rng.integers(1, 3)),
        image_shape=shape,
        outputs=[None, None, 3][rng.integers(3)],
    )
    images = rng.normal(size=(3, *shape, colours))
    # A dead network would agree with any code, so one is drawn that tells the images apart.
    draws = (lively(model.random_network(0, colours), rng) for _ in range(50))
    net = next(net for net in draws if np.ptp(plain(net, images), axis=0).all())
    assert np.ptp(assert_matches_reference(net, images, rng), axis=0).all()


@given(st.lists(st.sampled_from(["conv", "conv", "max", "avg", "sub"]), max_size=5), seeds)
def test_any_order_of_layers(kinds, seed):
    rng = np.random.default_rng(seed)

    def layer(kind):
        size = int(rng.integers(1, 4))
        kernel = np.zeros((size, size, 2, 2))
        return (
            (kind, kernel, np.zeros(2), int(rng.integers(1, 5))) if kind == "conv" else (kind, size)
        )

    net = lively(
        Network.from_layers(map(layer, kinds), np.zeros(2), reduction=["max", "mean"][seed % 2]),
        rng,
    )
    assert_matches_reference(net, rng.normal(size=(4, *rng.integers(1, 40, 2), 2)), rng)


@pytest.mark.parametrize(("count", "channels", "side"), [(70, 2, 31), (3, 16, 40)])
def test_many_images_and_many_channels(count, channels, side):
    rng = np.random.default_rng(0)
    model = PoolCNN.for_level("max-pool", 2, channels=channels, image_shape=(side, side))
    net = lively(model.random_network(0), rng)
    assert np.ptp(assert_matches_reference(net, rng.normal(size=(count, side, side)), rng)) > 0


def test_the_module_and_its_network_agree_in_float32():
    model = PoolCNN.for_level("subsample", 2, channels=4, image_shape=(9, 12), outputs=2)
    images = np.random.default_rng(0).random((2100, 9, 12), np.float32)
    variables = model.init(jax.random.key(0), images[:1])
    net = model.to_network(variables)
    layers, weights, _ = net.to_layers()
    features = reference.features(layers, images[:3])
    assert np.ptp(features) > 0.1
    assert_allclose(jax.jit(model.apply)(variables, images), plain(net, images), atol=1e-5)
    assert_allclose(net(images), plain(net, images), atol=1e-5)
    assert_allclose(net.features(images[:3]), features, atol=1e-5)
    assert_allclose(net.score_map(images[:3]), features @ weights, atol=1e-5)
    assert net(images[:0]).shape == (0, 2)


def test_a_dilated_filter_is_stored_small_and_written_out_with_zeros():
    net = Network.from_layers([("conv", np.ones((2, 2, 1, 1)), [0.0], 3)], [1.0])
    assert net.weight_count == 6
    assert_array_equal(net.to_layers()[0][0][1][:, 0, 0, 0], [1, 0, 0, 1])


def test_sizes_are_those_of_the_paper():
    def model(family, channels=2):
        return PoolCNN.for_level(family, 3, (2, 2), channels=channels, image_shape=(31, 20))

    assert [model(f, k).weight_count() for f in FAMILIES for k in (2, 4)] == [48, 160] * 2 + [
        152,
        576,
    ] * 2
    assert [model(f).bounds for f in FAMILIES] == [(6, 4)] * 3 + [(24, 13)]
    assert [len(admissible_pools(level)) for level in (3, 4)] == [5, 14]
    counts = [len(Selection().candidates(f, (31, 31), n)) for n in (200, 400) for f in FAMILIES]
    assert counts == [27, 27, 3, 1, 59, 59, 6, 2]


@pytest.mark.parametrize("taps", [[], [(0, 0)], [(0, 1)], [(2, 0), (1, 1)]])
def test_filters_that_are_mostly_zero(taps):
    kernel, images = np.zeros((4, 4, 1, 1)), np.random.default_rng(0).random((3, 5, 5))
    for tap in taps:
        kernel[tap] = 1
    net = Network.from_layers([("conv", kernel, [0.5])], [1.0], bounds=(2, 2))
    assert_allclose(net(images), plain(net, images), rtol=1e-6)


@pytest.mark.parametrize("family", [*FAMILIES, "average-pool"])
def test_the_gradient_in_a_winners_field_that_crosses_the_border(family):
    rng = np.random.default_rng(0)
    pools = {"no-pool": (), "late-subsample": (2,)}.get(family, (2,))
    net = lively(PoolCNN(family, 2, (2, 3), 2, pools).random_network(0), rng)
    images = rng.normal(size=(6, 37, 40))
    images[:3, -2:, -3:] += 9
    assert fields_are_cheaper(net.layers, (37, 40), net.map_shape((37, 40)))
    assert np.ptp(assert_matches_reference(net, images, rng)) > 0


@pytest.mark.parametrize("count", [1, 17, 1024, 2500])
@pytest.mark.parametrize("skipped", [0, 1, 5])
def test_any_number_of_images_at_any_address(count, skipped):
    rng = np.random.default_rng(0)
    net = lively(PoolCNN("max-pool", 3, (2, 2), pools=(2,)).random_network(0), rng)
    images = rng.random((count + skipped, 5, 7), np.float32)[skipped:]
    assert_allclose(net(images), plain(net, images), rtol=1e-4, atol=1e-6)
    assert_allclose(net(images[::-2]), plain(net, images[::-2]), rtol=1e-4, atol=1e-6)


def test_weights_that_change_in_place_are_seen():
    net, images = (
        Network.from_layers([("conv", np.ones((1, 1, 1, 1)), [0])], [1]),
        np.ones((1, 2, 2)),
    )
    assert net(images) == 1
    net.layers[0].kernel[:] = 3
    assert net(images) == 3

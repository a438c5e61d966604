import jax.numpy as jnp
import numpy as np
import pytest

import theory
from theory import CombinedModel, Feature, HierarchicalModel, ReluNetwork, reference

RNG = np.random.default_rng(0)
EDGE = HierarchicalModel([[Feature(lambda a, b, c, d: (a - d) ** 2)]], ())
BLOB = HierarchicalModel([[Feature(lambda *x: x[0] * x[3])], [Feature(lambda *x: x[1])]], (2,))
MEAN = ReluNetwork([([[0.5], [0.5]], [0])])


def pictures(*shape):
    return RNG.random((40, *shape)) * RNG.random((40, 1, 1)) ** 0.3


def outputs(net, images):
    return reference.forward(*net.to_layers(), images, head=net.head)


@pytest.mark.parametrize(
    "model",
    [
        CombinedModel(lambda edge, blob: edge * (1 - blob), [EDGE, BLOB]),
        CombinedModel(
            lambda x, y: jnp.tanh(x + y), [CombinedModel(lambda x: 1 - x * x, [EDGE]), BLOB]
        ),
        CombinedModel(lambda *x: (sum(x) / 6) ** 2, [EDGE, BLOB] * 3),
    ],
    ids=["one and not the other", "nested", "six"],
)
def test_its_network_is_within_the_proved_error(model):
    close, images = theory.approximate(model, 0.01), pictures(8, 9)
    assert close.guaranteed
    net = theory.compile_model(close.model, (8, 9))
    assert theory.network_class(net).family == "max-pool"
    errors = np.abs(outputs(net, images) - model.eta(images))
    assert close.error / 30 < errors.max() <= close.error <= 0.01


def test_the_error_of_a_part_is_magnified_by_a_steep_g():
    steep = CombinedModel(lambda edge: (20 * edge).clip(0, 1), [EDGE])
    close, images = theory.approximate(steep, 0.01), RNG.random((500, 2, 2))
    assert 0.002 < np.abs(close.model.eta(images) - steep.eta(images)).max() <= close.error <= 0.01


def test_a_g_that_is_no_formula_is_fitted_and_named():
    model, images = CombinedModel(lambda x, y: np.hypot(x, y) / 2, [EDGE, BLOB]), pictures(7, 7)
    close = theory.approximate(model, 0.05)
    assert close.unproved == ("The combining g was fitted, because it uses hypot.",)
    assert np.abs(close.model.eta(images) - model.eta(images)).max() <= 0.05


@pytest.mark.parametrize(
    ("pools", "family"),
    [((2, 2), "max-pool"), ((1, 2), "max-pool"), ((), "max-pool"), ((1, 4), "late-subsample")],
)
def test_models_that_pool_differently_share_one_network(pools, family):
    parts = [theory.random_model((2,) * len(each), each, seed=1) for each in ((2, 2), pools)]
    model, images = CombinedModel(MEAN, parts), pictures(17, 12)
    net = theory.compile_model(model, (17, 12))
    assert (theory.network_class(net).family, net.output_weights.shape[1]) == (family, 2)
    np.testing.assert_allclose(outputs(net, images), model.eta(images), rtol=1e-12)


def test_what_the_lemmas_do_not_cover_is_explained():
    any_pixels = theory.MaxPoolingModel(lambda a: a, [(0, 0)])
    with pytest.raises(TypeError, match="got a MaxPoolingModel"):
        theory.approximate(CombinedModel(lambda x: x, [any_pixels]), 0.1)
    with pytest.raises(theory.HypothesisError, match="ReLU network"):
        theory.compile_model(CombinedModel(lambda x: x, [theory.random_model((), (), 0)]), (3, 3))
    with pytest.raises(ValueError, match="2 inputs, but is given 1"):
        theory.compile_model(CombinedModel(MEAN, [theory.random_model((), (), 0)]), (3, 3))

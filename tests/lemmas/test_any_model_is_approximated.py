import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import erf, expit

import theory
from theory import Feature, HierarchicalModel, HypothesisError, reference

POINTS = np.random.default_rng(0).beta(0.3, 0.3, (4, 3000))
WEIGHTS = np.array([[2, -1], [-1.5, 0.5], [0.5, 1], [1, -2]])
FORMULAS = {
    "product": lambda a, b, c, d: a * b * c * d,
    "powers": lambda a, b, c, d: ((a - b) ** 5 + (c + 0.1) ** 1.5 + 1) / 4 * (1 + d**2) ** -1,
    "logarithms": lambda a, b, c, d: (np.log(1 + a * b) + np.log1p(c - d / 2) + 1) / 3,
    "waves": lambda a, b, c, d: (np.cos(9 * a) * np.arctan(3 * b - c) + erf(2 * d - 1) + 3) / 6,
    "jax": lambda a, b, c, d: jax.nn.sigmoid(4 * (a * b - c) + jax.nn.relu(d - 0.5)),
    "jax clip": lambda a, b, c, d: jnp.clip(jnp.exp(-3 * (a - b) ** 2) / (1 + c) + d / 4, 0, 1),
    "square as a product": lambda a, b, c, d: 1 / (1 + (a - b) * (a - b)),
    "multiple of a square": lambda a, b, c, d: 1 / (1 - 3 * (a - b) * (b - a)),
    "repeated step": lambda a, b, c, d: 1 / (1 + 2 * jnp.sin(a - b) * jnp.sin(a - b)),
    "power from 0": lambda a, b, c, d: abs(a - b) ** 1.5,
    "powers of a product": lambda a, b, c, d: ((a * b) ** 1.25 + (c * d) ** 2.5) / 2,
    "jax arrays": lambda *x: jax.nn.sigmoid(jnp.stack(x, -1) @ WEIGHTS[:, 0]),
    "jax layers": lambda *x: jax.nn.sigmoid(jnp.tanh(jnp.stack(x, -1) @ WEIGHTS).mean(-1)),
    "jax slices": lambda *x: jnp.stack(x)[1:].max(0) * jnp.stack(x, -1)[..., 0],
    "numpy arrays": lambda *x: expit(np.stack(x, -1) @ WEIGHTS[:, 0]),
    "numpy layers": lambda *x: expit(np.tanh(np.dot(np.stack(x, -1), WEIGHTS)).mean(-1)),
    "numpy slices": lambda *x: np.stack(x)[1:].max(0) * np.clip(np.stack(x, -1)[..., 0], 0, 0.5),
}


def single(g):
    return HierarchicalModel([[Feature(g)]], ())


def largest_error(close, g):
    return np.abs(close.model.levels[0][0].g(*POINTS) - np.asarray(g(*POINTS))).max()


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("tolerance", [0.05, 1e-4])
def test_a_formula_has_a_guarantee_that_holds_and_is_not_idle(name, tolerance):
    close = theory.approximate(single(FORMULAS[name]), tolerance)
    assert close.guaranteed
    assert close.error / 10 < largest_error(close, FORMULAS[name]) <= close.error <= tolerance


def test_a_smaller_tolerance_takes_more_depth_and_no_more_width():
    model = single(lambda a, b, c, d: np.sin(a + b - c * d) ** 2)
    rough, fine = (theory.approximate(model, tolerance) for tolerance in (1e-3, 1e-6))
    assert rough.hidden_layers < fine.hidden_layers
    assert rough.neurons == fine.neurons


def test_piecewise_linear_models_are_met_exactly():
    sample = theory.planted_parts(20, 23, seed=0)
    close = theory.approximate(sample.model, 1e-9)
    outputs = theory.compile_model(close.model, (23, 23))(sample.images)
    assert (close.error, close.guaranteed) == (0, True)
    np.testing.assert_allclose(outputs, sample.eta, atol=1e-5)


def test_a_smooth_model_becomes_a_close_network_of_each_family():
    blob = Feature(lambda a, b, c, d: np.exp(-((a - b) ** 2)) * c)
    model = HierarchicalModel([[blob], [Feature(lambda a, b, c, d: a * d)]], (2,))
    close = theory.approximate(model, 0.01)
    first = theory.compile_model(close.model, (7, 7))
    images = theory.planted_sample(model, 30, 7, seed=0).images
    for net in (first, *(theory.rewrite(first, to) for to in ("subsample", "late-subsample"))):
        errors = np.abs(reference.forward(*net.to_layers(), images) - model.eta(images))
        assert 0 < errors.max() <= close.error <= 0.01


def test_a_loose_lipschitz_bound_costs_precision_only_in_the_levels_below():
    # Step by step, this sigmoid's slope is bounded by about 400, where the truth is 2.
    sigmoid = Feature(lambda a, b, c, d: 1 / (1 + np.exp(4 - 4 * (a + d))))
    model = HierarchicalModel([[Feature(FORMULAS["product"])], [sigmoid]], (1,))
    close, images = theory.approximate(model, 0.01), POINTS.reshape(-1, 4, 4) ** 0.1
    assert close.guaranteed
    assert close.hidden_layers < 50
    assert 0 < np.abs(close.model.eta(images) - model.eta(images)).max() <= close.error <= 0.01


def test_any_other_g_is_fitted_and_its_error_called_measured():
    def g(a, b, c, d):
        return np.hypot(a - d, b - c) / 2

    close = theory.approximate(single(g), 0.05)
    assert not close.guaranteed
    assert "measured" in repr(close)
    assert close.unproved == ("Feature 0 of level 1 was fitted, because it uses hypot.",)
    assert largest_error(close, g) == pytest.approx(close.error, rel=0.2)


def test_code_that_acts_otherwise_on_arrays_gets_no_guarantee():
    def g(a, b, c, d):
        return a if a.dtype == float else b

    close = theory.approximate(single(g), 0.01)
    assert not close.guaranteed
    assert largest_error(close, g) < 0.01


def test_what_cannot_be_approximated_is_explained(monkeypatch):
    monkeypatch.setattr("theory.approximation.fitting.RAMP_COUNTS", (8,))
    with pytest.raises(ValueError, match=r"uses greater.*Raise the tolerance"):
        theory.approximate(single(lambda a, b, c, d: 1.0 * (a > b)), 0.1)
    with pytest.raises(HypothesisError, match="feature 0 of level 1 run from 0 to 2"):
        theory.approximate(single(lambda a, b, c, d: a + b), 0.1)
    with pytest.raises(ValueError, match="tolerance must be"):
        theory.approximate(single(FORMULAS["product"]), 0)

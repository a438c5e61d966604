from math import e, log

import numpy as np
import pytest

import theory
from poolcnn import PoolCNN
from theory import Feature, HierarchicalModel, HypothesisError


def small(family, depth=1, side=31):
    return PoolCNN.for_level(family, 3, (2, 2), channels=2, depth=depth, image_shape=(side, side))


def test_lemma_6_is_attained_by_means():
    mean = [Feature(lambda *x: sum(x) / 4)]  # its Lipschitz constant is ½
    model = HierarchicalModel([mean] * 3, (2, 2))
    moved = model.map_functions(lambda g: lambda *x: g(*x) + 0.01)
    images = np.random.default_rng(0).random((3, 15, 15))
    bound = theory.approximation_bound(0.01, lipschitz=0.5, level=3)
    np.testing.assert_allclose(moved.eta(images) - model.eta(images), bound)


def test_lemma_16_is_attained_by_an_estimate_on_the_threshold():
    eta, estimate = [0.25, 0.25], [0.5, 0.5]
    assert theory.excess_risk(eta, estimate) == 0.5
    assert theory.plug_in_bounds(eta, estimate) == (0.5, 0.5)
    with pytest.raises(ValueError, match="one of each"):
        theory.excess_risk(eta, [[0.5], [0.5]])


def test_logits_are_judged_as_the_probabilities_that_they_stand_for():
    eta = np.linspace(0.01, 0.99, 50)
    logits = np.log(eta / (1 - eta))
    assert theory.excess_risk(eta, logits) > 0.01
    assert theory.excess_risk(eta, logits, logits=True) == 0
    assert theory.plug_in_bounds(eta, logits, logits=True) == pytest.approx((0, 0), abs=1e-12)
    with pytest.raises(ValueError, match="eta comes first"):
        theory.excess_risk(logits, eta)
    with pytest.raises(ValueError, match="NaN"):
        theory.excess_risk([0.1], [np.nan])


@pytest.mark.parametrize(
    ("family", "sides", "weights"),
    [("subsample", (31, 16, 8), (10, 28, 46)), ("late-subsample", (31, 31, 31), (10, 48, 150))],
)
def test_lemma_14_is_the_last_sample_size_whose_sign_patterns_suffice(family, sides, weights):
    total = weights[-1] + 2
    factors = [(2 * side**2, t + 1, weights[t]) for t, side in enumerate(sides)]
    factors += [(36**2, 4, total), (1, 4, total + 1)]
    m = np.arange(total + 1, 50_000)
    patterns = sum(1 + w * np.log2(2 * e * m * n * degree / w) for n, degree, w in factors)
    assert theory.pseudo_dimension_bound(small(family)) == m[m <= patterns].max()


def test_lemma_14_grows_with_the_square_of_the_depth_and_the_logarithm_of_the_image():
    def bound(depth, side):
        return theory.pseudo_dimension_bound(small("subsample", depth, side))

    assert 4 < bound(128, 31) / bound(64, 31) < 4.4
    first, second = np.diff([bound(4, 2**power - 1) for power in (5, 10, 15)])
    assert second == pytest.approx(first, rel=0.05)


def test_max_pooling_is_bounded_through_lemma_5():
    through = PoolCNN("subsample", 8, (2, 2, 2), 7, (2, 2), (6, 6), (31, 31))
    assert theory.pseudo_dimension_bound(small("max-pool")) == theory.pseudo_dimension_bound(
        through
    )


def test_lemma_9_is_the_logarithm_of_its_formula():
    expected = log(3 * (40 * e * log(60 * e)) ** 5)
    assert theory.log_covering_bound(5, epsilon=0.1, beta=1) == pytest.approx(expected)


def test_lemmas_11_and_15_cost_little_against_the_exact_count():
    for family in ("max-pool", "subsample", "late-subsample"):
        exact = theory.pseudo_dimension_bound(small(family))
        assert exact <= theory.pseudo_dimension_bound(small(family), closed_form=True) < 1.5 * exact


def test_definitions_4_and_5_give_the_known_dimensions():
    x = np.arange(6)
    intervals = [(a <= x) & (x < b) for a in range(7) for b in range(a, 7)]
    assert [theory.shatter_coefficient(intervals, m) for m in (1, 2, 3, 4)] == [2, 4, 7, 11]
    assert theory.vc_dimension(intervals) == 2
    lines = [slope * x[:3] + height for slope in range(-2, 3) for height in range(-2, 3)]
    assert (theory.pseudo_dimension(lines), theory.pseudo_dimension([x])) == (2, 0)


def test_lemma_17_adds_the_estimation_error_to_twice_the_approximation_error():
    covering = theory.log_covering_bound(7, epsilon=1 / 300, beta=3)
    expected = 5 * log(100) ** 2 * (covering + 1) / 100 + 2 * 0.1**2
    assert theory.least_squares_bound(100, 7, 0.1, constant=5, beta=3) == pytest.approx(expected)


def test_lemmas_14_and_17_on_the_theorems_class_give_its_rate():
    def risk(n):
        model = theory.theorem_class("subsample", n, 6, **MODEL)
        bound = theory.least_squares_bound(n, theory.pseudo_dimension_bound(model), n ** (-3 / 8))
        return bound**0.5 / theory.risk_rate(n, 6, MODEL["image_shape"])

    # The rate falls 30,000-fold over these sizes, and what it leaves unexplained does not grow.
    assert 0.3 < risk(10**26) / risk(10**14) <= 1


MODEL = {"pools": (2, 2), "features": 2, "neurons": 5, "image_shape": (31, 15)}


def test_theorem_1_takes_the_sizes_of_lemmas_7_and_5():
    first, second, third = (
        theory.theorem_class(family, 3125, 3, **MODEL)
        for family in ("max-pool", "subsample", "late-subsample")
    )
    assert (first.channels, first.depth, first.bounds) == ((9,) * 3, 2 * (5 + 1), (6, 2))
    assert (second.channels, second.depth, second.filters) == ((22,) * 3, 12 + 27, (2, 2, 2))
    assert (third.depth, third.filters, third.pools) == (39, (2, 3, 5), (4,))


@pytest.mark.parametrize("p", [1, 2.5, 8])
def test_the_rate_is_where_estimation_and_approximation_errors_balance(p):
    depths = np.geomspace(1, 1e6, 100_000)
    small_n, large_n = (np.sqrt(np.min(depths**2 / n + depths**-p)) for n in (1e8, 1e12))
    assert theory.rate_exponent(p) == pytest.approx(log(small_n / large_n) / log(1e4), rel=1e-4)


def test_the_rate_depends_on_the_image_only_through_a_logarithm():
    assert theory.risk_rate(64, 1, (4, 4)) == pytest.approx(log(16) ** 0.5 * log(64) ** 2 / 2)
    assert theory.risk_rate(64, 1, (256, 256)) == pytest.approx(2 * theory.risk_rate(64, 1, (4, 4)))


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda: theory.log_covering_bound(5, epsilon=0.5, beta=1), "epsilon < beta/2"),
        (lambda: theory.rate_exponent(0.5), "smoothness ≥ 1"),
        (lambda: theory.theorem_class("max-pool", 9, 1, **MODEL | {"image_shape": (32, 32)}), "18"),
        (lambda: theory.pseudo_dimension_bound(PoolCNN("no-pool", 1, (2,))), "image_shape=None"),
        (lambda: theory.enclosing_classes(small("subsample")), "starts from the family"),
    ],
)
def test_a_bound_names_the_hypothesis_that_fails(compute, message):
    with pytest.raises(HypothesisError, match=message):
        compute()

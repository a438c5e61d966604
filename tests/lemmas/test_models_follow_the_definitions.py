import jax
import numpy as np
import pytest

import theory
from theory import Feature, HierarchicalModel, ReluNetwork
from theory.models.relu import random_ramp

SAMPLERS = [theory.planted_patch, theory.planted_parts]


def product(a, b, c, d):
    return a * b * (1 - c) * d


def test_a_tree_is_the_maximum_of_definition_1_over_all_patches():
    rng = np.random.default_rng(0)
    functions = [[random_ramp(rng) for _ in range(count)] for count in (16, 4, 1)]

    def hierarchical(level, index, patch):
        if level == 0:
            return patch[:, 0, 0]
        half = 2 ** (level - 1)
        quarters = [patch[:, i : i + half, j : j + half] for j in (0, half) for i in (0, half)]
        values = [hierarchical(level - 1, 4 * index + q, x) for q, x in enumerate(quarters)]
        return functions[level - 1][index](*values)

    images = rng.random((5, 10, 9))
    patches = [images[:, i : i + 8, j : j + 8] for i in range(3) for j in range(2)]
    expected = np.max([hierarchical(3, 0, patch) for patch in patches], axis=0)
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose(HierarchicalModel.from_tree(functions).eta(images), expected)


def test_a_model_with_any_g_is_a_jax_function():
    rng = np.random.default_rng(0)
    first = [Feature(product), Feature(random_ramp(rng))]
    model = HierarchicalModel([first, [Feature(product, (1, 0, 0, 1))]], (2,))
    images, direction = rng.random((2, 3, 10, 7))
    with jax.enable_x64(True):
        values, slopes = jax.jit(lambda x, v: jax.jvp(model, (x,), (v,)))(images, direction)
    differences = (model.eta(images + 1e-7 * direction) - model.eta(images)) / 1e-7
    assert np.ptp(model.eta(images)) > 0.01
    np.testing.assert_allclose(np.asarray(values), model.eta(images), rtol=1e-12)
    np.testing.assert_allclose(np.asarray(slopes), differences, rtol=1e-4)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize(("size", "n"), [(23, 2000), (26, 500), (31, 2000), (63, 200), (127, 50)])
def test_the_planted_eta_is_the_models_value_on_the_image(sampler, size, n):
    sample = sampler(n, size, seed=size)
    assert (sample.images.shape, sample.images.dtype) == ((n, size, size), np.float32)
    assert 0 <= sample.images.min() <= sample.images.max() <= 1
    np.testing.assert_allclose(sample.model.eta(sample.images), sample.eta, atol=1e-6)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_labels_follow_eta_and_the_bayes_classifier_has_the_stated_risk(sampler):
    sample = sampler(20_000, 23, seed=0)
    for fifth in range(5):
        chosen = (5 * sample.eta).astype(int) == fifth
        assert sample.labels[chosen].mean() == pytest.approx((fifth + 0.5) / 5, abs=0.03)
    error = np.mean((sample.eta > 0.5) != sample.labels)
    assert error == pytest.approx(sample.bayes_risk, abs=0.01)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_seed_fixes_the_sample(sampler):
    first, again, other = (sampler(20, 31, seed) for seed in (1, 1, 2))
    assert np.array_equal(first.images, again.images)
    assert np.array_equal(first.labels, again.labels)
    assert not np.array_equal(first.images, other.images)


def test_the_brightest_pixel_gives_eta_for_the_patch_and_nothing_for_the_parts():
    patch, parts = (sampler(200, 31, seed=0) for sampler in SAMPLERS)
    np.testing.assert_allclose(2 * patch.images.max((1, 2)) - 1, patch.eta, atol=1e-6)
    assert (parts.images.max((1, 2)) == 1).all()


def test_any_model_labels_images():
    model = HierarchicalModel([[Feature(lambda a, b, c, d: a)]], ())
    images = np.repeat([0.1, 0.7], 4 * 2000).reshape(-1, 2, 2)
    sample = theory.label_images(model, images, seed=0)
    assert sample.bayes_risk == pytest.approx(0.2)
    np.testing.assert_allclose(sample.labels.reshape(2, -1).mean(1), [0.1, 0.7], atol=0.03)
    with pytest.raises(ValueError, match="no probabilities"):
        theory.label_images(model, 2 * images, seed=0)


def test_definition_1a_takes_the_maximum_wherever_the_index_set_fits():
    model = theory.MaxPoolingModel(lambda a, b, c: a * (1 - b) * c, [(0, 0), (0, 2), (-3, 1)])
    x = np.random.default_rng(0).random((4, 6, 5))
    places = [(i, j) for i in range(3, 6) for j in range(3)]
    expected = np.max(
        [x[:, i, j] * (1 - x[:, i, j + 2]) * x[:, i - 3, j + 1] for i, j in places], 0
    )
    np.testing.assert_allclose(model.eta(x), expected)
    np.testing.assert_allclose(jax.jit(model)(x), expected, rtol=1e-5)


BRIGHT = theory.MaxPoolingModel(lambda a: a, [(0, 0)])
EDGE = theory.MaxPoolingModel(lambda a, b: abs(a - b), [(0, 0), (0, 1)])
FLAT = [[Feature(lambda a, b, c, d: 1 - abs(a - d))], [Feature(lambda a, b, c, d: a * b * c * d)]]


def test_remark_1_combines_the_values_of_several_models():
    model = theory.CombinedModel(lambda u, v: u * (1 - v), [BRIGHT, EDGE])
    images = np.array([[[0.5, 0.75]], [[0.5, 0.5]]])
    assert model.eta(images).tolist() == jax.jit(model)(images).tolist() == [0.5625, 0.5]


@pytest.mark.parametrize(
    "model",
    [
        theory.random_model((3, 2), (2, 2), seed=0),  # its own η never falls below ½
        theory.random_model((2,), (1,), seed=1),
        theory.planted_parts(1, 23, seed=0).model,
        HierarchicalModel(FLAT, (1,)),  # every plain background gives 1
        EDGE,
        theory.CombinedModel(lambda u, v: u * (1 - v / 2), [BRIGHT, EDGE]),
    ],
)
def test_any_model_gets_an_eta_that_is_spread_over_the_unit_interval(model):
    for n, size in ((600, 15), (300, 63)):
        sample = theory.planted_sample(model, n, size, seed=0)
        assert np.histogram(sample.eta, 5, (0, 1))[0].min() > 0.1 * n
        assert 0 <= sample.images.min() <= sample.images.max() <= 1
        np.testing.assert_allclose(sample.model.eta(sample.images), sample.eta)


def test_stretching_changes_only_the_scale_of_eta_and_is_the_same_for_every_sample():
    model = theory.random_model((3, 2), (2, 2), seed=0)
    own = theory.planted_sample(model, 200, 15, seed=0, stretch=False)
    stretched, other = (theory.planted_sample(model, 200, 15, seed) for seed in (0, 1))
    assert own.model is model
    assert np.array_equal(own.images, stretched.images)
    assert np.corrcoef(own.eta, stretched.eta)[0, 1] > 0.99
    np.testing.assert_allclose(other.model.eta(stretched.images), stretched.eta)


def test_figure_1_shows_the_pooled_map_and_where_its_values_come_from():
    before, after = theory.draw_pooling([[1, 5, 2], [0, 3, 4], [7, 6, 8]], size=2).axes
    assert after.images[0].get_array().tolist() == [[5, 4], [7, 8]]
    assert before.lines[0].get_xydata().tolist() == [[1, 0], [2, 1], [0, 2], [2, 2]]


ONE = [Feature(product)]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: HierarchicalModel([ONE, ONE], (4,)), r"condition \(6\)"),
        (lambda: HierarchicalModel([ONE, ONE], ()), "pools must hold 1"),
        (lambda: HierarchicalModel([ONE * 2], ()), "the last exactly one"),
        (lambda: HierarchicalModel([[Feature(product, (0, 0, 0, 1))]], ()), "from 0 to 0"),
        (lambda: HierarchicalModel([ONE, ONE], (2,)).eta(np.ones((1, 3, 9))), "at least 4×4"),
        (lambda: HierarchicalModel([ONE], ()).eta(np.ones((1, 4, 4, 3))), "must be grey"),
        (lambda: HierarchicalModel.from_tree([[product], [product]]), r"needs \[4, 1\]"),
        (lambda: ReluNetwork([(np.ones((4, 2)), [0, 0])]), "from k inputs to 1 output"),
        (lambda: ReluNetwork([(np.ones((3, 1)), [0])])(*np.eye(4)), "3 inputs, but is given 4"),
        (lambda: theory.MaxPoolingModel(product, []), "one or more distinct"),
        (lambda: EDGE.eta(np.ones((1, 5, 1))), "does not fit"),
        (lambda: theory.planted_sample(EDGE.followed_by(np.ones_like), 5, 9, 0), "no pattern"),
        (lambda: theory.planted_parts(5, 22, seed=0), "at least 23"),
    ],
)
def test_an_invalid_model_is_explained(build, message):
    with pytest.raises(ValueError, match=message):
        build()

import dataclasses

import jax
import numpy as np
import pytest

from benchmarks.speed import architectures, timing
from benchmarks.speed.frameworks import PACKAGES, Variant
from poolcnn import PoolCNN, PoolCNNClassifier, Recipe
from theory import reference

# The peers warn about their own internals.
peer = pytest.mark.filterwarnings("ignore")
PEERS = [
    Variant("flax"),
    pytest.param(Variant("torch"), marks=peer),
    pytest.param(Variant("torch", copies=3, channels_last=True), marks=peer),
    pytest.param(Variant("keras"), marks=peer),
]
PREDICTORS = [*PEERS, Variant("onnxruntime"), Variant("onnxruntime", blocked=True)]


def posed(family):
    """Colour and not square. The rows are padded and their windows cut; the columns are cropped."""
    model = PoolCNN(family, (3, 2), (3, 2), pools=(4,), bounds=(2, 2), image_shape=(9, 17))
    return architectures.pose(model, in_channels=3)


def runner(variant, problem):
    pytest.importorskip(PACKAGES[variant.framework])
    return variant.loader()(problem)


@pytest.mark.parametrize("family", ["max-pool", "subsample"])
@pytest.mark.parametrize("variant", PREDICTORS, ids=lambda variant: variant.name)
def test_a_peer_gives_the_outputs_of_the_reference(variant, family):
    problem = posed(family)
    network, images = runner(variant, problem), problem.images(6)
    for outputs in map(network.predict, (images, network.on_device(images))):
        np.testing.assert_allclose(outputs, np.tile(problem.expected, 2), rtol=1e-5)


def one_image(problem):
    """With equal images, it does not matter which ones a batch holds."""
    return np.repeat(problem.probe[:1], 4, axis=0), np.ones(4, np.float32)


@pytest.mark.parametrize("variant", PEERS, ids=lambda variant: variant.name)
def test_a_peer_takes_the_same_adam_steps_as_poolcnn(variant):
    problem = posed("max-pool")
    theirs = runner(variant, problem).trainer(*one_image(problem), 2, batch_norm=False)(10)
    ours = runner(Variant("poolcnn"), problem).trainer(*one_image(problem), 2, batch_norm=False)
    assert theirs == pytest.approx(ours(10), rel=1e-3)
    assert theirs != pytest.approx(ours(9), rel=1e-3)


@pytest.mark.parametrize("variant", PEERS, ids=lambda variant: variant.name)
def test_a_peer_normalises_each_convolution_after_its_pooling(variant):
    problem = posed("max-pool")
    (_, kernel_1, bias_1), _, (_, kernel_2, bias_2) = problem.layers

    def activated(sums, bias):
        return np.maximum((sums - sums.mean((1, 2))) / (sums.var((1, 2)) + 1e-5) ** 0.5 + bias, 0)

    x = reference.max_pool(reference.correlate(problem.probe[:1], kernel_1), 4)
    x = reference.correlate(activated(x[:, :3, :3], bias_1), kernel_2)
    output = (activated(x[:, :2, :2], bias_2) @ problem.output_weights).max()
    loss = runner(variant, problem).trainer(*one_image(problem), 2, batch_norm=True)(1)
    assert loss == pytest.approx((output - 1) ** 2, rel=1e-4)


def test_a_network_with_a_mirrored_filter_is_not_timed():
    problem = posed("max-pool")
    (kind, kernel, bias), *rest = problem.layers
    wrong = dataclasses.replace(problem, layers=[(kind, kernel[::-1], bias), *rest])
    work = timing.Work("prediction", images=6, windows=1, seconds=0)
    with pytest.raises(AssertionError, match="another function"):
        timing.prepare(timing.Task(wrong, Variant("onnxruntime"), work))


@pytest.mark.parametrize(
    ("family", "stages"),
    [
        ("max-pool", [((9, 14), (2, 0), 1, 4, (3, 0)), ((3, 3), (0, 0), 1, 1, (0, 0))]),
        ("subsample", [((9, 11), (2, 0), 4, 1, (0, 0)), ((3, 3), (0, 0), 1, 1, (0, 0))]),
    ],
)
def test_the_peers_stride_crop_and_pad_only_where_needed(family, stages):
    found = [(s.reads, s.padding, s.stride, s.pool, s.overhang) for s in posed(family).stages]
    assert found == stages


def test_every_family_of_the_grid_keeps_its_function_in_stages():
    for model in architectures.drawn(16, seed=1):
        problem = architectures.pose(model)
        problem.check(runner(Variant("onnxruntime"), problem).predict(problem.probe))


@pytest.mark.filterwarnings("ignore:The classifier says")
def test_the_timed_network_is_the_one_that_the_classifier_fits():
    images = np.random.default_rng(0).random((4, *architectures.DEFAULT.image_shape))
    fitted = PoolCNNClassifier(recipe=Recipe.plain(1), random_state=0).fit(images, [0, 1] * 2)
    ours, theirs = architectures.DEFAULT.random_network(0), fitted.network_
    assert jax.tree.map(np.shape, ours.to_layers()) == jax.tree.map(np.shape, theirs.to_layers())
    assert ours.bounds == theirs.bounds

from dataclasses import replace

import numpy as np
import pytest

import theory
from poolcnn import Conv, MaxPool, Network, PoolCNN, Subsample
from theory import Feature, HierarchicalModel, HypothesisError, ReluNetwork, reference


def outputs(net, images):
    return reference.forward(*net.to_layers(), images)


def pooled_by(block, size, image):
    """One channel through a block of either form of Lemma 1."""
    readout = np.eye(len(block[-1].bias))[:2].sum(0)
    net = Network.from_layers([*block, Subsample(size)], readout)
    return outputs(net, np.array([image], float)).item()


@pytest.mark.parametrize("build", [theory.paper_max_block, theory.lean_max_block])
def test_lemma_1_is_wrong_on_negative_input(build):
    image = np.array([[4, 3], [2, 1]])
    assert pooled_by(build(1, 2), 2, image) == 4
    assert pooled_by(build(1, 2), 2, -image) != -1


@pytest.mark.parametrize("construction", ["lean", "paper"])
def test_pooling_the_image_itself_is_refused_and_the_advice_works(construction):
    layers = [Subsample(1), MaxPool(2)]
    with pytest.raises(HypothesisError, match=r"non-negative input.*carry_layer\(1\)"):
        theory.replace_max_pooling(Network.from_layers(layers, [1.0]), construction)
    net = Network.from_layers([theory.carry_layer(1), *layers], [1.0])
    image = np.array([[[1.0, 2.0], [4.0, 3.0]]])
    assert outputs(theory.replace_max_pooling(net, construction), image) == [4]


def test_lemma_1_is_wrong_with_a_filter_below_condition_27():
    image = np.arange(16).reshape(4, 4)
    block = theory.paper_max_block(1, 4)
    narrow = [Conv(conv.kernel[:2, :2], conv.bias) for conv in block]
    assert (pooled_by(block, 4, image), pooled_by(narrow, 4, image)) == (15, 5)


def test_a_filter_that_is_too_small_is_widened():
    net = PoolCNN("max-pool", 1, filters=(1, 1), pools=(4,)).random_network(0)
    assert theory.network_class(theory.replace_max_pooling(net, "paper")).filters == (3, 1)
    g = ReluNetwork([(np.ones((4, 1)), [0])])
    (conv,) = theory.embed_network(g, channels=1, inputs=[0] * 4, target=0, offset=3, filter_size=2)
    assert conv.filter_size == 4


def test_lemma_3_is_wrong_across_a_max_pooling_and_refuses_it():
    image = np.arange(16.0).reshape(1, 4, 4)
    carry = theory.carry_layer(1)
    net = Network.from_layers([carry, Subsample(2), carry, MaxPool(2)], [1.0])
    moved = replace(net, layers=(carry, carry, MaxPool(2), Subsample(2)))
    assert (outputs(net, image), outputs(moved, image)) == ([10], [5])
    with pytest.raises(HypothesisError, match="replace_max_pooling"):
        theory.defer_subsampling(net)


FIRST = ReluNetwork([([[1], [0], [0], [0]], [0])])
LAST = ReluNetwork([([[0], [0], [0], [1]], [0])])


def test_lemma_7_is_wrong_off_condition_18():
    # On 8×8 the model's first map ends before the last pixel; the network's window covers it.
    model = HierarchicalModel([[Feature(FIRST)], [Feature(LAST)]], (2,))
    image = np.zeros((1, 8, 8))
    image[0, 7, 7] = 1
    net = theory.compile_model(model, (7, 7))
    forced = replace(net, image_shape=(8, 8), bounds=model.map_shapes((8, 8))[-1])
    assert (model.eta(image), outputs(forced, image)) == ([0], [1])


@pytest.mark.parametrize("pools", [(2,), (2, 2), (1, 4), (2, 1)])
def test_off_condition_18_further_layers_keep_the_equality(pools):
    model = theory.random_model((2,) * len(pools), pools, seed=0)
    for side in range(8, 17):
        images = np.random.default_rng(side).random((30, side, 9))
        net = theory.compile_model(model, (side, 9))
        assert theory.network_class(net).family == "max-pool"
        np.testing.assert_allclose(outputs(net, images), model.eta(images), rtol=1e-12)


def test_padding_can_flip_every_label_so_the_network_takes_the_images_as_they_are():
    falling = ReluNetwork([([[1], [0], [0], [-1]], [0])])
    model = HierarchicalModel([[Feature(falling)], [Feature(LAST)]], (2,))
    images = np.random.default_rng(0).uniform(0.8, 1, (200, 12, 12))
    assert model.eta(images).max() < 0.5 < model.eta(theory.pad_images(images, 2)).min()
    net = theory.compile_model(model, (12, 12))
    np.testing.assert_allclose(net(images), model.eta(images), atol=1e-6)
    with pytest.raises(HypothesisError, match=r"\(15, 15\).*η may then no longer be"):
        theory.theorem_class(
            "max-pool", 9, 1, pools=(2,), features=1, neurons=1, image_shape=(12, 12)
        )


def test_a_model_that_does_not_pool_compiles_at_any_size():
    model = theory.random_model((2, 3), (1, 1), seed=0)
    images = np.random.default_rng(0).random((4, 8, 10))
    net = theory.compile_model(model, (8, 10))
    np.testing.assert_allclose(outputs(net, images), model.eta(images), rtol=1e-12)


def test_lemma_7_refuses_a_g_that_is_no_relu_network():
    model = HierarchicalModel([[Feature(lambda a, b, c, d: a * d)]], ())
    with pytest.raises(HypothesisError, match="ReLU network"):
        theory.compile_model(model, (7, 7))


def test_lemma_6_is_wrong_for_a_g_that_jumps():
    step = Feature(lambda a, b, c, d: 1.0 * (a > 0.5))
    model = HierarchicalModel([[Feature(FIRST)], [step]], (1,))
    moved = model.map_functions(lambda g: lambda *x: g(*x) + 1e-9)
    image = np.full((1, 4, 4), 0.5)
    assert moved.eta(image) - model.eta(image) > 0.99

import jax
import numpy as np

import poolcnn
import theory
from poolcnn.training.normalization import fold, moments_on, normalized_outputs

SIZES = {"pools": (2,), "features": 1, "neurons": 2, "image_shape": (11, 11)}
DEEP = theory.theorem_class("max-pool", 400, smoothness=1, **SIZES)
SAMPLE, TEST = (theory.planted_patch(400, 11, seed) for seed in (0, 1))


def test_the_theorems_class_learns_and_stays_in_its_class():
    settings = {"key": jax.random.key(0), "steps": 300, "weight_decay": 0.5}
    net, _ = poolcnn.train(DEEP.random_network(0), SAMPLE.images, SAMPLE.labels, **settings)
    assert DEEP.depth == 9
    assert theory.belongs_to(net, DEEP)
    assert theory.excess_risk(TEST.eta, net(TEST.images)) < 0.03


def test_shortcuts_are_folded_into_the_weights_of_one_network_or_of_several():
    net, images = DEEP.random_network(0), SAMPLE.images[:16]
    moments = moments_on(net, images)
    folded = fold(net, [moments])
    np.testing.assert_allclose(folded(images), jax.jit(normalized_outputs)(net, images), atol=1e-4)
    both = fold(*jax.tree.map(lambda leaf: np.stack([leaf, leaf]), (net, [moments])))
    jax.tree.map(lambda two, one: np.testing.assert_allclose(two[1], one), both, folded)

import jax
import pytest

import theory
from poolcnn import PoolCNN, PoolCNNClassifier, Recipe, Selection, train
from poolcnn.training.run import Run


def test_the_weight_decay_grows_with_the_side_of_large_images():
    def decay(shape, **fields):
        return Selection(**fields).recipe_for(Recipe(weight_decay=0.5), shape).weight_decay

    assert [decay(shape) for shape in ((8, 8), (31, 31), (31, 124), (999, 999))] == [0.5, 0.5, 1, 4]
    assert decay((124, 124), decay_side=None) == 0.5
    with pytest.raises(ValueError, match="decay_side"):
        Selection(decay_side=0)


def test_only_the_decay_of_small_images_falls_with_the_sample():
    def decay(side, n):
        return Selection().recipe_for(Recipe(weight_decay=0.5), (side, side), n).weight_decay

    assert [decay(31, n) for n in (50, 200, 400, 1000)] == [0.5, 0.5, 0.25, 0.1]
    assert [decay(124, n) for n in (200, 400, 1000)] == [2, 1.75, 1.6]


def test_the_protocol_trains_with_that_decay(monkeypatch):
    honest, decays = Run.begin, set()

    def begin(net, sample, recipe, *others):
        decays.add(recipe.weight_decay)
        return honest(net, sample, recipe, *others)

    monkeypatch.setattr(Run, "begin", begin)
    sample = theory.planted_patch(400, 9, seed=0)
    tiny = {"levels": (1,), "channels": (2,), "depths": (1,), "steps": 20, "random_state": 0}
    PoolCNNClassifier.paper(decay_side=3, **tiny).fit(sample.images, sample.labels)
    assert decays == {2.5 * PoolCNNClassifier.paper().recipe.weight_decay}


def test_with_it_planted_parts_are_found_in_images_of_127_pixels():
    protocol = PoolCNNClassifier.paper()
    recipe = protocol.selection.recipe_for(protocol.recipe, (127, 127), 400)
    sample, test = (theory.planted_parts(400, 127, seed) for seed in (0, 1))
    start = PoolCNN.for_level("max-pool", 3, channels=4, image_shape=(127, 127)).random_network(0)
    net, _ = train(start, sample.images, sample.labels, key=jax.random.key(0), recipe=recipe)
    assert theory.excess_risk(test.eta, net(test.images)) < 0.1  # guessing has 0.25

from dataclasses import dataclass, replace

import jax
import numpy as np
import pytest

import poolcnn
import theory

MODEL = poolcnn.PoolCNN.for_level("max-pool", 2, channels=2, image_shape=(8, 8))
NET, IMAGES = MODEL.random_network(0), np.zeros((2, 8, 8))


@jax.tree_util.register_static
@dataclass(frozen=True)
class MedianPool:
    size: int


FUNCTIONS = {
    "train": lambda net: poolcnn.train(net, IMAGES, [0, 1], key=jax.random.key(0)),
    "scale_init": lambda net: poolcnn.scale_init(net, IMAGES),
    "replace_max_pooling": theory.replace_max_pooling,
    "defer_subsampling": theory.defer_subsampling,
    "network_class": theory.network_class,
    "belongs_to": lambda net: theory.belongs_to(net, MODEL),
}
USES = FUNCTIONS | {
    "call": lambda net: net(IMAGES),
    "features": lambda net: net.features(IMAGES),
    "to_layers": lambda net: net.to_layers(),
    "save": lambda net: poolcnn.save(net, "net.safetensors"),
}


@pytest.mark.parametrize("use", USES)
def test_foreign_layers_and_stacked_weights_are_refused(use, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="got MedianPool"):
        USES[use](replace(NET, layers=(NET.layers[0], MedianPool(2), NET.layers[2])))
    with pytest.raises(ValueError, match="kernel must have shape"):
        USES[use](jax.tree.map(lambda *weights: np.stack(weights), NET, NET))


@pytest.mark.parametrize("use", FUNCTIONS)
@pytest.mark.parametrize("other", [MODEL, poolcnn.PoolCNNClassifier()])
def test_a_module_or_classifier_is_told_from_a_network(use, other):
    with pytest.raises(TypeError, match="expected a Network"):
        FUNCTIONS[use](other)

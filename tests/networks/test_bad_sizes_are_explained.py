import subprocess
import sys

import jax
import numpy as np
import pytest

import poolcnn
from poolcnn import Network, PoolCNN


def level(family="max-pool", level=3, pools=None, channels=2, image_shape=(31, 31)):
    return PoolCNN.for_level(family, level, pools, channels=channels, image_shape=image_shape)


def conv(inputs, outputs):
    return "conv", np.ones((2, 2, inputs, outputs)), np.ones(outputs)


def variables(model):
    shapes = jax.eval_shape(model.init, jax.random.key(0), np.ones((1, 31, 31)))
    return jax.tree.map(lambda leaf: np.ones(leaf.shape), shapes)


MISTAKES = {
    r"needs kernel_1_0 of shape \(2, 2, 2, 2\)": lambda: level().apply(
        variables(level("no-pool")), np.ones((1, 31, 31))
    ),
    r"has no bias_3_0": lambda: level().to_network(variables(level(level=4))),
    r"pools=\(4, 1\) breaks condition \(6\).*pools=\(2, 2\)": lambda: level(pools=(4, 1)),
    r"pools=\(1, 3\).*power of two": lambda: level(pools=(1, 3)),
    r"pools must hold 2 .*try pools=": lambda: level(pools=(2,)),
    r"too small for level=5.*level=4 or images of at least 32×32": lambda: level(level=5),
    r"channels must be a whole number.*channels=1": lambda: level(channels=0),
    r"family must be one of 'max-pool'": lambda: level(family="maxpool"),
    r"bounds=\(9, 2\).*bounds=\(8, 2\)": lambda: PoolCNN(
        "subsample", 2, (2, 2), 1, (2,), (9, 2), (15, 15)
    ),
    r"image_shape=\(31, 31\).*image_shape=\(32, 32\)": lambda: level().random_network(0)(
        np.ones((1, 32, 32))
    ),
    r"image\[None\]": lambda: level().random_network(0)(np.ones((31, 31))),
    r"1 channels.*\(2, 31, 31, 1\)": lambda: level().random_network(0)(np.ones((2, 31, 31, 3))),
    r"reads 2 channels but is given 3": lambda: Network.from_layers([conv(1, 3), conv(2, 1)], [1]),
    r"output_weights must have shape \(3,\)": lambda: Network.from_layers([conv(1, 3)], [1]),
    r"a layer is \('conv'": lambda: Network.from_layers([("median", 2)], [1]),
    r"bounds=\(5, 1\).*bounds=\(4, 1\)": lambda: poolcnn.global_max(
        np.ones((1, 4, 4, 1)), [1], (5, 1)
    ),
    r"size must be.*size=1": lambda: poolcnn.max_pool(np.ones((1, 4, 4, 1)), 0),
    r"x must have shape \(N, H, W, C\)": lambda: poolcnn.subsample(np.ones((1, 4, 4)), 2),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_the_error_names_the_argument_and_a_value_that_works(message):
    with pytest.raises(ValueError, match=message):
        MISTAKES[message]()


def test_importing_starts_no_backend():
    program = """
import sys, poolcnn
assert "jax" not in sys.modules
poolcnn.PoolCNNClassifier, poolcnn.train
from jax._src import xla_bridge
assert not xla_bridge.backends_are_initialized()
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0

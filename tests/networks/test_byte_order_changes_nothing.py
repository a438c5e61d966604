"""Big-endian arrays, as FITS and some TIFF readers give them, hold the same numbers."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolcnn
from poolcnn.training import finish, start, step

MODEL = poolcnn.PoolCNN.for_level("max-pool", 2, channels=4, image_shape=(8, 8))
NET = MODEL.random_network(0)
IMAGES = np.random.default_rng(0).random((32, 8, 8, 1), np.float32)
LABELS = np.arange(32, dtype=np.float32) % 2

USES = {
    "call": lambda net, x, _: net(x),
    "call on a list": lambda net, x, _: net(list(x)),
    "features": lambda net, x, _: net.features(x),
    "score_map": lambda net, x, _: net.score_map(x),
    "from_layers": lambda net, x, _: poolcnn.Network.from_layers(*net.to_layers())(x),
    "apply": lambda net, x, _: MODEL.apply(MODEL.to_variables(net), x),
    "conv_layer": lambda net, x, _: poolcnn.conv_layer(x, net.layers[0].kernel, net.layers[0].bias),
    "max_pool": lambda _, x, __: poolcnn.max_pool(x, 2),
    "global_max": lambda _, x, y: poolcnn.global_max(x, y[1:2]),
    "scale_init": lambda net, x, _: poolcnn.scale_init(net, x),
    "own loop": lambda net, x, y: finish(step(start(net, x), x, y)[0], [x]),
    "train": lambda net, x, y: poolcnn.train(net, x, y, key=jax.random.key(0), steps=2)[0],
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_swapped_bytes_give_what_a_compiled_program_gave(use):
    expected = use(NET, IMAGES, LABELS)
    swapped = jax.tree.map(lambda x: x.astype(x.dtype.newbyteorder()), (NET, IMAGES, LABELS))
    jax.tree.map(assert_array_equal, use(*swapped), expected)

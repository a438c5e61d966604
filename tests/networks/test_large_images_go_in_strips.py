import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from poolcnn import Network
from poolcnn.networks import tiling
from theory import reference


@pytest.mark.parametrize(("pool", "bounds", "count"), [("max", None, 1), ("sub", (29, 3), 3)])
def test_strips_give_the_scores_of_the_whole_image(pool, bounds, count, monkeypatch):
    monkeypatch.setattr(tiling, "STRIP_VALUES", 1)
    monkeypatch.setattr(tiling, "STRIP_FIELDS", 1)
    rng = np.random.default_rng(0)

    def whole(*shape):
        return rng.integers(-2, 3, shape).astype(np.float32)

    first, second = (("conv", whole(3, 3, c, 4), whole(4)) for c in (1, 4))
    net = Network.from_layers([first, (pool, 2), second], whole(4, 2), bounds)
    images = whole(count, 67, 9, 1)
    rows, columns = net.bounds_for(images.shape[1:3])

    def in_strips(x):
        return tiling._in_strips(net.layers, net.output_weights, (rows, columns), x)

    assert "scan" in str(jax.make_jaxpr(in_strips)(images))
    expected = np.asarray(net.score_map(images))[:, :rows, :columns]
    assert_array_equal(np.transpose(in_strips(images), (3, 1, 2, 0)), expected)
    assert_array_equal(net(images), reference.forward(*net.to_layers(), images))

"""Lowering for a GPU needs neither the device nor its plugin."""

import jax
import numpy as np
import pytest

from poolcnn import PoolCNN, Recipe
from poolcnn.training import start
from poolcnn.training.batches import Batches
from poolcnn.training.run import take_steps
from poolcnn.training.sample import Stored

# Between them: slices, copies on either side of the product, strides, and XLA's convolution.
NETWORKS = {
    "narrow": PoolCNN("max-pool", (2, 2), (2, 2), 1, (2,)),
    "eight channels": PoolCNN("max-pool", (8, 8, 8), (3, 3, 3), 1, (1, 2)),
    "strided, then wide": PoolCNN("subsample", (12, 2, 16), (5, 3, 3), 1, (2, 2)),
}


def shaped(*shape):
    return jax.ShapeDtypeStruct(shape, np.float32)


def prediction(net, side):
    return jax.jit(lambda net, images: net(images)).trace(net, shaped(1, side, side))


def training(net, side, batch_norm=True):
    recipe = Recipe(batch_size=1, shift=1, batch_norm=batch_norm, scale_init=False)
    draws = Batches(np.arange(2), None, recipe, 0).draw(1)
    state = start(net, np.zeros((2, side, 1)), recipe=recipe)
    return take_steps.trace(state, Stored(shaped(2, side, side, 1), shaped(2)), draws, 1)


def training_in_the_winners_field(net, side):
    return training(net, side, batch_norm=False)


@pytest.mark.parametrize("program", [prediction, training, training_in_the_winners_field])
@pytest.mark.parametrize("network", NETWORKS)
def test_a_gpus_program_does_not_grow_with_the_image(network, program):
    net = NETWORKS[network].random_network(0)
    small, large = (
        len(program(net, side).lower(lowering_platforms=("cuda",)).as_text())
        for side in (256, 4096)
    )
    assert large < min(1.2 * small, 2e6)

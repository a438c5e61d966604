import tracemalloc

import numpy as np

from poolcnn import PoolCNNClassifier
from poolcnn.classifier.fitting.architecture import choose_architecture
from poolcnn.classifier.fitting.examples import Examples
from poolcnn.classifier.fitting.frames import default_recipe


def test_a_fit_makes_no_float_copy_of_its_images(monkeypatch):
    monkeypatch.setattr("poolcnn.classifier.inputs.preprocessing.PIECE_VALUES", 2**16)
    images = np.random.default_rng(0).integers(0, 256, (600, 64, 64, 3), np.uint8)
    loaded = PoolCNNClassifier().load_images(images)
    tracemalloc.start()
    sample = Examples.of(loaded, np.arange(600) % 2).merged().sample(np.arange(400), True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes
    assert sample.stored.pixels.dtype == np.uint8


def test_large_images_get_small_batches():
    def batch_size(side):
        architecture = choose_architecture("max-pool", None, None, None, None, (side, side), None)
        return default_recipe(architecture, (40, side, side, 3)).batch_size

    assert [batch_size(side) for side in (64, 256, 1024)] == [32, 32, 4]

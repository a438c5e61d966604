from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import theory
from poolcnn import FAMILIES, Network, PoolCNN
from poolcnn.networks.drawing import draw


def at_level(family, level=3, **sizes):
    model = PoolCNN.for_level(family, level, channels=4, image_shape=(31, 31), **sizes)
    return model.random_network(0)


NETWORKS = {
    **{family: at_level(family, depth=2) for family in FAMILIES},
    "average": at_level("average-pool", 4, outputs=10, reduction="mean"),
    "any size": PoolCNN("subsample", (8, 64, 128), (3, 3, 3), pools=(4, 4)).random_network(0, 3),
    "a strip": PoolCNN("max-pool", 2, (3, 3), pools=(2,), image_shape=(8, 900)).random_network(0),
    "no layers": Network.from_layers([], np.ones(1)),
    "paper": theory.rewrite(at_level("max-pool"), "late-subsample", "paper"),
    "lean": theory.rewrite(at_level("max-pool", 4, pools=(2, 1, 4)), "subsample"),
}


def captions(net):
    return [text.get_text().strip() for text in draw(net).axes[0].texts]


def test_each_map_has_its_size_and_the_step_that_makes_it():
    texts = captions(at_level("max-pool", 2, depth=3))
    assert list(zip(texts[::2], texts[1::2], strict=True)) == [
        ("31×31×1", "Image"),
        ("31×31×4", "Conv 2×2\n3 layers"),
        ("16×16×4", "MaxPool 2"),
        ("16×16×4", "Conv 2×2\n3 layers"),
        ("16×16×1", "Weighted sum"),
        ("1", "Global max\nover 14×14"),
    ]
    assert "H/16×W/16×128" in captions(NETWORKS["any size"])


@pytest.mark.parametrize("name", ["paper", "lean"])
def test_every_layer_of_a_long_network_is_drawn_or_counted(name):
    steps = captions(NETWORKS[name])[3:-4:2]
    counts = [[int(word) for word in step.split() if word.isdigit()] for step in steps]
    drawn = (n[-1] if "layers" in step else 1 for step, n in zip(steps, counts, strict=True))
    assert sum(drawn) == len(NETWORKS[name].layers)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_picture_fits_a_slide_and_no_caption_touches_another(name):
    figure = draw(NETWORKS[name])
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [text.get_window_extent(renderer) for text in figure.axes[0].texts]
    assert figure.get_figwidth() <= 15
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))

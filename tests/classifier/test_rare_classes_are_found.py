"""Classes count as the user says, and by default alike."""

from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from poolcnn import Network, PoolCNNClassifier, evaluate
from poolcnn.classifier.fitting.calibration import calibration
from poolcnn.classifier.model.link import predicted


def scratches(counts, depth=0.3, seed=0):
    rng, labels = np.random.default_rng(seed), np.repeat([0, 1], counts)
    images = rng.uniform(0, 0.3, (len(labels), 16, 16))
    for image, label in zip(images, labels, strict=True):
        row, column = rng.integers(2, 10, 2)
        image[row, column : column + 5] += depth * label
    return images, labels


@pytest.mark.parametrize("rare", [0, 1])
def test_ten_images_among_two_hundred_are_enough(rare):
    images, scratched = scratches((190, 10))
    fitted = PoolCNNClassifier(random_state=0).fit(images, scratched == rare)
    images, scratched = scratches((200, 200), seed=1)
    assert min(evaluate(fitted, images, scratched == rare).recall.values()) >= 0.8


@pytest.mark.parametrize(
    ("class_weight", "weight_of_rare", "share"),
    [("balanced", 1, 0.5), (None, 1, 0.1), ({1: 27}, 1, 0.75), (None, 3, 0.25)],
)
def test_where_images_say_nothing_probabilities_are_the_frequencies(
    class_weight, weight_of_rare, share
):
    images, labels = scratches((900, 100), depth=0)
    classifier = PoolCNNClassifier(steps=20, class_weight=class_weight, random_state=0)
    with pytest.warns(ConvergenceWarning) if share != 0.5 else nullcontext():
        classifier.fit(images, labels, sample_weight=np.where(labels, weight_of_rare, 1))
    assert_allclose(classifier.class_frequencies_, [1 - share, share])
    fresh = scratches((100, 100), depth=0, seed=1)[0]
    assert classifier.predict_proba(fresh)[:, 1].mean() == pytest.approx(share, abs=0.07)


def test_a_network_with_only_negative_output_weights_can_say_both_classes():
    images, labels = scratches((20, 20), depth=0.7)
    bright = ("conv", np.ones((1, 1, 1, 1), "f4"), np.full(1, -0.4, "f4"))
    net = Network.from_layers([bright, ("max", 16)], [-9])
    outputs = np.asarray(net(images.astype("f4")))
    assert outputs.max() <= 0
    (link,) = calibration([outputs], 1 - labels, np.ones(40))
    assert (predicted(link.decisions(outputs)) != labels).all()


def test_a_fit_that_gives_one_answer_says_so():
    with pytest.warns(ConvergenceWarning, match="says 0 for every training image"):
        PoolCNNClassifier(steps=20, class_weight={0: 1e6}, random_state=0).fit(*scratches((9, 9)))

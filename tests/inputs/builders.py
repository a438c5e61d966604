"""Fitted classifiers, made without training."""

import numpy as np

from poolcnn import Network, PoolCNN, PoolCNNClassifier
from poolcnn.classifier.data.fingerprints import Fingerprints
from poolcnn.classifier.inputs.preprocessing import Preprocessing
from poolcnn.classifier.model.link import Link
from poolcnn.classifier.model.member import Member
from poolcnn.classifier.model.model import Model
from poolcnn.classifier.views.frame import Frame


def assembled(networks, classes, preprocessing, link, standardize=False, **params):
    classifier = PoolCNNClassifier(**params)
    member = Member(Frame(standardize), tuple(networks), link)
    classifier.model_ = Model((member,), np.asarray(classes), preprocessing)
    classifier.fingerprints_ = Fingerprints.distinct(1)
    return classifier


def spot_detector(classes=("dark", "lit")):
    """Its decision function is 10 * (the brightest pixel at 16x16) - 5."""
    net = Network.from_layers([("conv", np.ones((1, 1, 1, 1), "f4"), np.zeros(1, "f4"))], [1])
    return assembled([net], classes, Preprocessing((16, 16)), Link(10.0, (-5.0,)))


def random_classifier(family, classes, preprocessing, count=1, standardize=False):
    outputs = None if len(classes) == 2 else len(classes)
    model = PoolCNN.for_level(
        family,
        level=2,
        pools=(1,) if family == "no-pool" else (2,),
        channels=3,
        depth=1,
        image_shape=preprocessing.image_shape,
        outputs=outputs,
    )
    networks = [model.random_network(seed, preprocessing.channels) for seed in range(count)]
    link = Link(2.5, tuple(np.linspace(-0.3, 0.4, outputs or 1).tolist()))
    return assembled(networks, classes, preprocessing, link, standardize)

import copy

import numpy as np
import pytest

from poolcnn import PoolCNNClassifier

from ..cli.conftest import run  # noqa: F401
from ..inputs.builders import random_classifier
from .plates import plates, write_backbone

SHAPES = (72, 96), (96, 72), (40, 200)


@pytest.fixture(scope="package")
def backbone(tmp_path_factory):
    return write_backbone(tmp_path_factory.mktemp("backbones") / "tiny")


@pytest.fixture(scope="package")
def scanner():
    """The default fit on images of mixed sizes. The class to look for is the first."""
    images, _ = plates(["dot", None, None] * 16, SHAPES + SHAPES[:1])
    return PoolCNNClassifier(steps=80, random_state=0).fit(images, ["bad", "good", "good"] * 16)


@pytest.fixture(scope="package")
def mixed(scanner):
    """That model with a further member, which reads the frame."""
    framed = random_classifier(
        "max-pool", scanner.classes_, scanner.preprocessing_, standardize=True
    )
    both = copy.copy(scanner)
    both.members_ = (*scanner.members_, *framed.members_)
    return both


@pytest.fixture(scope="package")
def detailer():
    """The member of a fit that reads fine detail, alone."""
    marks = ["slash", None] * 16
    fitted = PoolCNNClassifier(scale=1, steps=80, random_state=0)
    fitted.fit(plates(marks)[0], [mark or "clean" for mark in marks])
    (member,) = (each for each in fitted.members_ if each.view.blur)
    fitted.members_ = (member,)
    return fitted


@pytest.fixture(scope="package")
def sorter(backbone):
    """Three classes on a backbone, of which one is the absence of the others."""
    images, _ = plates(["dot", "glint", None, None] * 12)
    classifier = PoolCNNClassifier(pretrained=backbone, steps=300, normal="none", random_state=0)
    return classifier.fit(images, ["dot", "glint", "none", "none"] * 12)


@pytest.fixture(scope="package")
def averager(backbone):
    """Colour images whose class is spread over all of them."""
    rng, labels = np.random.default_rng(0), np.arange(48) % 2
    tints = 0.5 + 0.02 * labels[:, None, None, None] * np.array([1, 0, -1])
    images = (tints + rng.normal(0, 0.15, (48, 72, 72, 3))).clip(0, 1)
    classifier = PoolCNNClassifier(pretrained=backbone, steps=20, n_networks=4, random_state=0)
    return classifier.fit(images, labels)


@pytest.fixture(scope="package")
def watcher():
    """A fit on good images alone."""
    classifier = PoolCNNClassifier(normal="good", steps=100, random_state=0)
    return classifier.fit(plates([None] * 32)[0], ["good"] * 32)


@pytest.fixture(scope="package")
def pretrained_watcher(backbone):
    classifier = PoolCNNClassifier(normal="good", pretrained=backbone, random_state=0)
    return classifier.fit(plates([None] * 32)[0], ["good"] * 32)

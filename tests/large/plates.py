"""Large images with one small mark, and a tiny backbone of random weights."""

import json

import numpy as np
import safetensors.numpy

from poolcnn.classifier.backbones.dinov2 import Config

MARKS = {
    "dot": np.pad(np.ones((5, 5)), 1),
    "slash": np.eye(7)[::-1] + np.eye(7, k=1)[::-1],
    "backslash": np.eye(7) + np.eye(7, k=1),
    "glint": -np.pad(np.ones((5, 5)), 1),
    None: np.zeros((7, 7)),
}
TINY = Config(16, 4, 2, 2, 8, 40, 1e-6)


def plates(marks, shapes=((72, 96),), seed=0):
    """A noisy grey image for each mark, with the sizes in turn, and the centre of each mark."""
    rng, images, centres = np.random.default_rng(seed), [], []
    for index, mark in enumerate(marks):
        shape = shapes[index % len(shapes)]
        image, (top, left) = rng.normal(170, 8, shape), rng.integers(np.subtract(shape, 7))
        image[top : top + 7, left : left + 7] -= 130 * MARKS[mark]
        images.append(image.clip(0, 255).astype(np.uint8))
        centres.append((top + 3.5, left + 3.5))
    return images, np.array(centres)


def holds(window, centre, slack=0):
    top, left, bottom, right = window
    return top - slack <= centre[0] <= bottom + slack and left - slack <= centre[1] <= right + slack


def write_backbone(folder, config=TINY):
    """A folder like that of DINOv2-small, in which a patch's token mostly tells of its pixels."""
    rng, weights = np.random.default_rng(0), {}
    for name, shape in config.weight_shapes().items():
        is_gain = len(shape) == 1 and name.endswith("weight")
        weights[name] = (is_gain + rng.normal(0, 0.1, shape)).astype(np.float32)
    folder.mkdir()
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    settings = vars(config) | {"model_type": "dinov2", "hidden_act": "gelu"}
    (folder / "config.json").write_text(json.dumps(settings))
    return folder

"""Images for tests."""

import numpy as np
from PIL import Image

from poolcnn.classifier.inputs.loading import load_images


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def write_image(path, pixels, **options):
    """Writes an array, or a 16x16 image of one grey."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.full((16, 16), pixels, np.uint8) if np.isscalar(pixels) else pixels
    Image.fromarray(pixels).save(path, **options)
    return path


def prepare(preprocessing, X, size=3):
    chunks = preprocessing.chunks(X, size)
    return np.concatenate([chunk.pixels for chunk in chunks])


def fitted(X, image_size=None, **options):
    images = load_images(X, image_size, **options)
    return images.preprocessing, images.pixels


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def labels_by_name(part):
    return dict(zip((path.name for path in part.images), part.labels.tolist(), strict=True))

"""Test images with plain defects drawn on them, out of focus, or in another light."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

IMAGES = 24  # for each change
LEAST_CONTRAST = 50  # grey levels; a black hole in a black background is no plain defect

Change = Callable[[Image.Image, np.random.Generator], Image.Image]


def stopped_shares(classifier: Any, normals: np.ndarray, defects: np.ndarray) -> dict[str, float]:
    """For each change, the share of changed images that are labelled as defects or flagged."""
    from poolcnn import locate

    shares, normal = {}, classifier.classes_[classifier.normal_]
    for own, changes in (normals, OF_NORMAL_IMAGES), (defects, OF_DEFECTS):
        pictures = [Image.open(path).copy() for path in own[:: -(-len(own) // IMAGES)]]
        for name, change in changes.items():
            rng = np.random.default_rng(0)
            answers = locate(classifier, [np.asarray(change(each, rng)) for each in pictures])
            shares[name] = float(np.mean([each.label != normal or each.unlike for each in answers]))
    return shares


def _drawn(shape: str, picture: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A stain, a hole, or a white or black line, at the first of some places where it shows."""
    size = np.sqrt(picture.width * picture.height)
    for _ in range(20):
        centre, mask = rng.uniform(0.25, 0.75, 2) * picture.size, Image.new("L", picture.size)
        if shape == "line":
            angle = rng.uniform(0, np.pi)
            reach = size * rng.uniform(0.08, 0.18) * np.array([np.cos(angle), np.sin(angle)])
            ImageDraw.Draw(mask).line([*centre - reach, *centre + reach], 255, width=3)
            fill = picture.point([255 * int(rng.integers(2))] * 256 * len(picture.getbands()))
        else:
            radius = size * rng.uniform(*(0.03, 0.06) if shape == "stain" else (0.012, 0.025))
            ImageDraw.Draw(mask).ellipse([*centre - radius, *centre + radius], 255)
            mask = mask.filter(ImageFilter.GaussianBlur(float(radius) / 5 * (shape == "stain")))
            fill = picture.point(lambda value: value * (0.4 if shape == "stain" else 0))
        changed = Image.composite(fill, picture, mask)
        gaps = np.asarray(ImageChops.difference(changed.convert("L"), picture.convert("L")))
        if np.average(gaps, weights=np.asarray(mask, float)) >= LEAST_CONTRAST:
            break
    return changed


def _blurred(radius: float, picture: Image.Image, _: object) -> Image.Image:
    return picture.filter(ImageFilter.GaussianBlur(radius))


def _relit(gamma: float, picture: Image.Image, _: object) -> Image.Image:
    return picture.point(lambda value: 255 * (value / 255) ** gamma)


OF_NORMAL_IMAGES: dict[str, Change] = {
    shape: partial(_drawn, shape) for shape in ("stain", "hole", "line")
}
OF_DEFECTS: dict[str, Change] = {
    **{f"blur {radius}": partial(_blurred, radius) for radius in (2, 4)},
    **{f"gamma {gamma}": partial(_relit, gamma) for gamma in (0.7, 1.4)},
}

"""Learns how sharp the training images are."""

from dataclasses import replace

import numpy as np

from ..inputs.preprocessing import Loaded
from ..limits import MAX_IMAGE_PIXELS
from ..model.focus import GRID, FocusCheck
from ..model.model import Model
from ..model.outliers import FEWEST_IMAGES
from .windows import factor_for, scaled_view

MOST_IMAGES = 200


def with_focus_check(model: Model, images: Loaded) -> Model:
    """The model with a check of each image's focus, if it reads detail that a blur would hide."""
    if not model.needs_detail or len(images) < FEWEST_IMAGES:
        return model
    finest = max(each.scaled.factor for each in model.members if each.scaled)
    factor = min(max(finest, factor_for(images, 448)), 1.0)
    check = FocusCheck(scaled_view(images, factor, GRID, 1, MAX_IMAGE_PIXELS), 0)
    some = replace(model, focus_check=check).read(images[:: -(-len(images) // MOST_IMAGES)])
    known = np.concatenate([check.sharpness(model.preprocessing, chunk) for chunk in some])
    lowest = np.quantile(known, 0.01, method="lower")
    # The fewer images there are, the more a new sharp one may fall below all of them.
    margin = max(np.median(known) - lowest, 0.04) * max(0.25, 5 / np.sqrt(len(known)) - 0.25)
    return replace(model, focus_check=replace(check, least=float(lowest - margin)))

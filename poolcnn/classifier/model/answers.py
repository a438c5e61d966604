"""What a model says about an image beside its probabilities, and where it draws the line."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..data.labelled import some
from ..inputs.forms import Source, shape_of
from ..inputs.preprocessing import Chunk
from .link import probabilities
from .locating import Window, score_maps, sought_class, winning_window
from .model import Fitted, Model, model_of
from .outliers import traits
from .threshold import Threshold, index_of_normal

# Windows have one size in pixels, so an image this much smaller or larger than all in training
# may show things at a magnification that they have never seen.
SIZE_TOLERANCE = 1.5


class Answer(NamedTuple):
    """A model's answer for one image.

    Attributes:
        label: The predicted class.
        probability: Its probability.
        window: The window that speaks most for the class that is looked for, if it was asked for.
        probabilities: Those of all classes.
        unlike: Whether the image is unlike any in training, so that the rest is a guess.
    """

    label: Any
    probability: float
    window: Window | None
    probabilities: np.ndarray
    unlike: bool


def locate(classifier: Fitted, X: Any) -> list[Answer]:
    """Classify images, and find the winning window of each, in its own pixels.

    Args:
        classifier: The fitted classifier.
        X: Images, in any form that `predict` takes.
    """
    return [answer for answer, _ in answers(model_of(classifier), X, windows=True)]


def answers(
    model: Model, X: Any, *, windows: bool, skipped: dict[int, str] | None = None
) -> Iterator[tuple[Answer, Source]]:
    """Yield the answer for each image that can be read, with what it was read from."""
    classes = model.classes.tolist()
    for chunk in model.read(X, skipped):
        decisions, scores = model.scan(chunk) if windows else (model.decide(chunk), [])
        shares = probabilities(decisions)
        flags = unlike(model, chunk).tolist()
        for index, label in enumerate(model.labels(shares).tolist()):
            own, source, window = shares[index], chunk.sources[index], None
            if windows:
                sought = sought_class(model, own)
                window = winning_window(score_maps(model, scores[index], shape_of(source), sought))
            yield Answer(classes[label], float(own[label]), window, own, flags[index]), source


def unlike(model: Model, chunk: Chunk) -> np.ndarray:
    """For each image of a chunk, whether its looks or its size set it apart from training."""
    flags = np.zeros(len(chunk.pixels), bool)
    if model.outlier_check:
        flags |= model.outlier_check.unlike(traits(chunk.pixels))
    if scaled := next(
        (each.scaled for each in model.members if each.scaled and each.locates), None
    ):
        sides = np.array([min(shape_of(source)) for source in chunk.sources])
        least, greatest = scaled.shorter_sides
        flags |= (sides < least / SIZE_TOLERANCE) | (sides > greatest * SIZE_TOLERANCE)
    return flags


def chosen_threshold(
    model: Model, probability: float | None, catch: float | None, normal: Any
) -> Threshold:
    """The threshold that the arguments of `with_threshold` ask for."""
    index = model.normal if normal is None else index_of_normal(model.classes, normal)
    if index is None:
        raise ValueError(
            "No class is clearly the normal one; name it with normal (--normal), as one of "
            f"{some(model.classes.tolist())}."
        )
    if catch is None:
        return Threshold(index, 0.5 if probability is None else float(probability))
    if probability is not None:
        raise ValueError("Give a threshold or a share to catch, not both.")
    if not model.held_out or not model.held_out.can_trade(index):
        raise ValueError(
            "The model has no held-out images of both kinds to choose a threshold on; give the "
            "threshold itself."
        )
    return Threshold(index, model.held_out.threshold_to_catch(index, catch))

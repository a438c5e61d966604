"""What a model says about an image beside its probabilities, and where it draws the line."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from ...checks import Shape
from ..data.labelled import some
from ..inputs.forms import Source, shape_of
from ..inputs.preprocessing import Chunk
from ..views.view import reduced
from .link import against, probabilities
from .locating import (
    Scores,
    Window,
    locators,
    score_maps,
    scores_without,
    sought_class,
    winning_window,
)
from .model import Fitted, Model, model_of
from .outliers import traits
from .threshold import index_of_normal

# Windows have one size in pixels, so an image this much smaller or larger than all in training
# may show things at a magnification that they have never seen.
SIZE_TOLERANCE = 1.5


class UnlikeWarning(UserWarning):
    """`predict` has labelled an image that is unlike any in training."""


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


class Found(NamedTuple):
    """An image's answer, what the image was read from, and perhaps an answer for each place."""

    answer: Answer
    source: Source
    places: list[Answer]


def locate(classifier: Fitted, X: Any) -> list[Answer]:
    """Classify images, and find the winning window of each, in its own pixels.

    Args:
        classifier: The fitted classifier.
        X: Images, in any form that `predict` takes.
    """
    return [each.answer for each in answers(model_of(classifier), X, windows=True)]


def locate_all(classifier: Fitted, X: Any) -> list[list[Answer]]:
    """For each image, an answer for every place that is over the threshold; none if it passes.

    The first is that of `locate`. Each further one is the answer that the image would get if the
    places before it were clean. An image that is `unlike` never passes: it has at least the answer
    of `locate`, even if that has the normal label.

    Args:
        classifier: The fitted classifier, which has to have a normal class.
        X: Images, in any form that `predict` takes.
    """
    return [each.places for each in answers(model_of(classifier), X, windows=True, places=True)]


def answers(
    model: Model,
    X: Any,
    *,
    windows: bool,
    places: bool = False,
    skipped: dict[int, str] | None = None,
) -> Iterator[Found]:
    """Yield what is found in each image that can be read."""
    normal = model.classes[normal_index(model, None)] if places else None
    for chunk in model.read(X, skipped):
        decisions, scores = model.scan(chunk) if windows else (model.decide(chunk), [])
        shares, flags = probabilities(decisions), unlike(model, chunk).tolist()
        for index, label in enumerate(model.labels(shares).tolist()):
            answer, source = (
                _answer(model, shares[index], label, flags[index]),
                chunk.sources[index],
            )
            found = []
            if windows:
                shape = shape_of(source)  # it opens the file, so a plain prediction does without
                answer = _located(model, answer, scores[index], shape)
            if places:
                each = _places(model, answer, scores[index], shape)
                found = list(takewhile(lambda own: own.label != normal, each))
                found = found or [answer] * answer.unlike
            yield Found(answer, source, found)


def _answer(model: Model, shares: np.ndarray, label: int, is_unlike: bool) -> Answer:
    return Answer(model.classes.item(label), float(shares[label]), None, shares, is_unlike)


def _located(model: Model, answer: Answer, scores: Scores, shape: Shape) -> Answer:
    maps = score_maps(model, scores, shape, sought_class(model, answer.probabilities))
    return answer._replace(window=winning_window(maps))


def _places(model: Model, answer: Answer, scores: Scores, shape: Shape) -> Iterator[Answer]:
    """The answer, and then those for the image with one more place cleared each time."""
    seen, shown = set(), locators(model)
    if not (shown[0].locates and shown[0].background == model.normal):
        yield answer
        return
    while answer.window and answer.window not in seen:
        yield answer
        seen.add(answer.window)
        scores = scores_without(model, scores, shape, answer.window)
        outputs = {each: reduced(each.networks, [own]) for each, own in scores.items()}
        # A member that cannot locate would speak for every window, so it may only speak against.
        counted = {
            each: own
            for each, own in outputs.items()
            if each in shown or against(each.link.decisions(own), shown[0].background or 0) < 0
        }
        shares = probabilities(model.combined(counted))
        answer = _answer(model, shares[0], int(model.labels(shares)[0]), answer.unlike)
        answer = _located(model, answer, scores, shape)


def unlike(model: Model, chunk: Chunk) -> np.ndarray:
    """For each image of a chunk, whether its looks, focus or size set it apart from training."""
    flags = np.zeros(len(chunk.pixels), bool)
    if model.outlier_check:
        flags |= model.outlier_check.unlike(traits(chunk.pixels))
    if focus := model.focus_check:
        flags |= focus.sharpness(model.preprocessing, chunk) < focus.least
    if usual := usual_sides(model):
        sides = np.array([min(image.shape) for image in chunk.originals])
        flags |= (sides < usual[0]) | (sides > usual[1])
    return flags


def usual_sides(model: Model) -> tuple[float, float] | None:
    """The range of an image's shorter side beyond which it is unlike, if its size matters."""
    scaled = next((each.scaled for each in model.members if each.scaled and each.locates), None)
    if not scaled:
        return None
    return scaled.shorter_sides[0] / SIZE_TOLERANCE, scaled.shorter_sides[1] * SIZE_TOLERANCE


def normal_index(model: Model, normal: Any) -> int:
    """The index of the class that is named, or else that of the model's normal class."""
    index = model.normal if normal is None else index_of_normal(model.classes, normal)
    if index is None:
        raise ValueError(
            "No class is clearly the normal one; name it with normal (--normal) when you fit or "
            f"set a threshold, as one of {some(model.classes.tolist())}."
        )
    return index

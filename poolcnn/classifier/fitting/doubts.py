"""Warnings about a fit that has ended, but has learned nothing of use."""

import warnings
from itertools import chain

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..model.link import predicted
from ..model.model import Model
from ..model.threshold import GUESSING
from .examples import Examples


def warn_of_doubts(model: Model, examples: Examples, knows_normal: bool) -> None:
    """Warn if held-out images were merely guessed, or if all images get one label."""
    doubts = []
    if model.merely_guesses:
        advice = "; it may need more specimens, or its labels may not show in the images"
        if not knows_normal and any(each.background is not None for each in model.members):
            advice += ". If one class raises no alarm, name it with normal (--normal)"
        doubts.append(f"{GUESSING}{advice}.")
    if not model.knows_no_defect and (label := _only_answer(model, examples)) is not None:
        doubts.append(
            f"The classifier says {model.classes.tolist()[label]!r} for every training image, so "
            "it cannot find any other class; try more steps, a larger image_size, or weights that "
            "let the classes count alike."
        )
    for doubt in doubts:
        warnings.warn(doubt, ConvergenceWarning, stacklevel=3)


def _only_answer(model: Model, examples: Examples) -> int | None:
    images, firsts = examples.images, np.unique(examples.labels, return_index=True)[1]
    answers: set[int] = set()
    # One image of each class first, which usually settles it.
    for chunk in chain(model.read(images[firsts]), model.read(images)):
        answers.update(predicted(model.decide(chunk)).tolist())
        if len(answers) > 1:
            return None
    return answers.pop()

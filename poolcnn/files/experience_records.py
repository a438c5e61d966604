"""What a model knows of its training, and its threshold. This is part of the file format."""

from operator import index

import numpy as np

from ..classifier.model.familiarity import TRAIT_COUNT, Familiarity
from ..classifier.model.model import Model
from ..classifier.model.threshold import HeldOut, Threshold
from .network_records import Record, Tensors


def describe_experience(model: Model, tensors: Tensors) -> Record:
    """Return the small values, and add the held-out predictions and the traits to `tensors`."""
    for prefix, part in (("held_out", model.held_out), ("familiarity", model.familiarity)):
        for name, values in vars(part).items() if part else ():
            tensors[f"{prefix}.{name}"] = np.ascontiguousarray(values)
    return {
        "class_counts": model.class_counts,
        "moves": model.moves,
        "background": model.background,
        "threshold": model.threshold and vars(model.threshold),
    }


def build_experience(record: Record, tensors: Tensors) -> Record:
    """The inverse of `describe_experience`, as fields of a `Model`."""
    classes = len(record["classes"])
    counts, background, threshold = map(record.get, ("class_counts", "background", "threshold"))
    if counts is not None and (
        len(counts) != classes or not all(0 < index(n) < 2**40 for n in counts)
    ):
        raise ValueError(f"it does not count the images of {classes} classes")
    named = background, threshold["normal"] if threshold else None
    if any(each is not None and index(each) not in range(classes) for each in named):
        raise ValueError("it names a class that it does not have")
    return {
        "class_counts": None if counts is None else np.array(counts, int),
        "moves": tuple(map(str, record.get("moves", ()))),
        "background": background,
        "threshold": Threshold(**threshold) if threshold else None,
        "held_out": _build_held_out(_under("held_out.", tensors), classes),
        "familiarity": _build_familiarity(_under("familiarity.", tensors)),
    }


def _under(prefix: str, tensors: Tensors) -> Tensors:
    return {name[len(prefix) :]: each for name, each in tensors.items() if name.startswith(prefix)}


def _build_held_out(tensors: Tensors, classes: int) -> HeldOut | None:
    if not tensors:
        return None
    held = HeldOut(**tensors)
    count, numbers, shares = (
        held.labels.size,
        (held.rows, held.labels, held.specimens),
        held.probabilities,
    )
    if not (
        count
        and all(each.shape == (count,) and each.dtype.kind == "i" for each in numbers)
        and np.isin(held.labels, range(classes)).all()
        and shares.shape == (count, classes)
        and ((shares >= 0) & (shares <= 1)).all()
    ):
        raise ValueError("its held-out predictions are damaged")
    return held


def _build_familiarity(tensors: Tensors) -> Familiarity | None:
    if not tensors:
        return None
    known = Familiarity(**tensors)
    shapes = known.centre.shape, known.whitening.shape
    is_finite = all(np.isfinite(each).all() for each in tensors.values())
    if shapes != ((TRAIT_COUNT,), (TRAIT_COUNT, TRAIT_COUNT)) or not is_finite:
        raise ValueError("its description of familiar images is damaged")
    return known

"""What a model knows of its training, and its threshold. This is part of the file format."""

from dataclasses import asdict

import numpy as np

from ..classifier.data.fingerprints import SYMMETRIES, Fingerprints
from ..classifier.model.focus import GRID, FocusCheck
from ..classifier.model.model import Model
from ..classifier.model.outliers import TRAIT_COUNT, OutlierCheck
from ..classifier.model.threshold import HeldOut, Threshold
from ..classifier.views.scaled import Scaled
from .network_records import Record, Tensors, under


def describe_summary(model: Model, tensors: Tensors) -> Record:
    """Return the small values, and add the arrays about the training images to `tensors`."""
    parts = {
        "": model.fingerprints,
        "held_out.": model.held_out,
        "outlier_check.": model.outlier_check,
    }
    for prefix, part in parts.items():
        for name, values in () if part is None else vars(part).items():
            tensors[prefix + name] = np.ascontiguousarray(values)
    if model.group_digests is not None:
        tensors["group_digests"] = model.group_digests
    return {
        "class_frequencies": model.class_frequencies,
        "class_counts": model.class_counts,
        "normal": model.normal,
        "focus_check": model.focus_check and asdict(model.focus_check),
        "threshold": model.threshold and vars(model.threshold),
        "candidates": model.candidates,
    }


def build_summary(record: Record, tensors: Tensors) -> Record:
    """The inverse of `describe_summary`, as fields of a `Model`."""
    classes, normal, threshold = len(record["classes"]), record["normal"], record["threshold"]
    if (normal or 0) >= classes or (threshold and threshold["normal"] != normal):
        raise ValueError("it names a class that it does not have, or two normal ones")
    by_class = {name: record[name] for name in ("class_frequencies", "class_counts")}
    if any(values is not None and len(values) != classes for values in by_class.values()):
        raise ValueError(f"its class frequencies or counts are not those of {classes} classes")
    return {name: values and np.array(values) for name, values in by_class.items()} | {
        "normal": normal,
        "threshold": threshold and Threshold(**threshold),
        "focus_check": _build_focus_check(record.get("focus_check")),
        "candidates": record["candidates"],
        "fingerprints": _build_fingerprints(tensors["digests"], tensors["patterns"]),
        "group_digests": _build_group_digests(tensors.get("group_digests")),
        "held_out": _build_held_out(under("held_out.", tensors), classes),
        "outlier_check": _build_outlier_check(under("outlier_check.", tensors)),
    }


def _build_fingerprints(digests: np.ndarray, patterns: np.ndarray) -> Fingerprints:
    are_words = digests.dtype == patterns.dtype == np.uint64
    if not are_words or digests.ndim != 1 or patterns.shape != (len(digests), SYMMETRIES):
        raise ValueError("its fingerprints are damaged")
    return Fingerprints(digests, patterns)


def _build_group_digests(digests: np.ndarray | None) -> np.ndarray | None:
    if digests is not None and (digests.dtype != np.uint64 or digests.ndim != 1):
        raise ValueError("its digests of groups are damaged")
    return digests


def _build_focus_check(record: Record | None) -> FocusCheck | None:
    if not record:
        return None
    if (view := Scaled.from_record(record["view"])).grid != GRID:
        raise ValueError("its check of the focus is damaged")
    return FocusCheck(view, record["least"])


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


def _build_outlier_check(tensors: Tensors) -> OutlierCheck | None:
    if not tensors:
        return None
    known = OutlierCheck(**tensors)
    shapes = known.centre.shape, known.whitening.shape
    is_finite = all(np.isfinite(each).all() for each in tensors.values())
    if shapes != ((TRAIT_COUNT,), (TRAIT_COUNT, TRAIT_COUNT)) or not is_finite:
        raise ValueError("its description of the usual images is damaged")
    return known

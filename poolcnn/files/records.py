"""A fitted model as a plain record and named tensors, and back. This is part of the file format."""

import dataclasses
import math

import numpy as np

from ..checks import check_limit
from ..classifier.inputs.preprocessing import Preprocessing
from ..classifier.inputs.values import ValueScale
from ..classifier.limits import MAX_IMAGE_PIXELS
from ..classifier.model.model import Model
from .member_records import build_members, describe_members
from .network_records import Record, Tensors
from .summary_records import build_summary, describe_summary

MAX_CLASS_CHARACTERS = 2**24  # NumPy gives every name the room of the longest


def describe_model(model: Model, tensors: Tensors) -> Record:
    """Return the fitted state, and add its arrays to `tensors`."""
    classes = model.classes
    return {
        "classes": (classes.astype(str) if classes.dtype.kind in "SM" else classes).tolist(),
        "class_type": classes.dtype.kind if classes.dtype.kind in "SUO" else classes.dtype.name,
        "preprocessing": dataclasses.asdict(model.preprocessing),
        **describe_members(model, tensors),
        **describe_summary(model, tensors),
    }


def build_model(record: Record, tensors: Tensors) -> Model:
    """The inverse of `describe_model`, for a record that has passed the schema."""
    model = Model(
        classes=_build_classes(record["classes"], np.dtype(record["class_type"])),
        preprocessing=_build_preprocessing(record["preprocessing"]),
        members=build_members(record, tensors),
        **build_summary(record, tensors),
    )
    model.check()
    return model


def _build_classes(names: list, dtype: np.dtype) -> np.ndarray:
    longest = max([dtype.itemsize, *(len(str(name)) for name in names)])
    check_limit("characters in its table of classes", len(names) * longest, MAX_CLASS_CHARACTERS)
    classes = np.array(names, dtype)
    if dtype.kind not in "biufSUOMm" or len(set(classes.tolist())) != len(names):
        raise ValueError("its classes are not distinct labels")
    return classes


def _build_preprocessing(record: Record) -> Preprocessing:
    check_limit("pixels in the working size", math.prod(record["image_shape"]), MAX_IMAGE_PIXELS)
    return dataclasses.replace(Preprocessing(**record), values=ValueScale(**record["values"]))

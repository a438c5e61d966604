"""A fitted model as a plain record and named tensors, and back. This is part of the file format."""

import dataclasses
import math

import numpy as np

from ..checks import check_limit, whole
from ..classifier.data.fingerprints import SYMMETRIES, Fingerprints
from ..classifier.inputs.preprocessing import Preprocessing
from ..classifier.model.limits import (
    MAX_IMAGE_PIXELS,
    MAX_NETWORKS,
    check_prediction,
    check_scanning,
)
from ..classifier.model.link import Link
from ..classifier.model.model import Model
from .experience_records import build_experience, describe_experience
from .network_records import Record, Tensors, build_network, describe_network
from .reading_records import build_reading, check_reading, describe_reading

MAX_CLASS_CHARACTERS = 2**24  # NumPy gives every name the room of the longest


def describe_model(model: Model, tensors: Tensors) -> Record:
    """Return the fitted state, and add the weights and the fingerprints to `tensors`."""
    classes, frequencies = model.classes, model.class_frequencies
    tensors["digests"] = np.ascontiguousarray(model.fingerprints.digests)
    tensors["patterns"] = np.ascontiguousarray(model.fingerprints.patterns)
    return {
        "classes": (classes.astype(str) if classes.dtype.kind in "SM" else classes).tolist(),
        "class_type": classes.dtype.kind if classes.dtype.kind in "SUO" else classes.dtype.name,
        "class_frequencies": None if frequencies is None else frequencies.tolist(),
        "preprocessing": dataclasses.asdict(model.preprocessing),
        "link": dataclasses.asdict(model.link),
        "candidates": model.candidates,
        **describe_reading(model, tensors),
        **describe_experience(model, tensors),
        "networks": [
            describe_network(net, tensors, str(index)) for index, net in enumerate(model.networks)
        ],
    }


def build_model(record: Record, tensors: Tensors) -> Model:
    """The inverse of `describe_model`."""
    link, frequencies = record["link"], record["class_frequencies"]
    check_limit("networks", len(record["networks"]), MAX_NETWORKS)
    model = Model(
        networks=tuple(
            build_network(net, tensors, str(index)) for index, net in enumerate(record["networks"])
        ),
        classes=_build_classes(record["classes"], np.dtype(record["class_type"])),
        preprocessing=_build_preprocessing(record["preprocessing"]),
        link=Link(float(link["scale"]), tuple(map(float, link["offsets"]))),
        candidates=[with_tuples(row) for row in record["candidates"]],
        class_frequencies=None if frequencies is None else np.array(frequencies, float),
        fingerprints=_build_fingerprints(tensors["digests"], tensors["patterns"]),
        **build_reading(record, tensors),
        **build_experience(record, tensors),
    )
    _check_parts_agree(model)
    if model.scaling:
        check_scanning(model.networks, model.scaling, model.backbone)
    else:
        check_prediction(model.networks, model.preprocessing.image_shape)
    return model


def with_tuples(record: Record) -> Record:
    """Turn back into tuples the values that JSON has made lists."""
    return {name: tuple(v) if isinstance(v, list) else v for name, v in record.items()}


def _build_classes(names: list, dtype: np.dtype) -> np.ndarray:
    longest = max([dtype.itemsize, *(len(str(name)) for name in names)])
    check_limit("characters in its table of classes", len(names) * longest, MAX_CLASS_CHARACTERS)
    return np.array(names, dtype)


def _build_preprocessing(record: Record) -> Preprocessing:
    preprocessing = Preprocessing.from_record(record)
    pixels = math.prod(preprocessing.image_shape)
    check_limit("pixels in the working size", pixels, MAX_IMAGE_PIXELS)
    whole("channels", preprocessing.channels)
    if not (0 < preprocessing.values.white < math.inf and 0 < preprocessing.peak < math.inf):
        raise ValueError("its scale of pixel values is not a positive number")
    return preprocessing


def _build_fingerprints(digests: np.ndarray, patterns: np.ndarray) -> Fingerprints:
    are_words = digests.dtype == patterns.dtype == np.uint64
    if not are_words or digests.ndim != 1 or patterns.shape != (len(digests), SYMMETRIES):
        raise ValueError("its fingerprints are damaged")
    return Fingerprints(digests, patterns)


def _check_parts_agree(model: Model) -> None:
    count, link, frequencies = len(model.classes), model.link, model.class_frequencies
    outputs = {math.prod(net.output_weights.shape[1:]) for net in model.networks}
    if outputs != {len(link.offsets)} or outputs != {1 if count == 2 else count}:
        raise ValueError(f"its networks and link do not have the outputs for {count} classes")
    if len({net.reduction for net in model.networks}) > 1:
        raise ValueError("some of its networks take the maximum, and others the mean")
    if not np.isfinite([link.scale, *link.offsets]).all():
        raise ValueError("its link is NaN or infinite")
    if frequencies is not None and not (
        frequencies.shape == (count,) and ((frequencies > 0) & (frequencies <= 1)).all()
    ):
        raise ValueError(f"its class frequencies are not {count} positive shares")
    preprocessing = model.preprocessing
    channels = model.backbone.channels if model.backbone else preprocessing.channels
    for net in model.networks:
        net.check_images((1, *preprocessing.image_shape, channels))
    check_reading(model)

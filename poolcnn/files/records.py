"""Models as plain records and named tensors, and back. Changes here change the file format."""

import dataclasses
import math
from collections.abc import Collection

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..checks import pair, whole
from ..classifier.estimator import PoolCNNClassifier
from ..classifier.link import Link
from ..classifier.selection import Selection
from ..inputs.preprocessing import Preprocessing
from ..inputs.values import ValueScale
from ..training.recipe import Recipe
from .network_records import Record, Tensors, build_network, check_limit, describe_network

# A small file can describe a computation that no machine finishes.
MAX_IMAGE_PIXELS = 2**22

_SETTINGS = {"recipe": Recipe, "selection": Selection}


def describe_classifier(classifier: PoolCNNClassifier, tensors: Tensors) -> Record:
    """Return the parameters and the fitted state, and add the weights to `tensors`."""
    check_is_fitted(classifier)
    params = classifier.get_params(deep=False)
    params |= {name: dataclasses.asdict(params[name]) for name in _SETTINGS if params[name]}
    if not isinstance(params["random_state"], int | np.integer):
        params["random_state"] = None  # a generator has moved on, and would not repeat the fit
    classes = classifier.classes_
    return {
        "params": params,
        "classes": (classes.astype(str) if classes.dtype.kind in "SM" else classes).tolist(),
        "class_type": classes.dtype.kind if classes.dtype.kind in "SUO" else classes.dtype.name,
        "preprocessing": dataclasses.asdict(classifier.preprocessing_),
        "link": dataclasses.asdict(classifier.link_),
        "candidates": classifier.candidates_,
        "networks": [
            describe_network(net, tensors, str(index))
            for index, net in enumerate(classifier.networks_)
        ],
    }


def build_classifier(record: Record, tensors: Tensors) -> PoolCNNClassifier:
    """The inverse of `describe_classifier`."""
    # Parameters only steer another fit, so one that this release lacks is no reason to refuse.
    params = _with_tuples(record["params"], PoolCNNClassifier().get_params())
    for name, settings in _SETTINGS.items():
        if params.get(name):
            fields = [field.name for field in dataclasses.fields(settings)]
            params[name] = settings(**_with_tuples(params[name], fields))
    classifier = PoolCNNClassifier(**params)
    classifier.classes_ = np.array(record["classes"], record["class_type"])
    classifier.preprocessing_ = _build_preprocessing(record["preprocessing"])
    link = record["link"]
    classifier.link_ = Link(float(link["scale"]), tuple(map(float, link["offsets"])))
    classifier.candidates_ = [_with_tuples(row, row) for row in record["candidates"]]
    classifier.networks_ = tuple(
        build_network(net, tensors, str(index)) for index, net in enumerate(record["networks"])
    )
    _check_parts_agree(classifier)
    return classifier


def _build_preprocessing(record: Record) -> Preprocessing:
    shape, values = pair("image_shape", record["image_shape"]), ValueScale(**record["values"])
    check_limit("pixels in the working size", math.prod(shape), MAX_IMAGE_PIXELS)
    whole("channels", record["channels"])
    if not (0 < values.white < math.inf and 0 < record["peak"] < math.inf):
        raise ValueError("its scale of pixel values is not a positive number")
    return dataclasses.replace(Preprocessing(**record), image_shape=shape, values=values)


def _check_parts_agree(classifier: PoolCNNClassifier) -> None:
    count, link = len(classifier.classes_), classifier.link_
    outputs = {math.prod(net.output_weights.shape[1:]) for net in classifier.networks_}
    if outputs != {len(link.offsets)} or outputs != {1 if count == 2 else count}:
        raise ValueError(f"its networks and link do not have the outputs for {count} classes")
    if not np.isfinite([link.scale, *link.offsets]).all():
        raise ValueError("its link is NaN or infinite")
    preprocessing = classifier.preprocessing_
    for net in classifier.networks_:
        net.check_images((1, *preprocessing.image_shape, preprocessing.channels))


def _with_tuples(record: Record, names: Collection[str]) -> Record:
    known = {name: value for name, value in record.items() if name in names}
    return {name: tuple(v) if isinstance(v, list) else v for name, v in known.items()}

"""The estimator's parameters as a plain record, and back. This is part of the file format."""

import dataclasses
from collections.abc import Collection, Mapping

import numpy as np

from ..classifier.estimator import PoolCNNClassifier
from ..classifier.fitting.selection import Selection
from ..classifier.model.model import Model
from ..training.recipe import Recipe
from .network_records import Record

_SETTINGS = {"recipe": Recipe, "selection": Selection}


def describe_params(classifier: PoolCNNClassifier) -> Record:
    """Return the arguments of the constructor."""
    params = classifier.get_params(deep=False)
    params |= {name: dataclasses.asdict(params[name]) for name in _SETTINGS if params[name]}
    if not isinstance(params["random_state"], int | np.integer):
        params["random_state"] = None  # a generator has moved on, and would not repeat the fit
    if params["pretrained"] not in (True, False) and classifier.backbone_:
        params["pretrained"] = classifier.backbone_.name  # a folder's path is private
    if isinstance(weights := params["class_weight"], Mapping):
        # By the order of the classes, since JSON's keys can only be text.
        params["class_weight"] = [weights.get(name, 1) for name in classifier.classes_.tolist()]
    return params


def build_classifier(record: Record, model: Model) -> PoolCNNClassifier:
    """The estimator that has these parameters and holds `model`."""
    params = _known(record, PoolCNNClassifier().get_params())
    for name, settings in _SETTINGS.items():
        if params.get(name) is not None:
            fields = [field.name for field in dataclasses.fields(settings)]
            params[name] = settings(**_known(params[name], fields))
    if isinstance(weights := params.get("class_weight"), tuple):
        params["class_weight"] = dict(zip(model.classes.tolist(), weights, strict=True))
    classifier = PoolCNNClassifier(**params)
    classifier.model_ = model
    return classifier


def _known(record: Record, names: Collection[str]) -> Record:
    # Parameters only steer another fit, so one that this release lacks is no reason to refuse.
    known = {name: value for name, value in record.items() if name in names}
    return {name: tuple(v) if isinstance(v, list) else v for name, v in known.items()}

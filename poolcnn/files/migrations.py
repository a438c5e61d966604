"""Brings the records and tensors of earlier format versions to the present one, in place."""

import sys

import numpy as np

from ..classifier.data.fingerprints import Fingerprints
from .network_records import Record, Tensors


def _from_version_1(classifier: Record, tensors: Tensors) -> None:
    """Version 1 let every image count alike, and kept no frequencies and no fingerprints."""
    classifier["params"]["class_weight"] = None
    classifier["class_frequencies"] = None
    tensors |= vars(Fingerprints())
    values = classifier["preprocessing"]["values"]
    if values.pop("has_dark", False):  # it did not record how many, or how dark
        white = values["white"]
        values |= {"dark_count": sys.maxsize, "dark_low": -white, "dark_high": white}


def _from_version_2(classifier: Record, tensors: Tensors) -> None:
    """A model of version 2 is one member."""
    for name in ("scaling", "backbone", "background", "threshold", "class_counts"):
        classifier.setdefault(name, None)
    if not classifier["scaling"] and classifier["background"] is not None:
        raise ValueError("its networks scan many windows, but it has no scaling")
    kind = "patches" if classifier["backbone"] else "scaled" if classifier["scaling"] else "frame"
    view = {"kind": kind, "standardize": classifier["preprocessing"]["standardize"]}
    if kind != "frame":
        view["scaled"] = classifier["scaling"] | {"blur": 0}
    member = {name: classifier[name] for name in ("networks", "link", "background")}
    augmentations = classifier.get("moves", ())
    classifier["members"] = [member | {"view": view, "augmentations": augmentations}]

    counts, threshold = classifier["class_counts"], classifier["threshold"]
    has_majority = counts and max(counts) >= 0.6 * sum(counts)
    usual = int(np.argmax(counts)) if has_majority else classifier["background"]
    classifier["normal"] = threshold["normal"] if threshold else usual
    for name in [name for name in tensors if name.startswith("familiarity.")]:
        tensors[name.replace("familiarity", "outlier_check")] = tensors.pop(name)


def _from_version_3(classifier: Record, tensors: Tensors) -> None:
    """Version 3 kept no digests of groups, which version 4 may lack too."""


# Each takes a classifier from its version to the next. Bare networks have not changed.
MIGRATIONS = {1: _from_version_1, 2: _from_version_2, 3: _from_version_3}

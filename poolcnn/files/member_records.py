"""A model's members as plain records and tensors, and back. This is part of the file format."""

import dataclasses
import math
from itertools import count

import numpy as np

from ..checks import check_limit
from ..classifier.backbones.backbone import MAX_PATCHES, Backbone
from ..classifier.backbones.dinov2 import Config
from ..classifier.limits import MAX_MAP_VALUES, MAX_NETWORKS
from ..classifier.model.link import Link
from ..classifier.model.member import Member
from ..classifier.model.model import Model
from ..classifier.views.frame import Frame
from ..classifier.views.patches import Patches
from ..classifier.views.prototypes import Prototypes
from ..classifier.views.scaled import Scaled
from ..classifier.views.view import View
from .network_records import Record, Tensors, build_network, describe_network, under

_BACKBONE, _PROTOTYPES = "backbone.", "prototypes."


def describe_members(model: Model, tensors: Tensors) -> Record:
    """Return the members and the backbone's sizes, and add all their weights to `tensors`."""
    numbers, backbone = map(str, count()), model.backbone
    if backbone:
        tensors |= {_BACKBONE + name: weights for name, weights in backbone.weights.items()}
    for view in model.by_view():
        if isinstance(view, Patches) and view.prototypes:
            arrays = vars(view.prototypes).items()
            tensors |= {_PROTOTYPES + name: np.ascontiguousarray(each) for name, each in arrays}
    members = [
        {
            "view": member.view.record(),
            "networks": [describe_network(net, tensors, next(numbers)) for net in member.networks],
            "link": dataclasses.asdict(member.link),
            "background": member.background,
            "augmentations": member.augmentations,
            "alarm": member.alarm and dataclasses.asdict(member.alarm),
        }
        for member in model.members
    ]
    sizes = backbone and {"name": backbone.name, "config": vars(backbone.config)}
    return {"members": members, "backbone": sizes}


def build_members(record: Record, tensors: Tensors) -> tuple[Member, ...]:
    """The inverse of `describe_members`."""
    check_limit("networks", sum(len(each["networks"]) for each in record["members"]), MAX_NETWORKS)
    numbers, backbone = map(str, count()), None
    if sizes := record["backbone"]:
        backbone = Backbone.of(sizes["name"], Config(**sizes["config"]), under(_BACKBONE, tensors))
    prototypes = _build_prototypes(under(_PROTOTYPES, tensors), backbone)
    members = tuple(
        Member(
            _build_view(each["view"], backbone, prototypes),
            tuple(build_network(net, tensors, next(numbers)) for net in each["networks"]),
            Link(**each["link"]),
            each["background"],
            each["augmentations"],
            Link(**each["alarm"]) if each.get("alarm") else None,
        )
        for each in record["members"]
    )
    for member in members:
        _check_outputs(member, len(record["classes"]))
    return members


def _build_prototypes(tensors: Tensors, backbone: Backbone | None) -> Prototypes | None:
    if not (tensors and backbone):
        return None
    prototypes, channels = Prototypes(**tensors), backbone.local_channels
    count, are_floats = (
        len(prototypes.centres),
        all(each.dtype == "f4" for each in tensors.values()),
    )
    shapes = prototypes.whitening.shape, prototypes.centres.shape
    if shapes != ((channels, channels), (max(count, 1), channels)) or not are_floats:
        raise ValueError("its prototypes are damaged")
    check_limit("values in one feature map", count * MAX_PATCHES, MAX_MAP_VALUES)
    return prototypes


def _build_view(record: Record, backbone: Backbone | None, prototypes: Prototypes | None) -> View:
    if record["kind"] == "frame":
        return Frame(record["standardize"])
    scaled = Scaled.from_record(record["scaled"])
    if record["kind"] == "scaled":
        return scaled
    if not backbone:
        raise ValueError("it reads the patches of a backbone that it does not have")
    return Patches(scaled, backbone, prototypes if record.get("has_prototypes") else None)


def _check_outputs(member: Member, classes: int) -> None:
    outputs = {math.prod(net.output_weights.shape[1:]) for net in member.networks}
    offsets = {len(member.link.offsets), len(member.shown_link.offsets)}
    if outputs != offsets or outputs != {1 if classes == 2 else classes}:
        raise ValueError(f"its networks and link do not have the outputs for {classes} classes")
    if len({net.reduction for net in member.networks}) > 1:
        raise ValueError("some networks of one member take the maximum, and others the mean")
    if (member.background or 0) >= classes:
        raise ValueError("it names a class that it does not have")

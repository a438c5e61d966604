"""A model's members as plain records and tensors, and back. This is part of the file format."""

import dataclasses
import math
from itertools import count

from ..checks import check_limit
from ..classifier.backbones.backbone import Backbone
from ..classifier.backbones.dinov2 import Config
from ..classifier.limits import MAX_NETWORKS
from ..classifier.model.link import Link
from ..classifier.model.member import Member
from ..classifier.model.model import Model
from ..classifier.views.frame import Frame
from ..classifier.views.patches import Patches
from ..classifier.views.scaled import Scaled
from ..classifier.views.view import View
from .network_records import Record, Tensors, build_network, describe_network

_BACKBONE = "backbone."


def describe_members(model: Model, tensors: Tensors) -> Record:
    """Return the members and the backbone's sizes, and add all their weights to `tensors`."""
    numbers, backbone = map(str, count()), model.backbone
    if backbone:
        tensors |= {_BACKBONE + name: weights for name, weights in backbone.weights.items()}
    members = [
        {
            "view": member.view.record(),
            "networks": [describe_network(net, tensors, next(numbers)) for net in member.networks],
            "link": dataclasses.asdict(member.link),
            "background": member.background,
            "augmentations": member.augmentations,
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
        weights = {name.removeprefix(_BACKBONE): values for name, values in tensors.items()}
        backbone = Backbone.of(sizes["name"], Config(**sizes["config"]), weights)
    members = tuple(
        Member(
            _build_view(each["view"], backbone),
            tuple(build_network(net, tensors, next(numbers)) for net in each["networks"]),
            Link(**each["link"]),
            each["background"],
            each["augmentations"],
        )
        for each in record["members"]
    )
    for member in members:
        _check_outputs(member, len(record["classes"]))
    return members


def _build_view(record: Record, backbone: Backbone | None) -> View:
    if record["kind"] == "frame":
        return Frame(record["standardize"])
    scaled = Scaled.from_record(record["scaled"])
    if record["kind"] == "scaled":
        return scaled
    if not backbone:
        raise ValueError("it reads the patches of a backbone that it does not have")
    return Patches(scaled, backbone)


def _check_outputs(member: Member, classes: int) -> None:
    outputs = {math.prod(net.output_weights.shape[1:]) for net in member.networks}
    if outputs != {len(member.link.offsets)} or outputs != {1 if classes == 2 else classes}:
        raise ValueError(f"its networks and link do not have the outputs for {classes} classes")
    if len({net.reduction for net in member.networks}) > 1:
        raise ValueError("some networks of one member take the maximum, and others the mean")
    if (member.background or 0) >= classes:
        raise ValueError("it names a class that it does not have")

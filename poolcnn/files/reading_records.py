"""How a model reads large images: its scale and its backbone. This is part of the file format."""

import dataclasses

from ..checks import pair, whole
from ..classifier.backbones.backbone import Backbone
from ..classifier.backbones.dinov2 import Config
from ..classifier.model.model import Model
from ..classifier.views.scaling import Scaling
from ..classifier.views.scanning import PATCHES, Grid
from ..networks.forward import receptive_field
from .network_records import Record, Tensors

_BACKBONE = "backbone."


def describe_reading(model: Model, tensors: Tensors) -> Record:
    """Return the scaling and the backbone's sizes, and add its weights to `tensors`."""
    scaling, backbone = model.scaling, model.backbone
    if backbone:
        tensors |= {_BACKBONE + name: weights for name, weights in backbone.weights.items()}
    return {
        "scaling": scaling and dataclasses.asdict(scaling),
        "backbone": backbone and {"name": backbone.name, "config": vars(backbone.config)},
    }


def build_reading(record: Record, tensors: Tensors) -> Record:
    """The inverse of `describe_reading`, as fields of a `Model`."""
    scaling, backbone = record.get("scaling"), record.get("backbone")
    if backbone:
        weights = {name.removeprefix(_BACKBONE): values for name, values in tensors.items()}
        backbone = Backbone.of(str(backbone["name"]), Config(**backbone["config"]), weights)
    return {"scaling": _build_scaling(scaling) if scaling else None, "backbone": backbone or None}


def check_reading(model: Model) -> None:
    """Raise a ValueError unless scaling, backbone and networks have the same windows."""
    scaling, backbone = model.scaling, model.backbone
    if backbone:
        patches = Grid(backbone.config.patch_size, backbone.config.patch_size)
        if not scaling or scaling.grid != patches or model.preprocessing.channels not in (1, 3):
            raise ValueError("its images are not prepared as its backbone needs them")
    if scaling:
        stride = (PATCHES if backbone else scaling.grid).stride
        if any(receptive_field(net.layers)[1] != stride for net in model.networks):
            raise ValueError(f"its networks do not score windows that are {stride} apart")


def _build_scaling(record: Record) -> Scaling:
    scaling = Scaling(
        factor=float(record["factor"]),
        grid=Grid(*pair("grid", record["grid"])),
        least_area=whole("least_area", record["least_area"]),
        most_area=whole("most_area", record["most_area"]),
        standardize=bool(record["standardize"]),
        shorter_sides=pair("shorter_sides", record["shorter_sides"]),
    )
    grid = scaling.grid
    is_centred = grid.margin >= 0 and grid.side == grid.stride + 2 * grid.margin
    has_room = scaling.most_windows and scaling.least_area <= scaling.most_area
    if not (is_centred and has_room and 1e-9 < scaling.factor < 1e9):
        raise ValueError("its scaling is damaged")
    return scaling

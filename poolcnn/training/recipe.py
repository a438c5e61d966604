"""The settings of the training loop."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any

from ..checks import one_of, whole
from .losses import LOSSES, Loss


@dataclass(frozen=True)
class Recipe:
    """How to train. The optimiser is AdamW unless `train` is given another.

    Attributes:
        loss: "squared", "logistic", or a function of a batch's outputs and targets.
        steps: The number of optimiser steps.
        batch_size: Images in a step.
        learning_rate: The rate at the peak of the schedule.
        schedule: "one-cycle" (up for a fifth of the steps, then down to zero) or "constant".
        weight_decay: AdamW's decay.
        batch_norm: Normalise pre-activations over each batch. The normalisation is folded into
            the weights at the end, so the result is a plain network. This changes the function,
            so None applies it only to a random start (`Network.is_untrained`).
        scale_init: Before the first step, centre and scale every channel on the data, so that
            none starts dead. None likewise applies this only to a random start.
        shift: Move each image by up to this many pixels each way, repeating its border.
        mirror: Mirror half of the images from left to right.
        restarts: How many starts to race. The one with the lowest training loss is kept.
        flip: Turn half of the images upside down.
        exposure: Make each image brighter or darker by a factor of up to this.
    """

    loss: str | Loss = "squared"
    steps: int = 1000
    batch_size: int = 32
    learning_rate: float = 0.02
    schedule: str = "one-cycle"
    weight_decay: float = 0.0
    batch_norm: bool | None = None
    scale_init: bool | None = None
    shift: int = 0
    mirror: bool = False
    restarts: int = 1
    flip: bool = False
    exposure: float = 1.0

    def __post_init__(self) -> None:
        if not callable(self.loss):
            one_of("loss", self.loss, tuple(LOSSES))
        one_of("schedule", self.schedule, ("one-cycle", "constant"))
        for name in ("steps", "batch_size", "restarts"):
            whole(name, getattr(self, name))
        whole("shift", self.shift, least=0)
        if not 0 < self.learning_rate < inf:
            raise ValueError(f"learning_rate must be positive, got {self.learning_rate}; try 0.01")
        if not 0 <= self.weight_decay < inf:
            raise ValueError(f"weight_decay must not be negative, got {self.weight_decay}; try 0")
        if not 1 <= self.exposure < inf:
            raise ValueError(f"exposure must be at least 1, got {self.exposure}; try 1.5")

    @classmethod
    def plain(cls, steps: int) -> "Recipe":
        """Adam at its default settings, from the weights as they are given."""
        return cls(
            steps=steps, learning_rate=1e-3, schedule="constant", batch_norm=False, scale_init=False
        )

    @property
    def loss_function(self) -> Loss:
        """The loss, as a function."""
        return self.loss if callable(self.loss) else LOSSES[self.loss]


def resolved(recipe: Recipe | None, settings: dict[str, Any], optimizer: object) -> Recipe:
    """The recipe that a call's `recipe` and keyword settings make together."""
    if optimizer and (unused := settings.keys() & {"learning_rate", "schedule", "weight_decay"}):
        raise ValueError(f"{min(unused)} has no effect beside optimizer; set it in the optimizer")
    return replace(recipe or Recipe(), **settings)

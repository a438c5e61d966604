"""Where the networks' windows lie in an image, and which of them wins."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import Shape
from ...networks.forward import receptive_field
from ...networks.network import Network
from ..inputs.resizing import fitted_shape, margins
from ..views.scanning import Grid
from .model import Model


class Window(NamedTuple):
    """A rectangle in pixels of the original image; bottom and right are exclusive."""

    top: float
    left: float
    bottom: float
    right: float

    def in_whole_pixels(self) -> tuple[int, ...]:
        """The nearest whole numbers."""
        return tuple(map(round, self))


@dataclass(frozen=True, eq=False)
class ScoreMap:
    """One network's scores for the windows over which its global maximum runs.

    Attributes:
        scores: (rows, columns), in the units of `decision_function`.
        rows: The top and bottom of each row of windows, (rows, 2), in pixels of the image.
        columns: The left and right of each column of windows, (columns, 2).
    """

    scores: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    @property
    def winner(self) -> Window:
        """The window with the highest score. A maximum is computed from it alone."""
        row, column = np.unravel_index(self.scores.argmax(), self.scores.shape)
        (top, bottom), (left, right) = self.rows[row].tolist(), self.columns[column].tolist()
        return Window(top, left, bottom, right)


def sought_class(model: Model, probabilities: np.ndarray) -> int:
    """The index of the class whose evidence is shown for an image with these probabilities."""
    if len(model.classes) == 2:
        return sought_of_two(model)
    return int(
        np.where(np.arange(len(probabilities)) == model.background, -1, probabilities).argmax()
    )


def sought_of_two(model: Model) -> int:
    """A maximum looks for one class. A single window or a mean speaks as well for the rare one."""
    if any(net.reduction == "max" and net.bounds != (1, 1) for net in model.networks):
        return int(model.link.scale > 0)
    return 1 - (model.normal or 0)


def score_maps(
    model: Model, scores: list[np.ndarray], shape: Shape, sought: int
) -> tuple[ScoreMap, ...]:
    """The maps for one class, from the `window_scores` of an image that had this shape."""
    output, sign = (0, 1 if sought else -1) if len(model.classes) == 2 else (sought, 1)
    scale, offset = model.link.scale, model.link.offsets[output]
    return tuple(
        ScoreMap(sign * (scale * own[..., output] + offset), *_spans(model, net, own.shape, shape))
        for net, own in zip(model.networks, scores, strict=True)
    )


def winning_window(maps: tuple[ScoreMap, ...]) -> Window:
    """The window with the highest score of any network."""
    return max(maps, key=lambda each: each.scores.max()).winner


def window_grid(model: Model, net: Network) -> Grid:
    """The side and the stride of a network's windows, in pixels of the prepared image."""
    return model.scaling.grid if model.scaling else Grid(*receptive_field(net.layers))


def _spans(model: Model, net: Network, counts: tuple[int, ...], shape: Shape) -> list[np.ndarray]:
    """For the rows and for the columns, where each window starts and ends in the image."""
    side, stride = window_grid(model, net)
    if scaling := model.scaling:
        content, corner = scaling.working_shape(shape), (scaling.grid.margin,) * 2
    else:
        content = fitted_shape(shape, model.preprocessing.image_shape)
        corner = margins(content, model.preprocessing.image_shape)
    starts = (stride * np.arange(counts[axis])[:, None] - corner[axis] for axis in (0, 1))
    return [
        np.clip(np.add(start, [0, side]), 0, content[axis]) * (shape[axis] / content[axis])
        for axis, start in enumerate(starts)
    ]

"""Where the networks' windows lie in an image, and which of them wins."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import Shape
from ...networks.network import Network
from .member import Member
from .model import Model

Scores = dict[Member, list[np.ndarray]]  # those of one image, as `Model.scan` gives them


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
        scores: (rows, columns), as their member's part of `decision_function`.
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


def locators(model: Model) -> list[Member]:
    """The members whose windows are shown.

    Those are the ones that can locate, and look for the same classes as the first of them.
    """
    able = [member for member in model.members if member.locates]
    return [each for each in able if each.background == able[0].background] or [*model.members]


def sought_class(model: Model, probabilities: np.ndarray) -> int:
    """The index of the class whose evidence is shown for an image with these probabilities."""
    if len(model.classes) == 2:
        return sought_of_two(model)
    is_background = np.arange(len(probabilities)) == locators(model)[0].background
    return int(np.where(is_background, -1, probabilities).argmax())


def sought_of_two(model: Model) -> int:
    """A maximum looks for one class. One window or a mean is shown for the one that is abnormal."""
    first = locators(model)[0]
    return 1 - ((first.background if first.locates else model.normal) or 0)


def score_maps(model: Model, scores: Scores, shape: Shape, sought: int) -> tuple[ScoreMap, ...]:
    """The maps for one class, from what `Model.scan` gave for an image that had this shape."""
    output, sign = (0, 1 if sought else -1) if len(model.classes) == 2 else (sought, 1)
    return tuple(
        ScoreMap(
            sign * (link.scale * own[..., output] + link.offsets[output]),
            *_spans(model, member, net, own.shape, shape),
        )
        for member, link in ((each, each.shown_link) for each in locators(model))
        for net, own in zip(member.networks, scores[member], strict=True)
    )


def winning_window(maps: tuple[ScoreMap, ...]) -> Window:
    """The window with the highest score of any network."""
    return max(maps, key=lambda each: each.scores.max()).winner


def scores_without(model: Model, scores: Scores, shape: Shape, window: Window) -> Scores:
    """The locators' scores as if nothing had been seen in any window that overlaps this one."""

    def cleared(member: Member, net: Network, own: np.ndarray) -> np.ndarray:
        rows, columns = _spans(model, member, net, own.shape, shape)
        in_rows = (rows[:, 0] < window.bottom) & (rows[:, 1] > window.top)
        in_columns = (columns[:, 0] < window.right) & (columns[:, 1] > window.left)
        return np.where(np.outer(in_rows, in_columns)[..., None], own.min(axis=(0, 1)), own)

    return scores | {
        each: [cleared(each, *pair) for pair in zip(each.networks, scores[each], strict=True)]
        for each in locators(model)
    }


def _spans(
    model: Model, member: Member, net: Network, counts: tuple[int, ...], shape: Shape
) -> list[np.ndarray]:
    """For the rows and for the columns, where each window starts and ends in the image."""
    side, stride = member.view.windows(net)
    content, corner = member.view.placement(model.preprocessing, shape)
    starts = (stride * np.arange(counts[axis])[:, None] - corner[axis] for axis in (0, 1))
    return [
        np.clip(np.add(start, [0, side]), 0, content[axis]) * (shape[axis] / content[axis])
        for axis, start in enumerate(starts)
    ]

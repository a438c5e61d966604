"""Drawing an explanation."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke

from ...text import printable
from ..inputs.reading import LUMA
from ..inputs.resizing import fitted_shape, resize
from ..model.locating import ScoreMap, Window, winning_window
from .explanation import Explanation
from .overlays import displayable

_DRAWN_SIDE = 1024
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a class may be named $x_1$


def draw_explanation(explanation: Explanation) -> Figure:
    """Draw the image with its winning window, and whichever maps say more about it.

    The windows' scores are drawn if there are several, each around its window's centre and averaged
    over the networks. The sensitivity is drawn if the explanation has one.

    Returns:
        A Matplotlib figure; `figure.savefig(path)` writes it.
    """
    maps, (height, width) = explanation.maps, explanation.shape
    has_windows = any(score_map.scores.size > 1 for score_map in maps)
    figure, panels = _panels(
        1 + has_windows + (explanation.sensitivity is not None), height / width
    )
    image, extent = explanation.image, (0, width, height, 0)
    if max(image.shape[:2]) > _DRAWN_SIDE:
        image = resize(image[None], fitted_shape(image.shape[:2], (_DRAWN_SIDE,) * 2))[0]
    shown = displayable(image)
    panels[0].imshow(shown, extent=extent)
    for axes in panels[1:]:
        axes.imshow(shown @ LUMA, extent=extent, cmap="gray", vmin=0, vmax=1)

    label, sought = (_wrapped(name) for name in (explanation.label, explanation.scored_label))
    title = f"Predicted: {label} (probability {explanation.probability:.3f})"
    figure.suptitle(title + "\nUnlike the training images" * explanation.unlike, **_LITERAL)
    if has_windows:
        heat = np.mean([_spread(score_map, height, width) for score_map in maps], axis=0)
        scored = panels[1]
        colours = scored.imshow(heat, extent=extent, cmap="RdBu_r", norm=CenteredNorm(), alpha=0.6)
        figure.colorbar(colours, ax=scored, label="score (logit)")
        scored.set_title(f"Scores for {sought}", fontsize="medium", **_LITERAL)
        panels[0].set_title(f"Best window for {sought}", fontsize="medium", **_LITERAL)
        for axes in panels[:2]:
            axes.add_patch(_box(winning_window(maps)))
    if explanation.sensitivity is not None:
        panels[-1].imshow(explanation.sensitivity, extent=extent, cmap="inferno", vmin=0, alpha=0.7)
        panels[-1].set_title("Pixels that move the score", fontsize="medium")
    return figure


def _panels(count: int, aspect: float) -> tuple[Figure, list[Axes]]:
    """Panels side by side, or for a wide strip one above the other."""
    if aspect < 1 / 3:
        grid, size = (count, 1), (12.0, count * (max(11 * aspect, 0.8) + 0.5) + 0.5)
    else:
        panel_height = np.clip(3.6 * aspect, 1.5, 6)
        grid, size = (1, count), (count * max(panel_height / aspect, 2.5) + 1.5, panel_height + 1)
    figure = Figure(figsize=size, layout=ConstrainedLayoutEngine(w_pad=0.1, compress=True))
    panels = figure.subplots(*grid, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    return figure, panels.ravel().tolist()


def _box(window: Window) -> Rectangle:
    top, left, bottom, right = window
    box = Rectangle((left, top), right - left, bottom - top, fill=False, clip_on=False)
    outline = [withStroke(linewidth=4, foreground="black")]
    box.set(edgecolor="gold", linewidth=2, path_effects=outline, zorder=3)
    return box


def _wrapped(label: object) -> str:
    return textwrap.fill(printable(label), 30)


def _spread(score_map: ScoreMap, height: int, width: int) -> np.ndarray:
    """For a grid of points over the image, the score of the window whose centre is nearest."""
    points = (np.arange(_DRAWN_SIDE)[:, None] + 0.5) / _DRAWN_SIDE
    rows = np.abs(points * height - score_map.rows.mean(axis=1)).argmin(axis=1)
    columns = np.abs(points * width - score_map.columns.mean(axis=1)).argmin(axis=1)
    return score_map.scores[np.ix_(rows, columns)]

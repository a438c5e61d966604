"""Drawing an explanation."""

import textwrap

import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke

from ..inputs.reading import LUMA
from ..inputs.resizing import fitted_shape, resize
from ..text import printable
from .explanation import Explanation, ScoreMap

_DRAWN_SIDE = 512


def draw_explanation(explanation: Explanation) -> Figure:
    """Draw the image with each network's winning window, the score map, and the sensitivity.

    A window's score is drawn around its centre, and averaged over the networks.

    Returns:
        A Matplotlib figure; `figure.savefig(path)` writes it.
    """
    image, maps = explanation.image, explanation.maps
    height, width = explanation.shape
    extent = (0, width, height, 0)
    shown = _displayable(image)
    panel_height = np.clip(3.6 * height / width, 1.5, 5)
    layout = ConstrainedLayoutEngine(w_pad=0.1, compress=True)
    figure = Figure(figsize=(12.5, panel_height + 1), layout=layout)
    plain, scored, sensitive = figure.subplots(1, 3, subplot_kw={"xticks": [], "yticks": []})

    plain.imshow(shown, extent=extent)
    for axes in (scored, sensitive):
        axes.imshow(shown @ LUMA, extent=extent, cmap="gray", vmin=0, vmax=1)
    sensitive.imshow(explanation.sensitivity, extent=extent, cmap="inferno", vmin=0, alpha=0.7)
    heat = np.mean([_spread(score_map, height, width) for score_map in maps], axis=0)
    colours = scored.imshow(heat, extent=extent, cmap="RdBu_r", norm=CenteredNorm(), alpha=0.6)
    figure.colorbar(colours, ax=scored, label="score (logit)")
    outline = [withStroke(linewidth=4, foreground="black")]
    for axes in (plain, scored):
        for top, left, bottom, right in (score_map.winner for score_map in maps):
            box = Rectangle((left, top), right - left, bottom - top, fill=False, clip_on=False)
            box.set(edgecolor="gold", linewidth=2, path_effects=outline, zorder=3)
            axes.add_patch(box)

    label, sought = (_wrapped(name) for name in (explanation.label, explanation.scored_label))
    literal = {"parse_math": False, "usetex": False}  # a class may be named $x_1$
    figure.suptitle(f"Predicted: {label} (probability {explanation.probability:.3f})", **literal)
    each = " of each network" if len(maps) > 1 else ""
    plain.set_title(f"Best window{each} for {sought}", fontsize="medium", **literal)
    scored.set_title(f"Scores for {sought}", fontsize="medium", **literal)
    sensitive.set_title("Pixels that move the best score", fontsize="medium")
    return figure


def _wrapped(label: object) -> str:
    return textwrap.fill(printable(label), 30)


def _displayable(image: np.ndarray) -> np.ndarray:
    if max(image.shape[:2]) > _DRAWN_SIDE:
        image = resize(image[None], fitted_shape(image.shape[:2], (_DRAWN_SIDE,) * 2))[0]
    if image.shape[2] != 3:
        image = image.mean(axis=2, keepdims=True).repeat(3, axis=2)
    low, high = min(image.min(), 0), max(image.max(), 1)
    return (image - low) / (high - low)


def _spread(score_map: ScoreMap, height: int, width: int) -> np.ndarray:
    """For a grid of points over the image, the score of the window whose centre is nearest."""
    points = (np.arange(_DRAWN_SIDE)[:, None] + 0.5) / _DRAWN_SIDE
    rows = np.abs(points * height - score_map.rows.mean(axis=1)).argmin(axis=1)
    columns = np.abs(points * width - score_map.columns.mean(axis=1)).argmin(axis=1)
    return score_map.scores[np.ix_(rows, columns)]

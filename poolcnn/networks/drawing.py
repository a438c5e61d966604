"""A network as a picture, in the manner of the paper's Figures 2 to 4."""

from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon, Rectangle

from ..checks import Shape
from .forward import map_shapes, receptive_field
from .network import Network, check_network

# Lengths are in inches. A stack of planes is centred in its column, at height 0.
COLUMN, LARGEST_SIDE, SMALLEST_SIDE, PLANE_STEP = 1.3, 0.85, 0.2, 0.055
MOST_PLANES, STAGES_AT_EACH_END, FONT_SIZE = 6, 3, 11
# The fills tell layers with weights from those without, in grey print too.
IMAGE, WEIGHTED, WEIGHTLESS, SCORES, INK = "#eeeeee", "#9ec5e8", "#fde0b2", "#b9dfc0", "#333333"


class _Stage(NamedTuple):
    """A map in the picture, and the step that leads to it from the map before."""

    step: str
    size: str
    shape: Shape
    channels: int
    fill: str
    window: int | None = None  # the side of the square that the step reads
    layers: int = 1


def draw(net: Network) -> Figure:
    """Draw a network from left to right: each map as a stack of planes, one for each channel.

    Equal layers in a row are drawn once, with their number. Of a network that is still too long
    for a slide, the ends are drawn and the layers between them are counted.

    Examples:
        >>> model = poolcnn.PoolCNN.for_level("max-pool", 3, channels=4, image_shape=(31, 31))
        >>> figure = poolcnn.draw(model.random_network(seed=0))  # then figure.savefig("f1.pdf")
    """
    check_network(net)
    stages = _shortened(_stages(net))
    width = COLUMN * (len(stages) + 1 + bool(net.head))
    figure = Figure(figsize=(width, 2.5))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-COLUMN / 2, width - COLUMN / 2), ylim=(-1.45, 1.05))
    axes.set(aspect="equal")
    axes.set_axis_off()

    longest = max(stages[0].shape)
    fronts = [_stack(axes, i * COLUMN, stage, longest) for i, stage in enumerate(stages)]
    for (source, target), (before, stage) in zip(pairwise(fronts), pairwise(stages), strict=True):
        _step(axes, source, before.shape, target, stage.window)
    _output(axes, len(stages) * COLUMN, net, fronts[-1], stages[-1].shape)
    if net.head:
        _head(axes, (len(stages) + 1) * COLUMN, net)
    return figure


def _stages(net: Network) -> list[_Stage]:
    """The image, the map after each layer, and the scores."""
    # Without an image_shape, the picture is of an image that holds the bounds and a few windows.
    field, total = receptive_field(net.layers)
    rows, columns = (2 * field + total * bound for bound in net.bounds or (2, 2))
    shapes = map_shapes(net.layers, net.image_shape or (rows, columns))
    channels, stride = net.in_channels, 1

    def stage(step: str, shape: Shape, channels: int, fill: str, window: int | None) -> _Stage:
        unknown = ("H", "W") if stride == 1 else (f"H/{stride}", f"W/{stride}")
        size = "×".join(map(str, (*(shape if net.image_shape else unknown), channels)))
        return _Stage(step, size, shape, channels, fill, window)

    stages = [stage("Image", shapes[0], channels, IMAGE, None)]
    for layer, shape in zip(net.layers, shapes[1:], strict=True):
        channels, stride = layer.channels_after(channels) or 0, stride * layer.stride
        fill = WEIGHTED if layer.weight_names else WEIGHTLESS
        stages.append(stage(layer.label, shape, channels, fill, layer.window))
    outputs = net.output_weights.size // channels
    return [*stages, stage("Weighted sum", shapes[-1], outputs, SCORES, 1)]


def _shortened(stages: list[_Stage]) -> list[_Stage]:
    image, *middle, scores = stages
    middle = [stage._replace(layers=len(list(run))) for stage, run in groupby(middle)]
    hidden = middle[STAGES_AT_EACH_END:-STAGES_AT_EACH_END]
    if len(hidden) > 2:
        count = sum(stage.layers for stage in hidden)
        skipped = hidden[-1]._replace(step=f"{count:,} more, layers", window=None, layers=1)
        middle[STAGES_AT_EACH_END:-STAGES_AT_EACH_END] = [skipped._replace(fill="white")]
    return [image, *middle, scores]


def _stack(axes: Axes, x: float, stage: _Stage, longest: int) -> Rectangle:
    """Draw a map's planes with their captions, and return the plane in front."""
    # A root keeps small maps visible beside a large image.
    side = max(LARGEST_SIDE * (max(stage.shape) / longest) ** 0.6, SMALLEST_SIDE)
    height, width = np.maximum(side * np.array(stage.shape) / max(stage.shape), SMALLEST_SIDE / 2)
    planes = min(stage.channels, MOST_PLANES)
    for shift in PLANE_STEP * (np.arange(planes) - (planes - 1) / 2):
        corner = (x + shift - width / 2, -shift - height / 2)
        plane = Rectangle(corner, width, height, facecolor=stage.fill, edgecolor=INK, lw=0.8)
        axes.add_patch(plane)
    repeats = f", {stage.layers:,} layers" if stage.layers > 1 else ""
    _captions(axes, x, stage.size, stage.step + repeats)
    return plane


def _step(
    axes: Axes, source: Rectangle, shape: Shape, target: Rectangle, window: int | None
) -> None:
    """Join the square that a step reads to the entry that it writes, or dot a gap of layers."""
    if window is None:
        x = (source.get_bbox().x1 + target.get_x() - PLANE_STEP * MOST_PLANES / 2) / 2
        axes.plot(x + np.array([-0.07, 0, 0.07]), [0, 0, 0], ".", color=INK, markersize=4)
        return
    sides = np.array([source.get_width(), source.get_height()])
    square = (sides * np.minimum(window / np.array(shape[::-1]), 1)).clip(0.04)
    corner = source.get_xy() + (sides - square) * (0.75, 0.3)
    tip = target.get_xy() + np.array([target.get_width(), target.get_height()]) * (0.25, 0.65)
    _funnel(axes, corner, square, tip)


def _output(axes: Axes, x: float, net: Network, scores: Rectangle, shape: Shape) -> None:
    """Mark the bounds on the scores, and join them to the output."""
    sides = np.array([scores.get_width(), scores.get_height()])
    counted = sides * np.array(net.bounds or shape)[::-1] / shape[::-1]
    corner = np.add(scores.get_xy(), (0, sides[1] - counted[1]))
    _funnel(axes, corner, counted, np.array([x, 0]))
    axes.add_patch(Circle((x, 0), 0.09, facecolor=SCORES, edgecolor=INK, zorder=4))
    over = "×".join(map(str, net.bounds)) if net.bounds else "all"
    outputs = net.output_weights.size // len(net.output_weights)
    _captions(axes, x, f"{outputs:,}", f"Global {net.reduction}, over {over}")


def _head(axes: Axes, x: float, net: Network) -> None:
    """Draw all dense layers as one step from the maxima."""
    axes.plot([x - COLUMN, x], [0, 0], color=INK, lw=0.6)
    axes.add_patch(Circle((x, 0), 0.09, facecolor=WEIGHTED, edgecolor=INK, zorder=4))
    layers = f", {len(net.head):,} layers" if len(net.head) > 1 else ""
    _captions(axes, x, f"{len(net.head[-1][1]):,}", f"Dense{layers}")


def _funnel(axes: Axes, corner: np.ndarray, sides: np.ndarray, tip: np.ndarray) -> None:
    axes.add_patch(Rectangle(tuple(corner), *sides, facecolor=(INK, 0.3), edgecolor=INK, zorder=3))
    points = [corner + sides, tip, corner + sides * (1, 0)]
    axes.add_patch(Polygon(points, closed=False, fill=False, edgecolor=INK, lw=0.6, zorder=3))
    axes.plot(*tip, ".", color=INK, markersize=4, zorder=3)


def _captions(axes: Axes, x: float, size: str, step: str) -> None:
    """The size above a column, and below it the step, with a line for each of its phrases."""
    axes.text(x, 0.75, size, ha="center", color=INK, fontsize=FONT_SIZE - 2)
    # With as many lines in every caption, the first lines are level.
    lines = [*step.split(", "), "", ""][:3]
    axes.text(x, -1.3, "\n".join(lines), ha="center", fontsize=FONT_SIZE)

"""The paper's Figure 1: a feature map before and after local max-pooling."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from poolcnn.checks import whole

from .. import reference


def draw_pooling(feature_map: ArrayLike, size: int) -> Figure:
    """Draw a map (H, W) with its neighbourhoods and their maxima, beside the pooled map.

    `HierarchicalModel.feature_maps` gives a model's maps.
    """
    before = np.asarray(feature_map, float)
    if before.ndim != 2 or not before.size:
        raise ValueError(f"feature_map must have shape (H, W), got {before.shape}")
    after = reference.max_pool(before[None], whole("size", size))[0]
    figure = Figure(figsize=(6.4, 3.9), layout="constrained")
    panels = figure.subplots(1, 2, width_ratios=(1, max(1 / size, 0.3)))
    titles = "Feature map", f"Pooled by {size}"
    for axes, values, title, step in zip(panels, (before, after), titles, (size, 1), strict=True):
        axes.imshow(values, cmap="Blues", vmin=before.min(), vmax=before.max())
        rows, columns = (np.arange(step, side, step) - 0.5 for side in values.shape)
        axes.set(title=title, xticks=columns, yticks=rows, xticklabels=[], yticklabels=[])
        axes.tick_params(length=0)
        axes.grid(color="black")
    i, j = np.meshgrid(*map(np.arange, before.shape), indexing="ij")
    largest = before == after[i // size, j // size]
    panels[0].plot(j[largest], i[largest], ".", color="darkorange")
    return figure

"""The pictures of Tables 2 and 3: example images, and every run's error."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.protocol import SYMBOLS, Published
from benchmarks.results import Record, select
from poolcnn.networks.families import Family

DPI = 130


def example_sheet(
    path: Path, images: np.ndarray, labels: np.ndarray, names: Mapping[Any, str]
) -> str:
    """Draw two rows of images for each class, all on one scale, and return a Markdown link."""
    images = images.astype(np.float32)
    images = (images - images.min()) / (np.ptp(images) or 1)
    if images.ndim == 4 and images.shape[3] != 3:
        images = images.mean(axis=3)
    figure = Figure(figsize=(8, 2.3 * len(names)), layout="constrained")
    panels = figure.subfigures(len(names), squeeze=False).flat
    for panel, (label, name) in zip(panels, names.items(), strict=True):
        panel.suptitle(name, parse_math=False)
        axes = panel.subplots(2, 8, subplot_kw={"xticks": [], "yticks": []})
        for axis, image in zip(axes.flat, images[labels == label], strict=False):
            axis.imshow(image, cmap="gray", vmin=0, vmax=1)
    return save(figure, path, "Example images of each class")


def error_plot(
    path: Path,
    records: Sequence[Record],
    sizes: Sequence[int],
    paper: Published,
    families: Sequence[Family],
) -> str:
    """Draw each run's test error with our medians and the paper's, and return a link."""
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots(1, len(sizes), sharey=True, squeeze=False)[0]
    for axis, n in zip(axes, sizes, strict=True):
        for x, family in enumerate(families):
            errors = [record["error"] for record in select(records, family=family, n=n)]
            if n in paper:
                axis.plot(x, paper[n][family][0], "D", color="C1", label="the paper's median")
            if errors:
                spread = np.linspace(x - 0.25, x + 0.25, len(errors) + 2)[1:-1]
                axis.plot(spread, errors, ".", color="C0", alpha=0.6, label="one run")
                axis.hlines(np.median(errors), x - 0.3, x + 0.3, color="C0", label="our median")
        axis.set_xticks(range(len(families)), [SYMBOLS[family] for family in families])
        axis.set(title=f"n = {n}", xlim=(-0.5, len(families) - 0.5))
    axes[0].set(ylabel="test error", ylim=(0, None))
    shared_legend(figure)
    return save(figure, path, "The test error of every run")


def shared_legend(figure: Figure, columns: int = 4) -> None:
    """Put one legend under all panels, with each label once."""
    entries = {
        label: handle
        for axis in figure.axes
        for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False
    )


def save(figure: Figure, path: Path, description: str) -> str:
    """Write a PNG, and return its Markdown link for a report in the same folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=DPI)
    return f"![{description}]({path.name})"

"""Tells whether a training has failed."""

from typing import Any, Literal

import jax
import numpy as np

from .run import Run
from .sample import Sample

Failure = Literal["diverged", "died"]

_MESSAGES: dict[Failure, str] = {
    "diverged": "training diverged to infinity or NaN; lower the learning rate",
    "died": "training ended with the same output for every image: either the images do not "
    "differ, or every channel died; use more channels, more restarts or a lower rate",
}


class TrainingError(RuntimeError):
    """Training ended with weights that are not finite, or with a constant function."""


def failure_of(net: Any, sample: Sample, first_outputs: np.ndarray) -> Failure | None:
    """How a trained network has failed, if it has.

    Its outputs on the sample's first images are usually enough to show that it is alive.
    """
    outputs = sample.map(net) if _is_constant(first_outputs) else first_outputs
    weights = [leaf for leaf in jax.tree.leaves(net) if isinstance(leaf, np.ndarray)]
    if not all(np.isfinite(values).all() for values in (outputs, *weights)):
        return "diverged"
    return "died" if _is_constant(outputs) and np.ptp(sample.targets, axis=0).any() else None


def check_alive(run: Run) -> None:
    """Raise a TrainingError if a run has diverged, or has the same output for every image."""
    first_outputs = run.sample[: run.recipe.batch_size].map(run.network)
    if failure := failure_of(run.network, run.sample, first_outputs):
        raise TrainingError(_MESSAGES[failure])


def _is_constant(outputs: np.ndarray) -> bool:
    if not np.isfinite(outputs).all():
        return False
    return bool(np.ptp(outputs, axis=0).max() <= 1e-6 * np.abs(outputs).max())

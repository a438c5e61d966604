"""The error for a hypothesis that fails, and the hypotheses that several lemmas share."""

import numpy as np

from poolcnn.checks import Shape, whole

# How far float32 arithmetic may carry a probability out of [0, 1].
_ROUNDING = 1e-6


class HypothesisError(ValueError):
    """A lemma does not apply. The message names the hypothesis that fails."""


def require_probabilities(values: np.ndarray, name: str, remedy: str) -> None:
    """Raise a HypothesisError unless all values lie in [0, 1]."""
    if not (np.abs(values - 0.5) <= 0.5 + _ROUNDING).all():
        raise HypothesisError(
            f"{name} run from {values.min():g} to {values.max():g}, so they are no "
            f"probabilities; {remedy}"
        )


def padded_shape(image_shape: Shape, level: int) -> Shape:
    """The smallest size that holds the image and meets (18): 2^l·m − 1 with m ≥ 2."""
    step = 2 ** whole("level", level)
    rows, columns = (step * max(size // step + 1, 2) - 1 for size in image_shape)
    return rows, columns


def require_condition_18(claim: str, image_shape: Shape, level: int) -> None:
    """Raise a HypothesisError for `claim` unless the size meets condition (18)."""
    fitting = padded_shape(image_shape, level)
    if tuple(image_shape) != fitting:
        raise HypothesisError(
            f"{claim} needs condition (18): each side is {2**level}·m − 1 with m ≥ 2, but "
            f"image_shape={image_shape}; the next such size is {fitting}. pad_images(images, "
            f"{level}) pads to it, but η may then no longer be the model's value on the image"
        )


def pad_images(images: np.ndarray, level: int) -> np.ndarray:
    """Remark 10: add zeros below and to the right of (N, H, W) until condition (18) holds.

    The padded images keep their labels, but a model can take another value on them: it also sees
    the windows that reach into the zeros, and may take the edge for a pattern. `compile_model`
    needs no padding.
    """
    _, height, width = images.shape
    rows, columns = padded_shape((height, width), level)
    return np.pad(images, ((0, 0), (0, rows - height), (0, columns - width)))

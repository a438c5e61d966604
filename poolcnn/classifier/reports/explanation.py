"""Where in an image a classifier found its answer."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from ...checks import Shape
from ...networks.network import Network
from ..inputs.forms import shape_of
from ..inputs.preprocessing import Chunk
from ..model.answers import unlike
from ..model.link import probabilities
from ..model.locating import ScoreMap, Window, score_maps, sought_class
from ..model.model import Fitted, Model, model_of
from .overlays import LARGEST_SIDE

__all__ = ["Explanation", "ScoreMap", "Window", "explain"]


@dataclass(frozen=True, eq=False)
class Explanation:
    """The result of `explain`.

    Attributes:
        image: The image, (H, W, C), with white at 1. A file of 8,192 pixels a side or more is
            reduced.
        label: The predicted class.
        probability: Its probability.
        scored_label: The class that the scores speak for. Of two classes it is always the one
            that is looked for, such as the defect. Of more it is the likeliest that is looked for.
        maps: One for each network, or if some can locate, for each of those. In a model of one
            member, the mean of their maxima is the logit of `scored_label`; for networks with the
            mean output, that of their means is.
        sensitivity: The size of that logit's gradient at each pixel of the prepared image, without
            its margin. It shows what mattered inside a large window, and is None for a model that
            reads large images through small windows.
        shape: The height and width of the original image, in whose pixels the windows are given.
        unlike: Whether the image is unlike any in training, so that the rest is a guess.
    """

    image: np.ndarray
    label: Any
    probability: float
    scored_label: Any
    maps: tuple[ScoreMap, ...]
    sensitivity: np.ndarray | None
    shape: Shape
    unlike: bool = False


def explain(classifier: Fitted, image: Any) -> Explanation:
    """Classify one image, and find the score of each window and the window that won.

    Args:
        classifier: The fitted classifier.
        image: A path, or an array of shape (H, W) or (H, W, C).
    """
    model = model_of(classifier)
    (chunk,) = model.read([image])
    (source,), (decisions, scores) = chunk.sources, model.scan(chunk)
    shares, shape, classes = probabilities(decisions), shape_of(source), model.classes.tolist()
    label, sought = int(model.labels(shares)[0]), sought_class(model, shares[0])
    return Explanation(
        image=model.preprocessing.original(source, at_least=LARGEST_SIDE),
        label=classes[label],
        probability=float(shares[0, label]),
        scored_label=classes[sought],
        maps=score_maps(model, scores[0], shape, sought),
        sensitivity=None if model.needs_detail else _sensitivity(model, chunk, shape, sought),
        shape=shape,
        unlike=bool(unlike(model, chunk)[0]),
    )


def _sensitivity(model: Model, chunk: Chunk, shape: Shape, sought: int) -> np.ndarray:
    output = 0 if len(model.classes) == 2 else sought
    gradients = [
        each.link.scale
        / len(each.networks)
        * _gradient(net, each.view.prepare(model.preprocessing, chunk), output)[0]
        for each in model.members
        for net in each.networks
    ]
    sizes = np.linalg.norm(np.sum(gradients, axis=0), axis=-1)
    content, (top, left) = model.members[0].view.placement(model.preprocessing, shape)
    return sizes[top:, left:][: content[0], : content[1]]


@jax.jit
def _gradient(net: Network, image: np.ndarray, output: int) -> jax.Array:
    return jax.grad(lambda x: net(x).ravel()[output])(image)

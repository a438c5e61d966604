"""Where in an image a classifier found its answer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from ..checks import Shape
from ..classifier.model import Model, model_of
from ..inputs.forms import Picture
from ..inputs.images import read_header
from ..inputs.resizing import fitted_shape, margins
from ..networks.forward import receptive_field
from ..networks.network import Network

if TYPE_CHECKING:
    from ..classifier.estimator import PoolCNNClassifier

_KEPT_SIDE = 4096  # a photo of 200 megapixels would take 2.4 GB as floats


class Window(NamedTuple):
    """A rectangle in pixels of the original image; bottom and right are exclusive."""

    top: float
    left: float
    bottom: float
    right: float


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
        """The window with the highest score. The network's output is computed from it alone."""
        row, column = np.unravel_index(self.scores.argmax(), self.scores.shape)
        (top, bottom), (left, right) = self.rows[row].tolist(), self.columns[column].tolist()
        return Window(top, left, bottom, right)


@dataclass(frozen=True, eq=False)
class Explanation:
    """The result of `explain`.

    Attributes:
        image: The image, (H, W, C), with white at 1. A file of 8,192 pixels a side or more is
            reduced.
        label: The predicted class.
        probability: Its probability.
        scored_label: The class that the scores speak for. This is `label`, unless there are two
            classes: the networks then look only for the second, and the first is its absence.
        maps: One for each network. The mean of their maxima is `decision_function`.
        sensitivity: The size of that mean's gradient at each pixel of the prepared image, without
            its margin. It shows what mattered inside a large window.
        shape: The height and width of the original image, in whose pixels the windows are given.
    """

    image: np.ndarray
    label: Any
    probability: float
    scored_label: Any
    maps: tuple[ScoreMap, ...]
    sensitivity: np.ndarray
    shape: Shape


def explain(classifier: "PoolCNNClassifier | Model", image: Any) -> Explanation:
    """Classify one image, and find the score of each window and the window that won.

    Args:
        classifier: The fitted classifier.
        image: A path, or an array of shape (H, W) or (H, W, C).
    """
    model = model_of(classifier)
    probabilities = model.predict_proba([image])[0]
    prepared, preprocessing = model.prepare([image]), model.preprocessing
    original = preprocessing.original(image, at_least=_KEPT_SIDE)
    shape = read_header(image).shape if isinstance(image, Picture) else original.shape[:2]
    classes, link = model.classes.tolist(), model.link
    predicted = int(probabilities.argmax())
    output, scored = (0, 1) if len(classes) == 2 else (predicted, predicted)

    frame = preprocessing.image_shape
    content = fitted_shape(shape, frame)
    corner = margins(content, frame)
    maps = []
    for net in model.networks:
        bounds = net.bounds or net.map_shape(frame)
        scores = np.atleast_3d(net.score_map(prepared)[0])[: bounds[0], : bounds[1], output]
        rows, columns = (
            (_spans(net, bounds[axis]) - corner[axis]).clip(0, content[axis])
            * (shape[axis] / content[axis])
            for axis in (0, 1)
        )
        maps.append(ScoreMap(link.scale * scores + link.offsets[output], rows, columns))
    gradient = np.mean([_gradient(net, prepared, output) for net in model.networks], axis=0)
    sizes = link.scale * np.linalg.norm(gradient[0], axis=-1)
    sensitivity = sizes[corner[0] :, corner[1] :][: content[0], : content[1]]
    label, probability = classes[predicted], float(probabilities[predicted])
    return Explanation(
        original, label, probability, classes[scored], tuple(maps), sensitivity, shape
    )


@jax.jit
def _gradient(net: Network, image: np.ndarray, output: int) -> jax.Array:
    return jax.grad(lambda x: net(x).ravel()[output])(image)


def _spans(net: Network, count: int) -> np.ndarray:
    """Start and end of the pixels that the first `count` positions on an axis depend on."""
    size, stride = receptive_field(net.layers)
    starts = stride * np.arange(count)
    return np.stack([starts, starts + size], axis=1)

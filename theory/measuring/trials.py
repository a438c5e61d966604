"""`measure_risk`: draws samples, fits learners to them, and scores the fits against η."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from poolcnn.checks import whole, wholes

from ..bounds.errors import excess_risk
from ..models.general import Model
from ..models.samples import PIXELS_AT_ONCE, Sample, planted_sample
from .risks import Risks

Sampler = Callable[[int, int, list[int]], Sample]
Predictor = Callable[[np.ndarray], ArrayLike]
Learner: TypeAlias = BaseEstimator | Callable[[Sample, int], Predictor]


def measure_risk(
    source: Model | Sampler,
    learners: Learner | Mapping[str, Learner],
    *,
    n: int | Sequence[int] = 400,
    image_size: int | Sequence[int] = 31,
    runs: int = 5,
    test_size: int = 2000,
    seed: int = 0,
    progress: Callable[[float], object] | None = None,
) -> Risks:
    """The excess risk of learners at each sample size and each image size.

    In a run, all learners get the same samples, and all sample sizes the same test images. Since η
    is known, the risk needs no test labels and has none of their noise.

    Args:
        source: A model, from which `planted_sample` draws, or a sampler such as `planted_parts`.
        learners: One learner, or several by name. A learner is a scikit-learn classifier or
            regressor, which is cloned, seeded and given flat images unless it takes whole ones. Or
            it is a function of a `Sample` and a seed, which returns a function from images to
            labels or to estimates of η (not logits).
        n: The sample size, or several.
        image_size: The side of the images, or several.
        runs: The number of independent repeats.
        test_size: The number of fresh images on which a fit is scored.
        seed: The seed of the first run. The others count on from it.
        progress: Is told the share of the fits that are done.

    Examples:
        >>> from sklearn.neighbors import KNeighborsRegressor
        >>> learner = KNeighborsRegressor(15)
        >>> risks = theory.measure_risk(theory.planted_patch, learner, n=[30, 300], image_size=9)
        >>> risks.mean(n=300).value < risks.mean(n=30).value
        True
    """
    sampler = partial(planted_sample, source) if isinstance(source, Model) else source
    named = learners if isinstance(learners, Mapping) else {_name(learners): learners}
    counts, sides = _sizes("n", n), _sizes("image_size", image_size)
    whole("test_size", test_size)
    whole("seed", seed, least=0)
    for side in sides:  # a size that the sampler refuses should not wait for the other fits
        sampler(1, side, [seed])

    shape = (whole("runs", runs), len(counts), len(sides))
    values = {name: np.full(shape, np.nan) for name in named}
    for done, (run, i, j) in enumerate(product(*map(range, shape)), 1):
        sample = sampler(counts[i], sides[j], [seed + run, counts[i]])
        for name, learner in named.items():
            predictor = _fitted(learner, sample, seed + run)
            values[name][run, i, j] = _risk(predictor, sampler, sides[j], test_size, seed + run)
        if progress:
            progress(done / np.prod(shape))
    return Risks(counts, sides, values)


def _name(learner: Learner) -> str:
    return getattr(learner, "__name__", type(learner).__name__)


def _sizes(name: str, sizes: Any) -> tuple[int, ...]:
    listed = np.atleast_1d(sizes).tolist()
    return tuple(sorted(set(wholes(name, listed, max(len(listed), 1)))))


def _fitted(learner: Learner, sample: Sample, seed: int) -> Predictor:
    if not hasattr(learner, "fit"):
        return learner(sample, seed)
    estimator = clone(learner)
    settings = estimator.get_params()
    unset = [key for key in settings if key.endswith("random_state") and settings[key] is None]
    estimator.set_params(**dict.fromkeys(unset, seed))
    parts = [each for each in (estimator, *settings.values()) if isinstance(each, BaseEstimator)]
    takes_images = any(get_tags(part).input_tags.three_d_array for part in parts)

    def shaped(images: np.ndarray) -> np.ndarray:
        return images if takes_images else images.reshape(len(images), -1)

    estimator.fit(shaped(sample.images), sample.labels)
    return lambda images: estimator.predict(shaped(images))


def _risk(predictor: Predictor, sampler: Sampler, side: int, test_size: int, seed: int) -> float:
    size, total = max(PIXELS_AT_ONCE // side**2, 1), 0.0
    for first in range(0, test_size, size):
        # No training sample has this seed, since none has n = 0.
        test = sampler(min(size, test_size - first), side, [seed, 0, first])
        total += len(test.eta) * excess_risk(test.eta, predictor(test.images))
    return total / test_size

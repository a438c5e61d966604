"""`measure_risk`: draws samples, fits learners to them, and scores the fits against η."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import get_tags

from poolcnn import UnlikeWarning
from poolcnn.checks import whole, wholes

from ..bounds.errors import excess_risk
from ..models.general import Model
from ..models.samples import PIXELS_AT_ONCE, Sample, planted_sample
from .risks import Risks

Sampler = Callable[[int, int, list[int]], Sample]
Predictor = Callable[[np.ndarray], ArrayLike]
Learner: TypeAlias = BaseEstimator | Callable[[Sample, int], Predictor]

# Outputs are plainly logits if more than this share of them lie over this far outside [0, 1].
# A least-squares estimate leaves [0, 1] too, but seldom by so much.
LOGIT_SHARE, LOGIT_MARGIN = 0.1, 0.5


class _Answers(NamedTuple):
    """What a fit says of some images: 1 from ½ up, and its estimates of η or NaN."""

    decisions: np.ndarray
    estimates: np.ndarray


_Fit = Callable[[np.ndarray], _Answers]


def measure_risk(
    source: Model | Sampler,
    learners: Learner | Mapping[str, Learner],
    *,
    n: int | Sequence[int] = 400,
    image_size: int | Sequence[int] = 31,
    runs: int = 5,
    test_size: int = 2000,
    seed: int = 0,
    logits: bool | Collection[str] | None = None,
    progress: Callable[[float], object] | None = None,
) -> Risks:
    """The excess risk and the L₂ error of learners, at each sample size and each image size.

    In a run, all learners get the same samples, and all sample sizes the same test images. Since η
    is known, the risk needs no test labels and has none of their noise.

    Args:
        source: A model, from which `planted_sample` draws, or a sampler such as `planted_parts`.
        learners: One learner, or several by name. A learner is a scikit-learn classifier or
            regressor, which is cloned, seeded and given flat images unless it takes whole ones. Or
            it is a function of a `Sample` and a seed, which returns a function from images to
            labels, to estimates of η or to logits.
        n: The sample size, or several.
        image_size: The side of the images, or several.
        runs: The number of independent repeats.
        test_size: The number of fresh images on which a fit is scored.
        seed: The seed of the first run. The others count on from it.
        logits: Whether the learners that are functions give log-odds, or the names of those that
            do. If this is left out, outputs that are plainly log-odds raise a ValueError.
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
    give_logits = _names_with_logits(logits, named)
    whole("test_size", test_size)
    whole("seed", seed, least=0)
    for side in sides:  # a size that the sampler refuses should not wait for the other fits
        sampler(1, side, [seed])

    shape = (whole("runs", runs), len(counts), len(sides))
    risks, l2_errors = ({name: np.full(shape, np.nan) for name in named} for _ in range(2))
    for done, (run, i, j) in enumerate(product(*map(range, shape)), 1):
        sample = sampler(counts[i], sides[j], [seed + run, counts[i]])
        for name, learner in named.items():
            if hasattr(learner, "fit"):
                fit = _fitted_estimator(learner, sample, seed + run)
            else:
                fit = partial(_read_outputs, learner(sample, seed + run), name in give_logits)
            eta, decisions, estimates = _tested(fit, sampler, sides[j], test_size, seed + run)
            if logits is None and not hasattr(learner, "fit"):
                _refuse_logits(name, estimates)
            risks[name][run, i, j] = excess_risk(eta, decisions)
            l2_errors[name][run, i, j] = np.mean((estimates - eta) ** 2)
        if progress:
            progress(done / np.prod(shape))
    return Risks(counts, sides, risks, l2_errors)


def _name(learner: Learner) -> str:
    return getattr(learner, "__name__", type(learner).__name__)


def _sizes(name: str, sizes: Any) -> tuple[int, ...]:
    listed = np.atleast_1d(sizes).tolist()
    return tuple(sorted(set(wholes(name, listed, max(len(listed), 1)))))


def _names_with_logits(logits: Any, named: Mapping[str, Learner]) -> set[str]:
    functions = [name for name, learner in named.items() if not hasattr(learner, "fit")]
    if logits is None or isinstance(logits, bool):
        return set(functions if logits else ())
    names = {logits} if isinstance(logits, str) else set(logits)
    if not names <= set(functions):
        raise ValueError(
            f"logits must name learners that are functions, {functions}; got {sorted(names)}"
        )
    return names


def _refuse_logits(name: str, estimates: np.ndarray) -> None:
    if np.mean(np.abs(estimates - 0.5) > 0.5 + LOGIT_MARGIN) > LOGIT_SHARE:
        raise ValueError(
            f"the outputs of {name!r} run from {estimates.min():.3g} to {estimates.max():.3g}, as "
            f"log-odds do; pass logits=[{name!r}] if they are, or logits=False if they estimate η"
        )


def _read_outputs(predictor: Predictor, logits: bool, images: np.ndarray) -> _Answers:
    outputs = np.asarray(predictor(images))
    if outputs.dtype.kind in "biu" and not logits:  # labels estimate nothing
        return _Answers(outputs, np.full(outputs.shape, np.nan))
    estimates = expit(outputs.astype(float)) if logits else outputs
    return _Answers(estimates, estimates)


def _fitted_estimator(learner: BaseEstimator, sample: Sample, seed: int) -> _Fit:
    estimator = clone(learner)
    settings = estimator.get_params()
    unset = [key for key in settings if key.endswith("random_state") and settings[key] is None]
    estimator.set_params(**dict.fromkeys(unset, seed))
    parts = [each for each in (estimator, *settings.values()) if isinstance(each, BaseEstimator)]
    takes_images = any(get_tags(part).input_tags.three_d_array for part in parts)

    def shaped(images: np.ndarray) -> np.ndarray:
        return images if takes_images else images.reshape(len(images), -1)

    def answers(images: np.ndarray) -> _Answers:
        with warnings.catch_warnings():  # test images are drawn just as the sample was
            warnings.simplefilter("ignore", UnlikeWarning)
            decisions = estimator.predict(shaped(images))
        if not is_classifier(estimator):
            return _Answers(decisions, decisions)
        if not hasattr(estimator, "predict_proba"):
            return _Answers(decisions, np.full(len(images), np.nan))
        # A small sample may lack a class.
        return _Answers(decisions, estimator.predict_proba(shaped(images)) @ estimator.classes_)

    estimator.fit(shaped(sample.images), sample.labels)
    return answers


def _tested(fit: _Fit, sampler: Sampler, side: int, test_size: int, seed: int) -> list[np.ndarray]:
    """η on fresh images, and the fit's decisions and estimates. Few images are held at a time."""
    size, pieces = max(PIXELS_AT_ONCE // side**2, 1), []
    for first in range(0, test_size, size):
        # No training sample has this seed, since none has n = 0.
        test = sampler(min(size, test_size - first), side, [seed, 0, first])
        pieces.append((test.eta, *fit(test.images)))
    return [np.concatenate(column) for column in zip(*pieces, strict=True)]

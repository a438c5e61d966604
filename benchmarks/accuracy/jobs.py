"""The measurements: a method's answers on the test images, and the time of a cold fit."""

import dataclasses
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import processes, runner
from benchmarks.results import Job

from .cold import import_and_fit
from .draws import Draw
from .methods import NORMAL, NORMAL_ALONE, OUR_SETTINGS, PRETRAINED, Method
from .photos import Photos
from .spoiling import stopped_shares

COLD_SIZE = 500
# Their features cost far more than everything else here.
PRETRAINED_TEST_SIZE = 500


def error_jobs(name: str, draws: Sequence[Draw], feature_cache: Path) -> list[Job]:
    if name in NORMAL_ALONE:
        return []
    if name in PRETRAINED:
        draws = [
            dataclasses.replace(draw, test_size=min(draw.test_size, PRETRAINED_TEST_SIZE))
            for draw in draws
        ]
    return [_job(fit_and_predict, Method(name, feature_cache), draw) for draw in draws]


def photo_jobs(name: str, sets: Sequence[Photos], feature_cache: Path) -> list[Job]:
    """HOG needs images of one size, so it takes no part."""
    method = Method(name, feature_cache)
    if name in NORMAL_ALONE:
        sets = [photos for photos in sets if NORMAL in photos.training()[1]]
    return [_job(fit_and_locate, method, photos) for photos in sets if name != "hog"]


def time_jobs(name: str, draws: Sequence[Draw]) -> list[Job]:
    """One for each set: its first draw of COLD_SIZE images."""
    chosen = [draw for draw in draws if (draw.size, draw.seed) == (COLD_SIZE, 0)]
    return [_job(cold_fit, Method(name), draw) for draw in chosen if name not in NORMAL_ALONE]


def fit_and_predict(method: Method, draw: Draw) -> dict[str, Any]:
    """The report scores these, so a method never sees a test label."""
    if method.name in OUR_SETTINGS:
        runner.prepare_jax()
    classifier = method.loader()(draw.seed, draw.name)
    classifier.fit(*draw.training())
    return {"probabilities": classifier.predict_proba(draw.test()[0]).astype(float).round(6)}


def fit_and_locate(method: Method, draw: Photos) -> dict[str, Any]:
    """As `fit_and_predict`, with the centre of each winning window if the method has one."""
    if method.name in OUR_SETTINGS:
        runner.prepare_jax()
    classifier, start = method.loader()(draw.seed, draw.name), time.process_time()
    images, labels, groups = draw.training()
    (test, truth), classes = draw.test(), np.unique(labels)
    columns: Any = slice(None)
    if method.name in NORMAL_ALONE:  # their classes are the normal one, and then all others
        kept, columns = labels == NORMAL, (classes != NORMAL).astype(int)
        images, labels, groups = (
            images[kept],
            labels[kept],
            None if groups is None else groups[kept],
        )
    if method.name not in OUR_SETTINGS:  # the peers count their classes from 0
        labels = np.unique(labels, return_inverse=True)[1]
    classifier.fit(images, labels, groups)
    result: dict[str, Any] = {"core_seconds": time.process_time() - start}
    if method.name not in OUR_SETTINGS:
        return result | {"probabilities": classifier.predict_proba(test)[:, columns].round(6)}
    from poolcnn import locate
    from poolcnn.classifier.reports.summary import describe_choice

    answers, is_normal = locate(classifier, test), classes[truth] == NORMAL
    if method.name == "poolcnn" and is_normal.any():
        result["stopped"] = stopped_shares(classifier, test[is_normal], test[~is_normal])
    return result | {
        "probabilities": np.array([each.probabilities[columns] for each in answers]),
        "centres": np.reshape([each.window for each in answers], (-1, 2, 2)).mean(axis=1).round(1),
        "unlike": [each.unlike for each in answers],
        "choice": describe_choice(classifier.model_),
        "promise": _promise(classifier.model_),
    }


def _promise(model: Any) -> dict[str, Any] | None:
    """What the fit's report says of the threshold that catches nine in ten defects."""
    from poolcnn.classifier.reports.scores import wilson

    held, normal = model.held_out, model.normal
    if not (held and held.has_two_classes) or len(model.classes) > 2 or normal is None:
        return None
    trade = held.tradeoff(normal, held.threshold_to_catch(normal, 0.9))
    return {
        "normal": normal,
        "threshold": trade.threshold,
        "caught": wilson(trade.caught / trade.defects, held.specimens[held.labels != normal]),
        "alarms": wilson(trade.false_alarms / trade.normals, held.specimens[held.labels == normal]),
    }


def cold_fit(method: Method, draw: Draw) -> dict[str, Any]:
    (cores,) = processes.all_cores()
    with processes.fresh([cores]) as side_by_side:
        (seconds,) = side_by_side(
            import_and_fit, [(method, draw.seed, draw.name, *draw.training())]
        )
    return seconds | {"cores": len(cores)}


def _job(function: Any, method: Method, draw: Draw | Photos) -> Job:
    labels = {"name": method.name, "set": draw.name, "n": draw.size, "seed": draw.seed}
    return Job(function, {"method": method, "draw": draw}, labels)

"""`poolcnn fit`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..cache import enable_compilation_cache
from ..classifier.data.labelled import Data, Labelled
from ..classifier.data.sources import read_data
from ..classifier.estimator import PoolCNNClassifier
from ..classifier.reports.summary import describe_cap, describe_doubt, describe_tradeoffs
from ..classifier.reports.trial import fit_and_evaluate
from ..datasets import shapes
from ..files.models import save
from .report import print_parts, print_report
from .terminal import note, staged_progress_bar

_SHAPES_TRAIN, _SHAPES_TEST = 200, 10_000


def read_sources(sources: list[Path] | None, samples: int | None, seed: int, **names: Any) -> Data:
    """The data that the arguments name."""
    if not sources:
        train, test = shapes(samples or _SHAPES_TRAIN, seed), shapes(_SHAPES_TEST, seed + 1)
        return Data(Labelled(*train), Labelled(*test))
    data = read_data(*sources, **names)
    if samples is None:
        return data
    if samples > len(data.train):
        raise ValueError(f"--samples {samples}: there are {len(data.train):,} training images.")
    drawn = np.random.default_rng(seed).choice(len(data.train), samples, replace=False)
    return replace(data, train=data.train[np.sort(drawn)])


def run_fit(
    data: Data,
    output: Path | None,
    page: Path | None,
    seed: int,
    threshold: dict[str, Any],
    **params: Any,
) -> None:
    """Fit a classifier with these parameters, save it, and report its error on unseen images."""
    enable_compilation_cache()
    note(*data.notes)
    classifier = PoolCNNClassifier(random_state=seed, **params)
    with staged_progress_bar("Reading") as progress:
        trial = fit_and_evaluate(
            classifier,
            data,
            refit=bool(output),
            seed=seed,
            threshold=threshold,
            note=note,
            progress=progress,
        )
    model = trial.classifier.model_
    if output:  # before the report, which ends the command if nobody reads it
        save(trial.classifier, output)
        note(f"Saved {output}, trained on {len(data.train):,} images{describe_cap(model)}.")
    else:
        note("The model was not saved; add -o MODEL to keep it.")
    if page:
        from ..classifier.reports.page import write_report

        write_report(trial, page)
        note(f"Saved {page}.")
    print_parts(describe_doubt(model))
    if trial.evaluation:
        print_report(model, trial.evaluation, trial.part)
    print_parts(describe_tradeoffs(model, model.held_out))

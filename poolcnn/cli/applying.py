"""The commands that use a saved model. Each imports only what it needs, so `predict` is quick."""

import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from ..atomic import write_atomically
from ..cache import enable_compilation_cache
from ..classifier.data.predictions import write_predictions
from ..classifier.model.answers import Answer
from ..classifier.model.locating import Window, winning_window
from ..classifier.model.model import Model
from ..classifier.model.predicting import Predictions, predict_paths
from ..files.models import load, load_model, save
from ..networks.network import Network
from ..text import printable
from .terminal import note, progress_bar

if TYPE_CHECKING:
    from ..classifier.data.labelled import Labelled
    from ..classifier.estimator import PoolCNNClassifier
    from ..classifier.reports.scores import Evaluation


def run_evaluate(
    path: Path, source: Path, label: str | None, group: str | None, page: Path | None
) -> None:
    """Report on the test part of the data, or on all of it if there is none."""
    from ..classifier.reports.summary import describe_tradeoffs
    from .report import print_parts, print_report

    model = _model(path)
    part, evaluation = _evaluated(model, source, label, group)
    if page:
        from ..classifier.reports.page import write_page
        from ..classifier.reports.scores import Scored

        scored = Scored(part, evaluation.predictions.rows, evaluation.predictions.probabilities)
        write_page(page, model, evaluation, "labelled", scored)
        note(f"Saved {page}.")
    print_report(model, evaluation, "labelled")
    print_parts(describe_tradeoffs(model, evaluation.predictions, "labelled"))


def run_predict(path: Path, inputs: list[Path], every_class: bool, with_unlike: bool) -> None:
    """Print a row for every image that can be read, and then name the others and fail."""
    model = _model(path)
    with progress_bar("Predicting") as progress:
        found = predict_paths(model, inputs, progress)
    names = [f"probability_{printable(name)}" for name in model.classes.tolist()]

    def extra(answer: Answer) -> list[object]:
        return [f"{share:.6f}" for share in answer.probabilities] if every_class else []

    _print_rows(found, names * every_class, extra, with_unlike)


def run_locate(
    path: Path, inputs: list[Path], folder: Path | None, places: bool, with_unlike: bool
) -> None:
    """As `run_predict`, with each winning window, which is drawn into `folder` if there is one."""
    model = _model(path)
    with progress_bar("Locating") as progress:
        found = predict_paths(model, inputs, progress, windows=True, places=places)
    if folder:
        from ..classifier.reports.overlays import write_overlays

        with progress_bar("Drawing") as progress:
            write_overlays(model, found, folder, progress)
        note(f"Saved {len(found.names):,} pictures in {folder}.")
    _print_rows(
        found, Window._fields, lambda answer: answer.window.in_whole_pixels(), with_unlike, places
    )


def run_info(path: Path) -> None:
    """Print what the file says about its training."""
    from ..classifier.reports.summary import describe_model
    from .report import print_parts

    print_parts(describe_model(load_model(path)))


def run_threshold(
    path: Path, output: Path, on: Path | None, label: str | None, group: str | None, **setting: Any
) -> None:
    """Save a copy of the model with a threshold, and show what that does."""
    from ..classifier.reports.summary import describe_tradeoffs
    from .report import print_parts

    classifier = _classifier(path)
    evaluation = _evaluated(classifier.model_, on, label, group)[1] if on else None
    classifier = classifier.with_threshold(on=evaluation, **setting)
    save(classifier, output)
    note(f"Saved {output}.")
    if evaluation:
        print_parts(describe_tradeoffs(classifier.model_, evaluation.predictions, "labelled"))
    else:
        print_parts(describe_tradeoffs(classifier.model_, classifier.held_out_))


def run_explain(path: Path, image: Path, output: Path) -> None:
    """Save the figure, and print the prediction and the winning window."""
    from ..classifier.reports.explanation import explain
    from ..classifier.reports.figure import draw_explanation

    explanation, content = explain(_model(path), image), io.BytesIO()
    draw_explanation(explanation).savefig(content, format=output.suffix[1:] or "png", dpi=120)
    write_atomically(output, content.getvalue())
    print(f"Predicted {printable(explanation.label)} (probability {explanation.probability:.3f})")
    top, left, bottom, right = winning_window(explanation.maps).in_whole_pixels()
    print(
        f"Best window for {printable(explanation.scored_label)}: rows {top} to {bottom}, "
        f"columns {left} to {right}"
    )
    if explanation.unlike:
        _note_unlike(image)
    note(f"Saved {output}.")


def run_export(path: Path, output: Path) -> None:
    """Save the model as ONNX."""
    from ..files.onnx_export import export_onnx

    export_onnx(load(path), output)
    note(f"Saved {output}.")


def _evaluated(
    model: Model, source: Path, label: str | None, group: str | None
) -> tuple["Labelled", "Evaluation"]:
    from ..classifier.data.sources import read_data
    from ..classifier.reports.evaluation import evaluate

    normal = None if model.normal is None else str(model.classes[model.normal])
    data = read_data(source, label=label, group=group, normal=normal)
    note(*data.notes)
    if data.test:
        note(f"Scoring the test part of {source}.")
    part = data.test or data.train
    with progress_bar("Evaluating"):
        return part, evaluate(model, part.images, part.labels, part.groups)


def _print_rows(
    found: Predictions,
    columns: Sequence[str],
    cells: Callable[[Any], Sequence[object]],
    with_unlike: bool,
    places: bool = False,
) -> None:
    note(*found.notes)
    shown: Callable[[Any], Any] = printable if sys.stdout.isatty() else lambda text: text
    pairs = list(zip(found.names, found.found, strict=True))
    rows = [
        (
            shown(name),
            shown(each.label),
            each.probability,
            *cells(each),
            *[int(each.unlike)] * with_unlike,
        )
        for name, own in pairs
        for each in (own.places if places else [own.answer])
    ]
    if pairs:
        write_predictions(sys.stdout, rows, [*columns, *["unlike"] * with_unlike])
        sys.stdout.flush()
    for name, own in pairs:
        if own.answer.unlike:
            _note_unlike(name)
    if found.problems:
        note(*(f"Error: {problem}" for problem in found.problems))
        raise typer.Exit(1)


def _note_unlike(name: object) -> None:
    note(f"Warning: {name} is unlike the training images, so its label is only a guess.")


def _model(path: Path) -> Model:
    model = load_model(path)
    enable_compilation_cache()
    return model


def _classifier(path: Path) -> "PoolCNNClassifier":
    if isinstance(classifier := load(path), Network):
        raise ValueError(f"{path}: this is a bare Network, without classes to set a threshold for.")
    enable_compilation_cache()
    return classifier

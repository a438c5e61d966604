"""The commands that use a saved model. Each imports only what it needs, so `predict` is quick."""

import io
import sys
from pathlib import Path

import typer

from ..atomic import write_atomically
from ..cache import enable_compilation_cache
from ..classifier.model import Model
from ..classifier.predicting import predict_paths
from ..data.predictions import write_predictions
from ..files.models import load, load_model
from ..text import printable
from .terminal import note, progress_bar


def run_evaluate(path: Path, source: Path, label: str | None, group: str | None) -> None:
    """Report on the test part of the data, or on all of it if there is none."""
    from ..data.sources import read_data
    from ..judging.evaluation import evaluate
    from .report import print_report

    model, data = _model(path), read_data(source, label=label, group=group)
    note(*data.notes)
    if data.test:
        note(f"Scoring the test part of {source}.")
    part = data.test or data.train
    with progress_bar("Evaluating"):
        evaluation = evaluate(model, part.images, part.labels, part.groups)
    print_report(evaluation, "labelled")


def run_predict(path: Path, inputs: list[Path]) -> None:
    """Print a row for every image that can be read, and then name the others and fail."""
    model = _model(path)
    with progress_bar("Predicting") as progress:
        found = predict_paths(model, inputs, progress)
    note(*found.notes)
    classes = model.classes.tolist()
    rows = [
        (name, classes[row.argmax()], float(row.max()))
        for name, row in zip(found.names, found.probabilities, strict=True)
    ]
    if sys.stdout.isatty():
        rows = [(printable(name), printable(label), share) for name, label, share in rows]
    if rows:
        write_predictions(sys.stdout, rows)
        sys.stdout.flush()
    if found.problems:
        note(*(f"Error: {problem}" for problem in found.problems))
        raise typer.Exit(1)


def run_explain(path: Path, image: Path, output: Path) -> None:
    """Save the figure, and print the prediction and the winning windows."""
    from ..judging.explanation import explain
    from ..judging.figure import draw_explanation

    explanation, content = explain(_model(path), image), io.BytesIO()
    draw_explanation(explanation).savefig(content, format=output.suffix[1:] or "png", dpi=120)
    write_atomically(output, content.getvalue())
    print(f"Predicted {printable(explanation.label)} (probability {explanation.probability:.3f})")
    for top, left, bottom, right in (score_map.winner for score_map in explanation.maps):
        print(
            f"Best window for {printable(explanation.scored_label)}: rows {round(top)} to "
            f"{round(bottom)}, columns {round(left)} to {round(right)}"
        )
    note(f"Saved {output}.")


def run_export(path: Path, output: Path) -> None:
    """Save the model as ONNX."""
    from ..files.onnx_export import export_onnx

    export_onnx(load(path), output)
    note(f"Saved {output}.")


def _model(path: Path) -> Model:
    model = load_model(path)
    enable_compilation_cache()
    return model

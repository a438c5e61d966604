"""The commands that use a saved model."""

import io
import sys
from pathlib import Path
from typing import Any

from ..atomic import write_atomically
from ..cache import enable_compilation_cache
from ..classifier.estimator import PoolCNNClassifier
from ..data.folders import find_images
from ..data.npz import read_unlabelled
from ..data.sources import read_data
from ..data.tables import write_predictions
from ..files.models import load
from ..files.onnx_export import export_onnx
from ..judging.evaluation import evaluate
from ..judging.explanation import explain
from .report import print_report
from .terminal import note, printable, progress_bar

_IMAGES_A_STEP = 1024


def run_evaluate(model: Path, source: Path) -> None:
    """Report on the test part of the data, or on all of it if there is none."""
    classifier, data = _classifier(model), read_data(source)
    note(*data.notes)
    if data.test:
        note(f"Scoring the test part of {source}.")
    part = data.test or data.train
    with progress_bar("Evaluating"):
        evaluation = evaluate(classifier, part.images, part.labels, part.groups)
    print_report(evaluation, "labelled")


def run_predict(model: Path, paths: list[Path]) -> None:
    """Print a row for every image, or none if an image cannot be read."""
    classifier = _classifier(model)
    batches = _find_batches(paths)
    classes, total = classifier.classes_.tolist(), sum(len(names) for names, _ in batches)
    rows = []
    with progress_bar("Predicting") as progress:
        for names, images in batches:
            for start in range(0, len(names), _IMAGES_A_STEP):
                step = slice(start, start + _IMAGES_A_STEP)
                probabilities = classifier.predict_proba(images[step])
                for name, row in zip(names[step], probabilities, strict=True):
                    rows.append((name, classes[row.argmax()], float(row.max())))
                progress(len(rows) / total)
    if sys.stdout.isatty():
        rows = [(printable(name), printable(label), share) for name, label, share in rows]
    write_predictions(sys.stdout, rows)


def run_explain(model: Path, image: Path, output: Path) -> None:
    """Print the prediction and the winning windows, and save the figure."""
    from ..judging.figure import draw_explanation  # Matplotlib takes a second to import

    explanation, content = explain(_classifier(model), image), io.BytesIO()
    draw_explanation(explanation).savefig(content, format=output.suffix[1:] or "png", dpi=120)
    write_atomically(output, content.getvalue())
    print(f"Predicted {printable(explanation.label)} (probability {explanation.probability:.3f})")
    for top, left, bottom, right in (score_map.winner for score_map in explanation.maps):
        print(
            f"Best window for {printable(explanation.scored_label)}: rows {round(top)} to "
            f"{round(bottom)}, columns {round(left)} to {round(right)}"
        )
    note(f"Saved {output}.")


def run_export(model: Path, output: Path) -> None:
    """Save the model as ONNX."""
    export_onnx(_classifier(model), output)
    note(f"Saved {output}.")


def _classifier(path: Path) -> PoolCNNClassifier:
    model = load(path)
    if not isinstance(model, PoolCNNClassifier):
        raise ValueError(
            f"{path}: this is a bare Network, without classes; open it with poolcnn.load in Python."
        )
    enable_compilation_cache()
    return model


def _find_batches(paths: list[Path]) -> list[tuple[list[str], Any]]:
    """Names with their images, in the order given. Neighbouring files share a batch."""
    batches: list[tuple[list[str], Any]] = []
    for path in paths:
        if path.suffix.lower() == ".npz" and not path.is_dir():
            key, array = read_unlabelled(path)
            batches.append(([f"{path}:{key}[{index}]" for index in range(len(array))], array))
            continue
        files, notes = find_images(path) if path.is_dir() else ([path], [])
        note(*notes)
        if not batches or not isinstance(batches[-1][1], list):
            batches.append(([], []))
        batches[-1][0].extend(map(str, files))
        batches[-1][1].extend(files)
    return batches

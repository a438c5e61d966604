"""The commands and their options. Each imports what it needs when it runs, so `--help` is quick."""

import gc
import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..endings import MODEL, check_ending
from .terminal import one_line_errors

app = typer.Typer(
    help="Train and apply small convolutional image classifiers.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_DATA = "A folder of class folders, a table (.csv or .xlsx) of paths and labels, or an .npz file."

Model = Annotated[Path, Argument(metavar="MODEL", help="A file written by `poolcnn fit -o`.")]
Label = Annotated[
    str | None,
    Option(metavar="COLUMN", help="A table's column of labels. Default: found by its name."),
]
Group = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="A table's column that says which images show the same object. Default: found by its "
        "name, or else a class's subfolders if it has five or more. '' uses no groups.",
    ),
]
Unlike = Annotated[
    bool, Option("--unlike", help="Add a column that is 1 for an image unlike any in training.")
]
Paths = Annotated[
    list[Path], Argument(metavar="PATH", help="Images, folders of images, or .npz files.")
]
Probability = Annotated[
    float | None,
    Option(
        "--threshold",
        metavar="P",
        help="Report a defect if its probability is at least P.",
    ),
]
Catch = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="Set the threshold to catch this share of the defects, such as 0.95.",
    ),
]
FalseAlarms = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="Set the threshold to reject at most this share of the normal images, such as 0.05.",
    ),
]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Write a page with the scores and the mistakes.")
]
Normal = Annotated[
    str | None,
    Option(
        metavar="LABEL",
        help="The class without defects. `fit` can learn from it alone. Default: the class named "
        "good, ok or normal, or else one with at least 60% of the images.",
    ),
]


def main(args: Sequence[str] | None = None) -> None:
    """Run the command line, and exit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Paths leave as they came, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    with one_line_errors():
        app(args, prog_name="poolcnn")


@contextmanager
def _lasting_imports() -> Iterator[None]:
    """JAX's modules live until the end, so searching them for garbage, now or at exit, is waste."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"poolcnn {version('poolcnn')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def fit(
    data: Annotated[
        list[Path] | None,
        Argument(metavar="DATA", help=f"{_DATA} Several are joined. Default: built-in shapes."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="MODEL", help="Save the model here.")
    ] = None,
    label: Label = None,
    group: Group = None,
    samples: Annotated[
        int | None,
        Option(
            "--samples",
            "-n",
            metavar="N",
            min=2,
            help="Train on this many of the images, drawn at random. Default: all, or 200 shapes.",
        ),
    ] = None,
    size: Annotated[
        str | None,
        Option(
            metavar="SIDE|HxW",
            help="Resize each image's longer side to this many pixels, and classify it whole. "
            "Default: its own size, from 16 to 64; larger images are also searched window by "
            "window.",
        ),
    ] = None,
    scale: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Search each image window by window at this share of its size; 1 is the full "
            "size. Default: chosen from the data.",
        ),
    ] = None,
    pretrained: Annotated[
        bool,
        Option(
            "--pretrained",
            help="Learn from the features of DINOv2-small, which is downloaded once (88 MB).",
        ),
    ] = False,
    backbone: Annotated[
        str | None,
        Option(metavar="FOLDER", help="As --pretrained, with the DINOv2 network in this folder."),
    ] = None,
    threshold: Probability = None,
    catch: Catch = None,
    false_alarms: FalseAlarms = None,
    normal: Normal = None,
    report: Report = None,
    steps: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Training steps. Default: chosen from the data."),
    ] = None,
    networks: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="The most networks in the ensemble. Below 8 it has no guards (anomaly "
            "detectors). Default: 8, and more for large images.",
        ),
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", min=0, max=2**31 - 1, help="The seed of every random choice.")
    ] = 0,
) -> None:
    """Train a classifier, and report its error on unseen images."""
    from .arguments import check_output, check_report, parse_size, parse_threshold

    image_size, setting = parse_size(size), parse_threshold(threshold, catch, false_alarms, normal)
    if report:
        check_report(report, output, *data or [])
    if output:
        check_output(output, *data or [])
        check_ending(output, MODEL)
    from .fitting import read_sources, run_fit

    labelled = read_sources(data, samples, seed, label=label, group=group, normal=normal)
    run_fit(
        labelled,
        output,
        report,
        seed,
        setting,
        image_size=image_size,
        scale=scale,
        pretrained=backbone or pretrained,
        steps=steps,
        n_networks=networks,
    )


@app.command()
def evaluate(
    model: Model,
    data: Annotated[Path, Argument(metavar="DATA", help=_DATA)],
    label: Label = None,
    group: Group = None,
    report: Report = None,
) -> None:
    """Report a model's error on new labelled images."""
    from .arguments import check_report

    if report:
        check_report(report, model, data)
    from .applying import run_evaluate

    run_evaluate(model, data, label, group, report)


@app.command()
def predict(
    model: Model,
    paths: Paths,
    every_class: Annotated[
        bool, Option("--probabilities", help="Add a column with each class's probability.")
    ] = False,
    unlike: Unlike = False,
) -> None:
    """Print path, label and probability for each image, as CSV."""
    with _lasting_imports():
        from .applying import run_predict

    run_predict(model, paths, every_class, unlike)


@app.command()
def locate(
    model: Model,
    paths: Paths,
    overlays: Annotated[
        Path | None, Option(metavar="FOLDER", help="Save each image here with its label and box.")
    ] = None,
    every_place: Annotated[
        bool,
        Option(
            "--all",
            help="Print a row for each place over the threshold and for each image unlike any in "
            "training, and none for an image that passes.",
        ),
    ] = False,
    unlike: Unlike = False,
) -> None:
    """Print each image's label and a box around the evidence, as CSV."""
    with _lasting_imports():
        from .applying import run_locate

    run_locate(model, paths, overlays, every_place, unlike)


@app.command()
def info(model: Model) -> None:
    """Show what a model was trained on and how well it did."""
    from .applying import run_info

    run_info(model)


@app.command("threshold")
def set_threshold(
    model: Model,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="MODEL", help="Save the model here. Default: in place."),
    ] = None,
    on: Annotated[
        Path | None,
        Option(
            metavar="DATA",
            help="Choose the threshold on these new labelled images. Default: on the "
            "cross-validated training images.",
        ),
    ] = None,
    label: Label = None,
    group: Group = None,
    threshold: Probability = None,
    catch: Catch = None,
    false_alarms: FalseAlarms = None,
    normal: Normal = None,
) -> None:
    """Trade missed defects against false alarms, without retraining."""
    from .arguments import check_output, parse_threshold

    if not (setting := parse_threshold(threshold, catch, false_alarms, normal)):
        raise ValueError(
            "Give --threshold, --catch or --false-alarms; `poolcnn info` shows what they would do."
        )
    check_output(output or model, on)
    from .applying import run_threshold

    run_threshold(model, output or model, on, label, group, **setting)


@app.command()
def explain(
    model: Model,
    image: Annotated[Path, Argument(metavar="IMAGE", help="An image file.")],
    output: Annotated[
        Path,
        Option(
            "--output", "-o", metavar="PNG", help="Save the figure here, as .png, .pdf or .svg."
        ),
    ],
) -> None:
    """Draw where in an image the model found its evidence."""
    from .arguments import check_output

    check_output(output, model, image)
    from .applying import run_explain

    run_explain(model, image, output)


@app.command()
def export(
    model: Model,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.onnx", help="Save the ONNX file here.")
    ],
) -> None:
    """Write a model as ONNX, with its preprocessing and class names."""
    from .arguments import check_output

    check_output(output, model)
    from .applying import run_export

    run_export(model, output)

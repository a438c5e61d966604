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
        help="A table's column of specimens; '' uses neither a column nor a class's subfolders. "
        "Default: found by its name.",
    ),
]
Paths = Annotated[
    list[Path], Argument(metavar="PATH...", help="Images, folders of images, or .npz files.")
]
Probability = Annotated[
    float | None,
    Option(
        "--threshold",
        metavar="P",
        help="Say the normal class unless the others reach this probability.",
    ),
]
Catch = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="Set the threshold that catches this share of the held-out defects, such as 0.95.",
    ),
]
FalseAlarms = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="Set the threshold that stops this share of the held-out normal images, such as 0.05.",
    ),
]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Write a page with the figures and the mistakes.")
]
Normal = Annotated[
    str | None,
    Option(
        metavar="LABEL",
        help="The class that raises no alarm; a fit needs no other. Default: good, ok, normal or a "
        "clear majority.",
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
        Argument(metavar="DATA...", help=f"{_DATA} Several are joined. Default: built-in shapes."),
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
            help="Read the images through one window, at this working size in pixels. Default: "
            "their own size, but at least 16; above 64, several views are averaged.",
        ),
    ] = None,
    scale: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Score many windows at this share of the images' size. Default: several scales.",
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
            help="Average at most this many networks. Default: 8, or 4 for each view if large.",
        ),
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", min=0, max=2**31 - 1, help="Seeds every random choice.")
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
    """Report a model's error on labelled images that it was not trained on."""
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
    unlike: Annotated[
        bool, Option("--unlike", help="Add a column that is 1 for an image unlike any in training.")
    ] = False,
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
        Path | None, Option(metavar="FOLDER", help="Save each image here with its verdict drawn.")
    ] = None,
    every_place: Annotated[
        bool, Option("--all", help="Print a row for each place that is over the threshold.")
    ] = False,
) -> None:
    """Print each image's label and its winning window, as CSV."""
    with _lasting_imports():
        from .applying import run_locate

    run_locate(model, paths, overlays, every_place)


@app.command()
def info(model: Model) -> None:
    """Say what a model was trained on, what was chosen, and how well it did."""
    from .applying import run_info

    run_info(model)


@app.command("threshold")
def set_threshold(
    model: Model,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="MODEL", help="Save it here. Default: the same file."),
    ] = None,
    on: Annotated[
        Path | None,
        Option(
            metavar="DATA", help="Choose it on these new labelled images, not on held-out ones."
        ),
    ] = None,
    label: Label = None,
    group: Group = None,
    threshold: Probability = None,
    catch: Catch = None,
    false_alarms: FalseAlarms = None,
    normal: Normal = None,
) -> None:
    """Store a threshold in a model, without training it again."""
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
    output: Annotated[Path, Option("--output", "-o", metavar="PNG", help="Save the figure here.")],
) -> None:
    """Draw an image's score map and the window that won."""
    from .arguments import check_output

    check_output(output, model, image)
    from .applying import run_explain

    run_explain(model, image, output)


@app.command()
def export(
    model: Model,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.onnx", help="Save it here.")],
) -> None:
    """Write a model as ONNX, with its preprocessing and class names."""
    from .arguments import check_output

    check_output(output, model)
    from .applying import run_export

    run_export(model, output)

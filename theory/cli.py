"""The command line. It imports JAX only once a command runs, so `--help` is quick."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console

import poolcnn
import theory
from poolcnn.cli.arguments import check_output
from poolcnn.cli.terminal import note, one_line_errors, printable, progress_bar

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def check(
    context: typer.Context,
    cases: Annotated[int, typer.Option(min=1, help="Generated cases for each check.")] = 100,
    compiled: Annotated[
        int, typer.Option(min=0, help="How many of them also run through JAX, which is slower.")
    ] = 2,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other cases.")] = 0,
) -> None:
    """Without a command, check the paper's lemmas on generated cases, and exit 1 if one fails."""
    if context.invoked_subcommand:
        return
    from .checks import runner, table

    reports = []
    with progress_bar("Checking") as progress:
        for lemma in runner.CHECKS:
            reports.append(runner.run_check(lemma, cases, compiled, seed))
            progress(len(reports) / len(runner.CHECKS))
    Console(width=table.WIDTH).print(table.report_table(reports))
    typer.echo(table.LEGEND)
    failed = [report for report in reports if report.failure]
    if failed:
        note(*(f"Lemma {report.check.title} fails on {report.failure}" for report in failed))
        raise typer.Exit(1)
    typer.echo(f"All {sum(len(report.passed) for report in reports):,} cases hold.")


@app.command()
def rewrite(
    model: Annotated[
        Path,
        typer.Argument(metavar="MODEL", help="An .onnx file, or a saved classifier or network."),
    ],
    to: Annotated[
        Literal["subsample", "late-subsample"],
        typer.Option(help="Replace max-pooling (F₂), or also move all strides to the end (F₃)."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the result.")],
    construction: Annotated[
        Literal["lean", "paper"],
        typer.Option(help="Our small form of Lemma 1, or the paper's. ONNX files take only ours."),
    ] = "lean",
    dense_filters: Annotated[
        bool,
        typer.Option("--dense-filters", help="ONNX: pool without grouped or dilated convolutions."),
    ] = False,
    dense_map: Annotated[
        bool,
        typer.Option(
            "--dense-map", help="ONNX, late-subsample: also output features at every pixel."
        ),
    ] = False,
    input_shape: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=1x3x64x64", help="ONNX: check the result with an input of this shape."
        ),
    ] = None,
    time_limit: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", help="ONNX: how long one run of MODEL may take in the check."
        ),
    ] = 20,
) -> None:
    """Replace max-pooling by convolutions, with the same outputs."""
    with one_line_errors():
        check_output(output, model)
        if model.suffix.lower() != ".onnx":
            if dense_filters or dense_map or input_shape:
                raise ValueError(
                    "--dense-filters, --dense-map and --input-shape are for files named *.onnx."
                )
            _rewrite_saved(
                model, output, partial(theory.rewrite, family=to, construction=construction)
            )
            return
        if construction != "lean":
            raise ValueError("ONNX files take the lean form of Lemma 1; leave out --construction.")
        shapes = dict(map(_parse_shape, input_shape or []))
        options = {"dense_filters": dense_filters, "dense_map": dense_map}
        try:
            result = theory.rewrite_onnx(
                model, to, output, input_shapes=shapes, time_limit=time_limit, **options
            )
        except ValueError as error:
            raise ValueError(f"{model}: {error}") from None
    for line in str(result).split("\n"):
        typer.echo(printable(line))


def _parse_shape(text: str) -> tuple[str, tuple[int, ...]]:
    if not (match := re.fullmatch(r"(.+)=(\d+(?:[x×,]\d+)*)", text)):
        raise ValueError(f"--input-shape {text}: give a name and sizes, such as images=1x3x64x64.")
    return match[1], tuple(map(int, re.findall(r"\d+", match[2])))


def _rewrite_saved(
    model: Path, output: Path, change: "Callable[[poolcnn.Network], poolcnn.Network]"
) -> None:
    source = poolcnn.load(model)
    result = change(source) if isinstance(source, poolcnn.Network) else source.map_networks(change)
    poolcnn.save(result, output)
    note(f"{model}: {_describe(source)}", f"{output}: {_describe(result)}")


def _describe(model: "poolcnn.Network | poolcnn.PoolCNNClassifier") -> str:
    networks = (model,) if isinstance(model, poolcnn.Network) else model.networks_
    layers = sum(len(net.convolutions) for net in networks)
    return f"{layers:,} convolutions, {sum(net.weight_count for net in networks):,} weights"

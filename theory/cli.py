"""The command line. It imports JAX only once a command runs, so `--help` is quick."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console

import poolcnn
import theory
from poolcnn.cli.arguments import check_output
from poolcnn.cli.terminal import note, one_line_errors, progress_bar

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def check(
    context: typer.Context,
    cases: Annotated[int, typer.Option(min=1, help="Generated cases for each check.")] = 100,
    compiled: Annotated[
        int, typer.Option(min=0, help="How many of them also run through JAX, at a compile each.")
    ] = 2,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other cases.")] = 0,
) -> None:
    """Check the paper's lemmas on generated cases. The exit status is 1 if one fails."""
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
        note(*(f"Lemma {report.check.name} fails on {report.failure}" for report in failed))
        raise typer.Exit(1)
    typer.echo(f"All {sum(len(report.passed) for report in reports):,} cases hold.")


@app.command()
def rewrite(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A saved classifier or network.")],
    to: Annotated[Literal["subsample", "late-subsample"], typer.Option(help="F₂ or F₃.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the result.")],
    construction: Annotated[
        Literal["lean", "paper"], typer.Option(help="Which form of Lemma 1 to use.")
    ] = "lean",
) -> None:
    """Rewrite a saved model without max-pooling, so that it computes the same function."""
    change = partial(theory.rewrite, family=to, construction=construction)
    with one_line_errors():
        check_output(output, model)
        source = poolcnn.load(model)
        result = (
            change(source) if isinstance(source, poolcnn.Network) else source.map_networks(change)
        )
        poolcnn.save(result, output)
    note(f"{model}: {_describe(source)}", f"{output}: {_describe(result)}")


def _describe(model: "poolcnn.Network | poolcnn.PoolCNNClassifier") -> str:
    networks = (model,) if isinstance(model, poolcnn.Network) else model.networks_
    layers = sum(len(net.convolutions) for net in networks)
    return f"{layers:,} convolutions, {sum(net.weight_count for net in networks):,} weights"

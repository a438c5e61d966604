"""An evaluation as text."""

from rich.cells import cell_len

from ..judging.evaluation import Evaluation
from .terminal import note, printable


def print_report(evaluation: Evaluation, kind: str) -> None:
    """Print the figures on stdout. `kind` says what images they were measured on."""
    names = [printable(name) for name in evaluation.classes]
    known = evaluation.confusion.shape[1]
    if names[known:]:
        note(f"The model has no class {', '.join(names[known:])}; those images count as errors.")

    low, high = evaluation.interval
    print(
        f"Error rate: {evaluation.error:.2%} on {evaluation.count:,} {kind} images "
        f"(95% interval {low:.2%} to {high:.2%})"
    )
    print(f"Majority-class error: {evaluation.majority_error:.2%}")
    print(f"Brier score: {evaluation.brier_score:.4f}")
    print(f"Calibration error: {evaluation.calibration_error:.4f}\n")

    recall = {printable(name): f"{share:.1%}" for name, share in evaluation.recall.items()}
    table = [["true \\ predicted", *names[:known], "recall"]]
    for name, counts in zip(names, evaluation.confusion, strict=True):
        table.append([name, *map(str, counts), recall.get(name, "-")])
    print(_aligned(table), flush=True)


def _aligned(table: list[list[str]]) -> str:
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        gaps = [" " * (width - cell_len(cell)) for width, cell in zip(widths, row, strict=True)]
        numbers = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
        lines.append("  ".join([row[0] + gaps[0], *numbers]))
    return "\n".join(lines)

"""Reports as a table."""

from collections.abc import Iterable

from rich import box
from rich.table import Table

from .case import ARITHMETICS
from .runner import Report

COLUMNS = (
    "Lemma",
    "Cases",
    "Compiled",
    "Distinct",
    "Largest difference or least slack",
    "Before",
    "After",
)
WIDTH = 120  # enough for every row, so a narrow terminal cuts no figure short
LEGEND = (
    "Compiled: the cases that also ran through poolcnn's forward pass; all ran through NumPy.\n"
    "Distinct: different architectures, whatever their weights and image size.\n"
    "Difference: relative to the largest output; exact / float64 / float32 arithmetic.\n"
    "Slack: the share of a bound that was not used.\n"
    "Before, After: convolutions × channels in the largest case.\n"
    "17: only that truncation does no harm. Its bound on the error has an unknown constant.\n"
    "18: only that `approximate` keeps its stated error, not the lemma's rate or its networks."
)


def report_table(reports: Iterable[Report]) -> Table:
    """One row a check, in Markdown."""
    table = Table(*COLUMNS, box=box.MARKDOWN)
    for report in reports:
        outcomes = [outcome for _, outcome in report.passed]
        sizes = [(o.after, o.before or ()) for o in outcomes if o.after]
        after, before = max(sizes, default=((), ()))
        table.add_row(
            report.check.title,
            f"{len(outcomes) + bool(report.failure):,}",
            f"{report.compiled:,}",
            f"{len({outcome.architecture for outcome in outcomes}):,}",
            _finding(report),
            "×".join(map(str, before)),
            "×".join(map(str, after)),
        )
    return table


def _finding(report: Report) -> str:
    if report.failure:
        return "FAILED"
    slacks = [outcome.slack for _, outcome in report.passed if outcome.slack is not None]
    if slacks:
        return f"slack {min(slacks):.0%}"
    if not report.check.builds_network:
        return "equal"
    differences = (
        [o.difference for used, o in report.passed if used is kind and o.difference is not None]
        for kind in ARITHMETICS
    )
    return " / ".join(f"{max(values):.1g}" if values else "-" for values in differences)

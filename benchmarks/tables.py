"""Tables as Markdown, CSV and LaTeX, and the report that holds them."""

import csv
import dataclasses
import functools
import importlib.metadata
import io
import platform
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.results import Record
from theory.measuring.intervals import MISSING

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {subscript: f"$_{digit}$" for digit, subscript in enumerate("₀₁₂₃₄")}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "×": r"$\times$", "±": r"$\pm$", "−": "$-$", "–": "--"}
)


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows of text under a header. `name` is the stem of the table's files."""

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        """Return a pipe table."""
        lines = self.header, ["---"] * len(self.header), *self.rows
        cells = ([cell.replace("|", r"\|") for cell in line] for line in lines)
        return "\n".join(f"| {' | '.join(line)} |" for line in cells)

    def csv(self) -> str:
        """Return comma-separated values."""
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([self.header, *self.rows])
        return text.getvalue()

    def latex(self) -> str:
        """Return a `tabular` that needs no package."""
        header, *rows = (
            " & ".join(cell.translate(_LATEX) for cell in line) + r" \\"
            for line in (self.header, *self.rows)
        )
        begin = rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}"
        return "\n".join([begin, header, r"\hline", *rows, r"\end{tabular}", ""])


def write_report(folder: Path, *parts: str | Table) -> None:
    """Print paragraphs and tables as Markdown, and write `report.md` and each table's files."""
    folder.mkdir(parents=True, exist_ok=True)
    for table in parts:
        if isinstance(table, Table):
            for suffix, text in (
                ("md", table.markdown()),
                ("csv", table.csv()),
                ("tex", table.latex()),
            ):
                (folder / f"{table.name}.{suffix}").write_text(text, encoding="utf-8")
    report = "\n\n".join(part.markdown() if isinstance(part, Table) else part for part in parts)
    (folder / "report.md").write_text(report + "\n", encoding="utf-8")
    print(report)


def median_iqr(values: Sequence[float], digits: int = 3) -> str:
    """Return the cell "median (interquartile range) [number of values]"."""
    if not values:
        return MISSING
    lower, median, upper = np.percentile(values, [25, 50, 75])
    return f"{median:.{digits}f} ({upper - lower:.{digits}f}) [{len(values)}]"


def cost(records: Sequence[Record]) -> str:
    """Return a sentence on the time that the jobs took and the machines that ran them."""
    if not records:
        return "No job has finished."
    minutes = sum(record.seconds for record in records) / 60
    machines = "; ".join(sorted({record.hardware for record in records}))
    return f"{len(records)} jobs took {minutes:.1f} minutes, summed over workers, on {machines}."


@functools.cache
def hardware() -> str:
    """Name this machine's processor and the versions of Python and JAX."""
    cpuinfo = Path("/proc/cpuinfo")  # on Linux, `platform` knows only the architecture
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    processor = next(names, platform.processor() or platform.machine())
    jax = importlib.metadata.version("jax")
    return f"{processor} (Python {platform.python_version()}, JAX {jax})"

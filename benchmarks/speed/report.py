"""The tables of the comparisons. They are made from the stored lines alone, whatever wrote them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Any

import numpy as np

from benchmarks.tables import MISSING, Table

from .bench import OURS
from .frameworks import PACKAGES, Variant

LEGEND = (
    "A cell is the median (interquartile range) of a framework's fastest variant, in steps or "
    "images a second. One without a range is a single trial, far behind the fastest peer's. Every "
    "ratio is poolcnn's speed over that of the fastest peer for that network."
)


@dataclass
class Row:
    """A case, and the result of each variant that was measured on it."""

    name: str
    group: str
    results: dict[Variant, dict[str, Any]] = field(default_factory=dict)

    @property
    def fastest(self) -> dict[str, Variant]:
        """The best variant of each framework."""
        return {variant.framework: variant for variant in sorted(self.results, key=self.rate)}

    @property
    def fastest_peer(self) -> str | None:
        """The other framework that has the best variant."""
        peers = [variant for variant in self.results if variant.framework != OURS]
        return max(peers, key=self.rate).framework if peers else None

    @property
    def ratio(self) -> float | None:
        best, peer = self.fastest, self.fastest_peer
        return self.rate(best[OURS]) / self.rate(best[peer]) if peer and OURS in best else None

    def rate(self, variant: Variant) -> float:
        return float(np.median(self.results[variant]["rates"]))

    def cell(self, framework: str) -> str:
        if (variant := self.fastest.get(framework)) is None:
            return MISSING
        rates = self.results[variant]["rates"]
        lower, median, upper = np.percentile(rates, [25, 50, 75])
        digits = max(2 - int(np.floor(np.log10(median))), 0)
        spread = f" ({upper - lower:,.{digits}f})" if len(rates) > 1 else ""
        return f"{median:,.{digits}f}{spread}{variant.name.removeprefix(framework)}"


def rows_of(lines: Sequence[dict[str, Any]]) -> list[Row]:
    """One row for each case. Of two lines for one variant, the later counts."""
    rows: dict[str, Row] = {}
    for line in lines:
        if line["job"]["task"] == "time_case":
            settings = line["job"]["settings"]
            case = settings["case"]["Case"]
            group = case.get("group", case["work"]["Work"]["kind"])  # release 0.1.0 had no groups
            row = rows.setdefault(json.dumps(case), Row(case["name"], group))
            row.results[Variant(**settings["variant"]["Variant"])] = line["result"]
    return list(rows.values())


def summary(sections: Mapping[str, Sequence[Row]]) -> Table:
    """A row for each group of cases, which names the peers that were measured on all of them."""
    lines = []
    for section, rows in sections.items():
        for group in dict.fromkeys(row.group for row in rows):
            cases = [row for row in rows if row.group == group]
            peers = [n for n in PACKAGES if n != OURS and all(n in row.fastest for row in cases)]
            ratios = [ratio for row in cases if (ratio := row.ratio)]
            # While a case lacks its ratio, the rest could flatter us.
            whole = len(ratios) == len(cases)
            figures = (times(each(ratios) if whole else None) for each in (geometric_mean, min))
            lines.append([section, group, str(len(cases)), *figures, ", ".join(peers) or MISSING])
    header = ["Section", "Work", "Cases", "Geometric mean", "Worst", "Against the fastest of"]
    return Table("summary", header, lines)


def details(section: str, rows: Sequence[Row]) -> list[Table]:
    """The rates of every case, and what it cost each framework to get there."""
    frameworks = [name for name in PACKAGES if any(name in row.fastest for row in rows)]
    rates = [[row.name, row.group, *map(row.cell, frameworks), times(row.ratio)] for row in rows]
    costs = []
    for name in frameworks:
        found = [row.results[row.fastest[name]] for row in rows if name in row.fastest]
        seconds = [result["compile"] for result in found]
        megabytes = max(result["memory"] for result in found) / 1e6
        costs.append(
            [name, f"{np.median(seconds):.2f}", f"{max(seconds):.2f}", f"{megabytes:,.0f}"]
        )
    header = ["Framework", "Compile, median (s)", "Longest (s)", "Peak memory a process (MB)"]
    return [
        Table(section, ["Network", "Work", *frameworks, "Ratio"], rates),
        Table(f"{section}_costs", header, costs),
    ]


def verbatim(section: str, lines: Sequence[dict[str, Any]]) -> Table:
    """The stored lines of a section that this code does not have."""
    rows = [
        [json.dumps(part, ensure_ascii=False) for part in (line["job"]["settings"], line["result"])]
        for line in lines
    ]
    return Table(section, ["Settings", "Result"], rows)


def times(ratio: float | None) -> str:
    return MISSING if ratio is None else f"{ratio:.2f}×"

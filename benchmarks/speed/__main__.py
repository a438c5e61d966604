"""Time poolcnn beside other frameworks on the same networks, and its commands from cold."""

import argparse
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import results
from benchmarks.options import QUICK_WARNING, add_report_only, count, default_folder, positive
from benchmarks.tables import Table, write_report

from . import commands, compare, comparisons, fits, report
from .bench import Bench, share_the_accelerator
from .frameworks import PACKAGES

SECTIONS = (*comparisons.SECTIONS, commands.SECTION, fits.SECTION)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--sections", nargs="+", choices=SECTIONS, help="default all")
    add("--frameworks", nargs="+", choices=PACKAGES, default=PACKAGES, help="those to measure")
    add("--architectures", type=positive, help="how many to draw from the paper's grid; default 8")
    add("--seed", type=int, default=0, help="of that draw")
    add("--compiled", type=count, default=2, help="rows a table for torch.compile; default 2")
    add("--against", type=Path, metavar="CHECKOUT", help="also time its commands, beside ours")
    add("--quick", action="store_true", help="tiny sizes, only to see that it works")
    add("--out", type=Path, help="default results/speed, or results/quick/speed")
    once = parser.add_mutually_exclusive_group()
    once.add_argument("--redo", action="store_true", help="measure again what is on file")
    add_report_only(once)
    options = parser.parse_args(argv)
    if options.against and not (options.against / "poolcnn" / "__init__.py").is_file():
        parser.error(f"{options.against} is not a checkout of poolcnn")
    return options


def measure(sections: Sequence[str], bench: Bench) -> None:
    for framework in bench.frameworks if set(sections) & set(comparisons.SECTIONS) else []:
        if importlib.util.find_spec(PACKAGES[framework]) is None:
            raise SystemExit(
                f"{PACKAGES[framework]} is not installed; "
                f'run pip install ".[peers]", or leave {framework} out of --frameworks'
            )
    for section in sections:
        if section == commands.SECTION:
            commands.measure(bench)
        elif section == fits.SECTION:
            fits.measure(bench)
        else:
            compare.measure(section, comparisons.SECTIONS[section](bench), bench)


def tabulate(sections: Sequence[str], bench: Bench) -> list[str | Table]:
    stored = {section: lines for section in sections if (lines := bench.stored(section))}
    rows = {name: report.rows_of(stored[name]) for name in stored if name in comparisons.SECTIONS}
    lines = [line for section in stored.values() for line in section]
    machines = "; ".join(sorted({line["hardware"] for line in lines}))
    parts: list[str | Table] = [
        *([QUICK_WARNING] if bench.quick else []),
        *results.provenance(map(results.code_of, lines)),
        f"Measured on {machines}." if lines else "Nothing has been measured.",
    ]
    if rows:
        parts += [report.summary(rows), report.LEGEND]
    for section, lines in stored.items():
        parts.append(f"## {section.capitalize()}")
        if section in rows:
            caption = comparisons.SECTIONS[section].__doc__ or ""
            parts += [caption, *report.details(section, rows[section])]
        elif section == commands.SECTION:
            parts += [commands.LEGEND, commands.table(lines)]
        elif section == fits.SECTION:
            parts += [fits.LEGEND, fits.table(lines)]
        else:
            parts.append(report.verbatim(section, lines))
    return parts


def main(argv: Sequence[str] | None = None) -> None:
    options = parse(argv)
    share_the_accelerator()
    bench = Bench(
        out=options.out or default_folder("speed", options.quick),
        frameworks=list(options.frameworks),
        architectures=options.architectures or (1 if options.quick else 8),
        compiled=options.compiled,
        seed=options.seed,
        quick=options.quick,
        redo=options.redo,
        report_only=options.report_only,
        against=options.against,
    )
    if not options.report_only:
        measure(options.sections or SECTIONS, bench)
    files = sorted(bench.out.glob("*.jsonl"))
    for file in files:
        for sentence in results.inventory(file):
            print(sentence, file=sys.stderr)
    on_file = dict.fromkeys([*SECTIONS, *(file.name.partition(".")[0] for file in files)])
    write_report(bench.out, *tabulate(options.sections or list(on_file), bench))


if __name__ == "__main__":
    main()

"""The command line that the benchmarks share."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import results, runner
from benchmarks.results import Job, Record
from benchmarks.tables import Table, write_report

RESULTS_FILE = "results.jsonl"
QUICK_RUNS = 2
QUICK_WARNING = "**A quick run: its figures mean nothing.**"


class Parser(argparse.ArgumentParser):
    """The shared options of the benchmark `name`, which makes `runs` runs by default."""

    def __init__(self, name: str, description: str | None, runs: int) -> None:
        super().__init__(f"python -m benchmarks.{name}", description=description)
        self.name, self.runs = name, runs
        add = self.add_argument
        add("--quick", action="store_true", help="tiny sizes, only to see that it works")
        add("--runs", type=count, help=f"default {runs}; finished runs are not redone")
        add("--out", type=Path, help=f"default results/{name}, or results/quick/{name}")
        add("--jobs", type=int, default=-1, help="worker processes; default one a core")
        add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
        add_report_only(self)

    def parse(self, argv: Sequence[str] | None = None) -> argparse.Namespace:
        """Parse the arguments and fill in the defaults that depend on `--quick`."""
        options = self.parse_args(argv)
        for name in {"sizes", "families"} & vars(options).keys():
            if len(set(values := getattr(options, name))) < len(values):
                self.error(f"--{name} names a value twice, which would count its runs twice")
        if options.runs is None:
            options.runs = QUICK_RUNS if options.quick else self.runs
        if options.out is None:
            options.out = default_folder(self.name, options.quick)
        return options


def default_folder(name: str, quick: bool) -> Path:
    """Return where a benchmark writes. A quick run must not replace the report of a real one."""
    return Path("results/quick" if quick else "results") / name


def add_report_only(parser: argparse._ActionsContainer) -> None:
    """Add `--report-only [CODE]`. Its value, None in a run, is the `code` for `results.load`."""
    parser.add_argument(
        "--report-only",
        nargs="?",
        const=results.LATEST,
        metavar="CODE",
        help="run nothing; report what this code has finished, or else the last code, or CODE",
    )


def count(text: str) -> int:
    """Read a whole number that is not negative."""
    if int(text) < 0:
        raise argparse.ArgumentTypeError(f"{text} is negative; pass 0 or more")
    return int(text)


def positive(text: str) -> int:
    """Read a whole number from 1 up."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is too small; pass 1 or more")
    return int(text)


def collect(
    jobs: Sequence[Job], options: argparse.Namespace, reuse: Sequence[Path] = ()
) -> list[Record]:
    """Return the jobs' records, after running what is missing unless `--report-only` is set."""
    path = options.out / RESULTS_FILE
    if options.report_only:
        for sentence in results.inventory(path):
            print(sentence, file=sys.stderr)
        return results.load(jobs, *reuse, path, code=options.report_only)
    return runner.run(jobs, path, n_jobs=options.jobs, scheduler=options.scheduler, reuse=reuse)


def finish(
    jobs: Sequence[Job], records: Sequence[Record], options: argparse.Namespace, *parts: str | Table
) -> None:
    """Write the report, and then end with a non-zero status if a job was run and failed."""
    warning = [QUICK_WARNING] if options.quick else []
    warning += results.provenance(record.code for record in records)
    write_report(options.out, *warning, *parts)
    if len(records) < len(jobs) and not options.report_only:
        raise SystemExit(
            f"{len(jobs) - len(records)} of {len(jobs)} jobs failed and are left out; the reasons "
            f"are in {options.out / RESULTS_FILE}. The same command tries them again."
        )

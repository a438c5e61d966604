"""Test error and fit time of poolcnn and of the usual alternatives, on small and large images."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmarks import data, results, runner
from benchmarks.options import add_report_only, count
from benchmarks.results import Record
from benchmarks.tables import write_report

from . import jobs, report
from .draws import SETS, draws
from .methods import TITLES
from .photos import photo_sets

PARTS = ("errors", "times", "photos")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help=data.DATA_HELP)
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="those to measure; default all")
    add("--methods", nargs="+", choices=TITLES, default=TITLES, help="those to measure")
    add(
        "--photos",
        type=Path,
        help="a folder of sets of large images, which are left out without it",
    )
    add("--sets", nargs="+", help=f"default all: {', '.join(SETS)} and those in --photos")
    add("--sizes", nargs="+", type=count, default=[200, 500, 2000], help="default 200 500 2000")
    add("--draws", type=count, default=5, help="default 5")
    add("--seeds", type=count, default=3, help="for each set of large images; default 3")
    add("--jobs", type=int, default=-1, help="worker processes for errors; default one a core")
    add("--out", type=Path, default=Path("results/accuracy"), help="default results/accuracy")
    once = parser.add_mutually_exclusive_group()
    once.add_argument(
        "--redo", action="store_true", help="measure these parts of these methods anew"
    )
    add_report_only(once)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> None:
    options = parse(argv)
    photos = photo_sets(options.photos, options.sets, options.seeds) if options.photos else []
    if unknown := set(options.sets or ()) - {*SETS, *(each.name for each in photos)}:
        raise SystemExit(f"There is no set {min(unknown)!r}; see --help.")
    options.out.mkdir(parents=True, exist_ok=True)
    samples = [
        draw
        for name in SETS
        if name in (options.sets or SETS)
        for draw in draws(name, options.data, options.sizes, options.draws)
    ]
    records: dict[str, list[Record]] = {part: [] for part in PARTS}
    cache, failed = options.out / "features.sqlite", 0
    for method in TITLES:
        wanted = {
            "errors": jobs.error_jobs(method, samples, cache),
            "times": jobs.time_jobs(method, samples),
            "photos": jobs.photo_jobs(method, photos, cache),
        }
        for part, own in wanted.items():
            path = options.out / f"{part}.{method}.jsonl"
            if (
                own
                and part in options.parts
                and method in options.methods
                and not options.report_only
            ):
                workers = 1 if part == "times" else options.jobs
                failed += len(own) - len(runner.run(own, path, n_jobs=workers, redo=options.redo))
            records[part] += results.load(own, path, code=options.report_only)
    write_report(
        options.out,
        *results.provenance(record.code for found in records.values() for record in found),
        *report.errors(records["errors"]),
        *report.times(records["times"]),
        *report.photos(records["photos"]),
    )
    if failed:
        raise SystemExit(f"{failed} jobs failed, as told above. The same command tries them again.")


if __name__ == "__main__":
    main()

"""Checks of arguments that need no JAX, and so fail at once."""

import re
from pathlib import Path
from typing import Any

from ..atomic import check_writable


def parse_size(text: str | None) -> int | tuple[int, int] | None:
    """Read `--size`: "48" or "32x48"."""
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+)(?:[xX×](\d+))?", text)):
        raise ValueError(
            f"--size {text}: give the longer side, such as 48, or height and width, such as 32x48."
        )
    return (int(match[1]), int(match[2])) if match[2] else int(match[1])


def parse_threshold(
    probability: float | None, catch: float | None, false_alarms: float | None, normal: str | None
) -> dict[str, Any]:
    """The arguments of `with_threshold` that were given."""
    if sum(each is not None for each in (probability, catch, false_alarms)) > 1:
        raise ValueError("Give only one of --threshold, --catch and --false-alarms.")
    if false_alarms is not None and not 0 <= false_alarms < 1:
        raise ValueError(f"--false-alarms {false_alarms:g}: give a share below 1, such as 0.05.")
    if probability is not None and not 0 < probability < 1:
        raise ValueError(f"--threshold {probability:g}: give a probability between 0 and 1.")
    if catch is not None and not 0 < catch <= 1:
        raise ValueError(f"--catch {catch:g}: give a share above 0 and at most 1, such as 0.95.")
    given = {
        "probability": probability,
        "catch": catch,
        "false_alarms": false_alarms,
        "normal": normal,
    }
    return {name: value for name, value in given.items() if value is not None}


def check_report(page: Path, model: Path | None, *inputs: Path) -> None:
    """Refuse a report that cannot be written, or that would replace another file of the command."""
    check_output(page, *inputs)
    if page.suffix.lower() not in (".html", ".htm") or (
        model and page.resolve() == model.resolve()
    ):
        raise ValueError(f"--report {page}: give the page a name of its own that ends in .html.")


def check_output(output: Path, *inputs: Path | None) -> None:
    """Refuse an output that cannot be written, or that would replace one of the inputs."""
    check_writable(output)
    if output.exists() and any(path and output.samefile(path) for path in inputs):
        raise ValueError(f"{output}: this is an input of the command; give -o another name.")

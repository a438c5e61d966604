"""Checks of arguments that need no JAX, and so fail at once."""

import re
from pathlib import Path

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


def check_output(output: Path, *inputs: Path | None) -> None:
    """Refuse an output that cannot be written, or that would replace one of the inputs."""
    check_writable(output)
    if output.exists() and any(path and output.samefile(path) for path in inputs):
        raise ValueError(f"{output}: this is an input of the command; give -o another name.")

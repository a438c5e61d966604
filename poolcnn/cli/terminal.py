"""What a command says on stderr: notes, warnings, errors and progress."""

import sys
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

# Control characters, line separators, and the stand-ins for bytes that are not text.
_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}


def printable(text: object) -> str:
    """Spell out whatever in `text` a terminal would obey instead of showing."""
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in _UNPRINTABLE else character
        for character in str(text)
    )


def note(*lines: object) -> None:
    """Print each argument as one line on stderr."""
    for line in lines:
        print(printable(line), file=sys.stderr)


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Turn an error that bad input can cause into one line on stderr and exit status 1.

    Warnings become one line too. Works as `with one_line_errors():` and as a decorator.
    """
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
        warnings.filterwarnings("ignore", "Image size .* exceeds limit")  # an error follows
        try:
            yield
        except (typer.Exit, typer.Abort):
            raise
        except (OSError, ValueError, RuntimeError, MemoryError, ImportError) as error:
            note(f"Error: {_one_line(error)}")
            raise SystemExit(1) from None


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Show a bar if stderr is a terminal, and yield the function that takes the share done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)  # it pulses until the first report
        yield lambda share: bar.update(task, total=1, completed=share)


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error).replace("\n", " ") or type(error).__name__

"""What a command says on stderr: notes, warnings, errors and progress."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import typer

from ..text import describe_error, printable
from .interrupts import stopping_at_ctrl_c


def note(*lines: object) -> None:
    """Print each argument as one line on stderr. If nobody reads it any more, the work goes on."""
    try:
        for line in lines:
            print(printable(line), file=sys.stderr)
    except OSError:  # on Windows, a closed pipe is no BrokenPipeError
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Turn an error that bad input can cause into one line on stderr and exit status 1.

    Warnings become one line too, and Ctrl-C ends the process. Works as `with one_line_errors():`
    and as a decorator.
    """
    with stopping_at_ctrl_c(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
        warnings.filterwarnings("default", category=UserWarning, module="poolcnn")
        warnings.filterwarnings("ignore", "Image size .* exceeds limit")  # an error follows
        try:
            yield
        except (typer.Exit, typer.Abort):
            raise
        except (OSError, ValueError, RuntimeError, MemoryError, ImportError) as error:
            first, *others = describe_error(error).split("\n")  # such as one for each broken file
            note(f"Error: {first}", *others)
            raise SystemExit(1) from None


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Show a bar if stderr is a terminal, and yield the function that takes the share done."""
    with staged_progress_bar(title) as report:
        yield partial(report, title)


@contextmanager
def staged_progress_bar(title: str) -> Iterator[Callable[[str, float], None]]:
    """A progress bar whose function also takes the title of the stage that the work is in."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=None)  # it pulses until the first report
        yield lambda stage, share: bar.update(task, description=stage, total=1, completed=share)

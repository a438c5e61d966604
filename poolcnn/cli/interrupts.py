"""Makes Ctrl-C end a command, wherever it arrives.

Python raises a KeyboardInterrupt in whatever code is running. If that is JAX's callback for the
garbage collector, the exception is dropped and the command goes on to replace its output file.
"""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..atomic import remove_unfinished

_STDERR = 2
_SHOW_CURSOR = b"\x1b[?25h\n"  # a progress bar hides it


@contextmanager
def stopping_at_ctrl_c() -> Iterator[None]:
    """Within this block, Ctrl-C ends the process at once, with the usual status of 130."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield  # the signal is another's to handle, or is ignored, as in a background job
        return
    signal.signal(signal.SIGINT, _stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _stop(*_: object) -> None:
    try:
        remove_unfinished()
        if os.isatty(_STDERR):
            os.write(_STDERR, _SHOW_CURSOR)
    finally:
        os._exit(128 + signal.SIGINT)

"""Holds arrays of mixed shapes in bounded memory."""

import tempfile
import threading
from contextlib import suppress
from typing import Self

import numpy as np

MEMORY_BYTES = 2**28


class ArrayStore:
    """Arrays by index, as float16: in memory up to a limit, and in a temporary file beyond it.

    Use it in a `with` statement. Several threads may store and fetch at once.
    """

    def __init__(self) -> None:
        self.shapes: dict[int, tuple[int, ...]] = {}
        self._starts: dict[int, int] = {}
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()

    def __setitem__(self, index: int, array: np.ndarray) -> None:
        values = np.ascontiguousarray(array, np.float16)
        with self._lock:
            self.shapes[index], self._starts[index] = values.shape, self._file.seek(0, 2)
            try:
                self._file.write(values.data)
                self._file.flush()
            except OSError as error:
                cause = f"{error.strerror}; free some gigabytes there, or name another in TMPDIR"
                raise OSError(error.errno, cause, tempfile.gettempdir()) from None

    def __getitem__(self, index: int) -> np.ndarray:
        values = np.empty(self.shapes[index], np.float16)
        with self._lock:
            self._file.seek(self._starts[index])
            self._file.readinto(values.data)
        return values

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # what a full disk has left in the buffer is not needed
            self._file.close()

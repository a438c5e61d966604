"""Holds arrays of mixed shapes in bounded memory."""

import tempfile
import threading
from typing import Self

import numpy as np

MEMORY_BYTES = 2**28


class Shelf:
    """Numbered arrays, as float16: in memory up to a limit, and in a temporary file beyond it.

    Use it in a `with` statement. Several threads may store and fetch at once.
    """

    def __init__(self) -> None:
        self.shapes: dict[int, tuple[int, ...]] = {}
        self._places: dict[int, int] = {}
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()

    def __setitem__(self, number: int, array: np.ndarray) -> None:
        values = np.ascontiguousarray(array, np.float16)
        with self._lock:
            self.shapes[number], self._places[number] = values.shape, self._file.seek(0, 2)
            self._file.write(values.data)

    def __getitem__(self, number: int) -> np.ndarray:
        values = np.empty(self.shapes[number], np.float16)
        with self._lock:
            self._file.seek(self._places[number])
            self._file.readinto(values.data)
        return values

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

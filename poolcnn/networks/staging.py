"""NumPy arrays that JAX reads in place. Of any other it makes a copy in each call."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod

import numpy as np

ALIGNMENT = 64  # bytes

# Fresh memory costs a page fault every 4 kB, which took a quarter of a small network's time. So a
# few blocks of this size are kept between calls.
_KEPT_BYTES = 2**22 + ALIGNMENT
_kept: deque[np.ndarray] = deque(maxlen=8)


def is_aligned(array: np.ndarray) -> bool:
    """Whether JAX reads this array in place."""
    return array.flags.c_contiguous and array.ctypes.data % ALIGNMENT == 0


@contextmanager
def aligned_array(shape: tuple[int, ...], dtype: np.dtype) -> Iterator[np.ndarray]:
    """Lend an aligned array with arbitrary contents, for the time of the `with` block."""
    size = prod(shape) * dtype.itemsize
    is_kept = size + ALIGNMENT <= _KEPT_BYTES
    try:
        memory = _kept.pop() if is_kept else np.empty(size + ALIGNMENT, np.uint8)
    except IndexError:
        memory = np.empty(_KEPT_BYTES, np.uint8)
    yield memory[-memory.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)
    if is_kept:
        _kept.append(memory)

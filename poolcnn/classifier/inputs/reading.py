"""Going through the images of `X` a bounded piece at a time, past files that cannot be read."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from ...checks import Shape
from ...threads import in_threads, thread_count
from .forms import Source
from .images import read_pixels
from .resizing import letterbox

Result = TypeVar("Result")
Placed = tuple[int, Source]  # a source, after the index in X of its first image
Problems = dict[int, OSError | ValueError]

LUMA = (0.299, 0.587, 0.114)  # ITU-R 601
PIECE_VALUES = 2**21  # large arrays become floats in pieces of this many values

_DETAIL = 4  # files are decoded at no less than this multiple of the working size
_MAX_THREADS = 4  # each holds a decoded photo
_TASKS = 256  # a task for each of many small files would cost more than reading them


def pieces(sources: Sequence[Source], frame: Shape, start: int = 0) -> Iterator[Placed]:
    """Each file, and each piece of an array that is small both before and after resizing."""
    for source in sources:
        if isinstance(source, np.ndarray):
            size = max(source[0].size, math.prod(frame) * source.shape[3])
            step = max(PIECE_VALUES // size, 1)
            yield from ((start + i, source[i : i + step]) for i in range(0, len(source), step))
        else:
            yield start, source
        start += len(source) if isinstance(source, np.ndarray) else 1


def map_readable(
    read: Callable[[int, Source], Result], placed: Sequence[Placed], problems: Problems
) -> list[Result]:
    """Apply `read` to each source in order. The error of a file goes to `problems` instead."""

    def read_all(some: Sequence[Placed]) -> list[Result]:
        results = []
        for index, source in some:
            try:
                if index not in problems:
                    results.append(read(index, source))
            except (OSError, ValueError) as error:
                if isinstance(source, np.ndarray):
                    raise
                error.__context__ = None  # with the traceback, it would keep the pixels alive
                problems[index] = error.with_traceback(None)
        return results

    step = len(placed) // _TASKS + 1
    tasks = [placed[i : i + step] for i in range(0, len(placed), step)]
    threads = thread_count(min(len(tasks), _MAX_THREADS))  # decoding releases the GIL
    return [result for results in in_threads(read_all, tasks, threads) for result in results]


def messages(problems: Problems) -> dict[int, str]:
    """A line for each file that could not be read, in the order of `X`."""
    return {
        index: f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)
        for index, error in sorted(problems.items())
    }


def raise_if_any(problems: Problems) -> None:
    """Raise one error that names every file that could not be read."""
    if len(problems) == 1:
        raise next(iter(problems.values()))
    if problems:
        lines = [f"{len(problems):,} images cannot be read:", *messages(problems).values()]
        raise ValueError("\n".join(lines))


def as_array(source: Source, frame: Shape) -> np.ndarray:
    """Return (N, H, W, C) in the source's type. Files keep only the detail that `frame` can use."""
    if isinstance(source, np.ndarray):
        return source
    return read_pixels(source, _DETAIL * max(frame))[None]


def divided(array: np.ndarray, divisor: float | np.ndarray) -> np.ndarray:
    """Return the quotient as float32, also of values that are beyond its range."""
    precise = np.result_type(array.dtype, np.float32)
    return np.divide(array, divisor, dtype=precise).astype(np.float32, copy=False)


def conformed(images: np.ndarray, frame: Shape, channels: int, name: str) -> np.ndarray:
    """Bring (N, H, W, C) to the given size and number of channels."""
    images = letterbox(images, frame)
    given = images.shape[3]
    if given == channels:
        return images
    if (given, channels) == (1, 3):
        return images.repeat(3, axis=3)
    if (given, channels) == (3, 1):
        return images @ np.array(LUMA, np.float32)[:, None]
    raise ValueError(
        f"{name} has {given} channels where {channels} are needed, and only grey and RGB are "
        "converted. For RGBA arrays, pass X[..., :3] or the files themselves."
    )

"""What a fresh process does for a cold fit. Importing this module loads none of the methods."""

from time import perf_counter

import numpy as np

from .methods import Method


def import_and_fit(request: tuple[Method, int, str, np.ndarray, np.ndarray]) -> dict[str, float]:
    """The seconds that the method's imports take, and those of its first fit."""
    method, seed, name, images, labels = request
    start = perf_counter()
    make = method.loader()
    imported = perf_counter()
    make(seed, name).fit(images, labels)
    return {"imports": imported - start, "fit": perf_counter() - imported}

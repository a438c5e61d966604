"""The heart of Lemma 1: one layer takes a maximum of two, and each such layer doubles a window.

poolcnn's networks and ONNX graphs are both rewritten from these weights, so they need no JAX.
"""

import numpy as np

from poolcnn.checks import whole


def window_offsets(size: int) -> list[int]:
    """The m = ⌈log₂ size⌉ steps 1, 2, 4, … by which a window grows from 1 to `size`.

    The last step is shorter if `size` is no power of two: overlap does not change a maximum.
    """
    rounds = (whole("size", size) - 1).bit_length()
    return [min(2**r, size - 2**r) for r in range(rounds)]


def maximum_of_two(signed: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The `weights` and `signs` with which max(a, b) = signs · σ(weights · (a, b)).

    This is max(a, b) = a + σ(b − a). A non-negative a passes a ReLU as it is, and a `signed` one
    takes a third neuron, since a = σ(a) − σ(−a).
    """
    neurons = 3 if signed else 2
    return np.array([[1, 0], [-1, 1], [-1, 0]])[:neurons], np.array([1, 1, -1])[:neurons]

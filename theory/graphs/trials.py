"""The random inputs on which a rewrite checks itself."""

from collections.abc import Iterator
from math import prod

import numpy as np
from onnx import ModelProto, helper

from poolcnn.checks import wholes

from .graph import Graph
from .nodes import attribute, operator
from .shapes import InputShapes, TensorType, tensor_type
from .windows import POOLINGS, read_windows

# The batch and the sides that stand in for symbolic sizes, in the order in which they are tried.
_SIZES = ((1, 32), (2, 45), (1, 64), (1, 224))
_LARGEST_TENSOR = 2**28  # entries, which take 1 GiB as float32


def fed_inputs(model: ModelProto) -> dict[str, TensorType]:
    """The inputs that a caller has to pass."""
    stored = {tensor.name for tensor in model.graph.initializer}
    inputs = {v.name: tensor_type(v) for v in model.graph.input if v.name not in stored}
    for name, (element, _) in inputs.items():
        if not element or helper.tensor_dtype_to_np_dtype(element).kind not in "biuf":
            raise ValueError(
                f"cannot check the rewrite, since the input {name!r} is not a tensor that NumPy "
                "can fill with random numbers"
            )
    return inputs


def trial_shapes(model: ModelProto, given: InputShapes) -> list[InputShapes]:
    """Shapes to try for all inputs: those `given`, and a few choices for other symbolic sizes."""
    stated = {name: shape or () for name, (_, shape) in fed_inputs(model).items()}
    for name, sizes in given.items():
        if name not in stated:
            raise ValueError(f"the model has no input {name!r}; it has {', '.join(stated)}")
        sizes = wholes(f"the shape of {name}", sizes, len(stated[name]))
        if any(own not in (None, size) for own, size in zip(stated[name], sizes, strict=True)):
            fixed = ", ".join(str(own or "any") for own in stated[name])
            raise ValueError(f"the input {name!r} has the shape ({fixed}), and not {sizes}")
    trials: list[InputShapes] = []
    for batch, side in _SIZES:
        shapes = {
            name: tuple(given.get(name, ()))
            or tuple(size or (side if axis else batch) for axis, size in enumerate(shape))
            for name, shape in stated.items()
        }
        if shapes not in trials:
            trials.append(shapes)
    return trials


def check_tensor_sizes(main: Graph) -> None:
    """Refuse a graph, with its inputs' shapes fixed, that would take too much memory to run."""
    for graph in main.inside_out():
        inputs = (value.name for value in graph.proto.input)
        for name in (*inputs, *(name for node in graph.nodes for name in node.output)):
            entries = prod(size or 1 for size in graph.shape(name) or ())
            if entries > _LARGEST_TENSOR:
                raise ValueError(
                    f"the tensor {name!r} would hold {entries:,} numbers in the check, and the "
                    f"limit is {_LARGEST_TENSOR:,}; use smaller images, or symbolic sizes"
                )


def windows_fit(main: Graph) -> bool:
    """Whether each pooling's map is at least as large as its window."""
    for graph in main.inside_out():
        for node in graph.nodes:
            if operator(node) in POOLINGS and (shape := graph.shape(node.input[0])):
                windows = read_windows(node, attribute(node, "kernel_shape"), shape[2:])
                if any(n and w.count(n) < 1 for w, n in zip(windows, shape[2:], strict=True)):
                    return False
    return True


def random_inputs(model: ModelProto, shapes: InputShapes) -> Iterator[dict[str, np.ndarray]]:
    """Three sets of inputs: like scaled images, of both signs, and negative.

    The last shows a wrong padding, because its zeros would win every window at the border.
    """
    rng = np.random.default_rng(0)

    def draw(element: int, shape: tuple[int, ...], low: int, high: int) -> np.ndarray:
        dtype = helper.tensor_dtype_to_np_dtype(element)
        values: np.ndarray
        if dtype.kind == "f":
            values = rng.uniform(low, high, shape)
        elif dtype.kind == "b":  # a flag takes both values, so that both branches of an If run
            values = rng.integers(2, size=shape) if prod(shape) > 1 else np.full(shape, low < 0)
        elif dtype.itemsize == 1:  # pixels
            values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape)
        else:  # indices or counts, which are safe only when small
            values = rng.integers(3, size=shape) if low < 0 else np.ones(shape)
        return np.asarray(values).astype(dtype)

    types = fed_inputs(model).items()
    for bounds in ((0, 1), (-3, 3), (-3, -1)):
        yield {name: draw(element, tuple(shapes[name]), *bounds) for name, (element, _) in types}

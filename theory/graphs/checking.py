"""The check that every rewrite passes before it is written: both models on the same inputs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, TensorProto

from ..hypotheses import HypothesisError
from .counting import Sizes, count
from .functions import inlined
from .graph import Graph
from .nodes import find_all
from .report import describe
from .running import RunError, Session
from .shapes import InputShapes, check_maps_exist
from .trials import check_tensor_sizes, random_inputs, trial_shapes, windows_fit

TOLERANCE = 1e-4  # as a share of an output's largest entry
FLOAT16_TOLERANCE = 1e-2  # ten times the rounding error of one float16 operation
ROUNDING_STEPS = 16  # of 3e-8 each in float32
_ENOUGH_SHAPES = 2


class Comparison(NamedTuple):
    """What a check found. The sizes hold for the first `input_shapes` that it compared on."""

    before: Sizes
    after: Sizes
    input_shapes: InputShapes
    difference: float


class Check:
    """The original model, ready to be compared. Loading it first finds a broken file early."""

    def __init__(self, original: ModelProto, input_shapes: InputShapes, time_limit: float) -> None:
        self._original = original
        self._trials = trial_shapes(original, input_shapes)
        check_maps_exist(original)
        self._run = _load(original, "model", time_limit)

    def compare(self, rewritten: ModelProto) -> Comparison:
        """Run both models on random inputs, and raise an error unless their outputs agree."""
        halved = any(t.data_type == TensorProto.FLOAT16 for t in find_all(rewritten, TensorProto))
        tolerance = FLOAT16_TOLERANCE if halved else TOLERANCE
        run_rewritten = _load(rewritten, "rewritten model")
        models = [inlined(m) if m.functions else m for m in (self._original, rewritten)]
        found: list[Comparison] = []
        obstacles: list[str] = []
        for shapes in self._trials:
            before, after = (Graph.of(model, shapes) for model in models)
            check_tensor_sizes(before)
            check_tensor_sizes(after)
            if not windows_fit(before) and windows_fit(Graph.of(models[0])):
                obstacles.append(f"{describe(shapes)} is smaller than a pooling's window")
            elif examples := list(self._examples(shapes, obstacles)):
                try:
                    pairs = [(expected, run_rewritten(inputs)) for inputs, expected in examples]
                except RunError as error:
                    raise HypothesisError(f"the rewritten model does not run: {error}") from None
                difference = max(
                    _difference(name, old[name], new[name], tolerance)
                    for old, new in pairs
                    for name in old
                )
                found.append(Comparison(count(before), count(after), shapes, difference))
            if len(found) == _ENOUGH_SHAPES:
                break
        if not found:
            advice = "; give a shape that it takes, with --input-shape or input_shapes"
            advice = advice if len(self._trials) > 1 else ""
            raise ValueError(f"cannot check the rewrite, since {obstacles[-1]}{advice}")
        return found[0]._replace(difference=max(entry.difference for entry in found))

    def _examples(
        self, shapes: InputShapes, obstacles: list[str]
    ) -> Iterator[tuple[dict[str, np.ndarray], dict[str, Any]]]:
        """Inputs and the original's outputs. Why some input gave none is added to `obstacles`."""
        for inputs in random_inputs(self._original, shapes):
            try:
                outputs = self._run(inputs)
            except RunError as error:
                obstacles.append(f"onnxruntime cannot run the model on {describe(shapes)}: {error}")
                continue
            if any(map(_has_nan, _arrays(outputs))):
                obstacles.append("the model gives NaN on random inputs")
            else:
                yield inputs, outputs


def _load(model: ModelProto, what: str, time_limit: float = np.inf) -> Session:
    try:
        return Session(model, time_limit)
    except RunError as error:
        raise ValueError(
            f"cannot check the rewrite, since onnxruntime cannot load the {what}: {error}"
        ) from None


def _arrays(value: Any) -> Iterator[np.ndarray]:
    """The tensors in an output, which may be a sequence or a map of them."""
    if isinstance(value, dict | list):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _arrays(entry)
    else:
        yield np.asarray(value)


def _has_nan(array: np.ndarray) -> bool:
    return array.dtype.kind == "f" and bool(np.isnan(array).any())


def _difference(name: str, expected: Any, actual: Any, tolerance: float) -> float:
    """By what share of its largest entry an output differs, if within `tolerance` or rounding."""
    old, new = list(_arrays(expected)), list(_arrays(actual))
    share, agrees = np.inf, False
    if [array.shape for array in old] == [array.shape for array in new]:
        shares = list(map(_share, old, new))
        pairs = zip(shares, old, new, strict=True)
        agrees = all(share <= tolerance or _is_rounding(*pair) for share, *pair in pairs)
        share = max(shares, default=0.0)
    if not agrees:
        amount = f"by {share:.1e} of its largest entry" if np.isfinite(share) else "outright"
        raise HypothesisError(
            f"the rewrite changes the output {name!r} {amount} on random inputs, where "
            f"{tolerance:.0e} is allowed. That can happen if the model draws random numbers, "
            "tests pooled values for equality, or pools infinite or huge ones"
        )
    return share


def _is_rounding(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether two outputs were rounded as numbers near 1 are, and differ by only a few such steps.

    A saturated sigmoid is computed as ½ plus something near −½. However small it is, it moves in
    the steps of ½, so a share of its largest entry says little. A small output that has finer steps
    than those gets no allowance.
    """
    if old.dtype.kind != "f" or not (np.abs([old, new]) <= 1).all():
        return False
    steps = np.array([old, new], float) / (float(np.finfo(old.dtype).epsneg) / 2)
    return bool((steps % 1 == 0).all() and (np.abs(steps[0] - steps[1]) <= ROUNDING_STEPS).all())


def _share(old: np.ndarray, new: np.ndarray) -> float:
    """The largest difference, as a share of the largest entry."""
    differs = old != new
    if not differs.any():
        return 0.0
    if old.dtype.kind != "f" or not np.isfinite([old[differs], new[differs]]).all():
        return np.inf
    scale = float(np.abs(old[np.isfinite(old)]).max())
    return float(np.abs(old[differs].astype(float) - new[differs]).max()) / (scale or 1)

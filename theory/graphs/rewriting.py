"""Rewriting an ONNX model from start to end: read it, apply the lemmas, check, and write."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from poolcnn.atomic import PathLike, check_writable, write_atomically
from poolcnn.checks import one_of

from .report import OnnxRewrite

if TYPE_CHECKING:
    from onnx import ModelProto


def rewrite_onnx(
    model: "PathLike | ModelProto",
    family: Literal["subsample", "late-subsample"],
    output: PathLike | None = None,
    *,
    dense_filters: bool = False,
    dense_map: bool = False,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    time_limit: float = 20,
) -> OnnxRewrite:
    """Rewrite an ONNX model so that it computes the same function without max-pooling.

    The result has the model's inputs, outputs and opset. It is compared with the model on random
    inputs in onnxruntime, and is written only if they agree.

    Args:
        model: The path of an ONNX file, or a loaded model, which stays as it is.
        family: "subsample" replaces each MaxPool, and each global maximum of known size, by Conv
            and Relu (Lemma 1). "late-subsample" also moves the strides to one subsampling
            (Lemma 3).
        output: Where to write the result, as one file.
        dense_filters: Replace MaxPool by convolutions with neither groups nor dilation, for tools
            that take no others. Their weights grow with the square of the channels.
        dense_map: With "late-subsample", add the map that is subsampled as the output "dense_map".
        input_shapes: Shapes to check on, by input name, where the model's are symbolic.
        time_limit: The seconds that one run of the original model may take in the check.

    Raises:
        HypothesisError: If a node cannot be kept exactly, or the check finds a difference.
        ValueError: If the model is broken, too large or too slow, or if onnxruntime cannot run it.
    """
    one_of("family", family, ("subsample", "late-subsample"))
    if not time_limit > 0:
        raise ValueError(f"the time limit must be positive, got {time_limit}; try 20")
    late = family == "late-subsample"
    if dense_map and not late:
        raise ValueError("a dense map comes from Lemma 3; ask for late-subsample")
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise ImportError("Rewriting needs two more packages; run: pip install onnx onnxruntime")
    if output is not None:
        check_writable(output)

    # Imported here, so that `from theory import *` and `help` work without those packages.
    from onnx import ModelProto

    from .checking import Check
    from .files import check_size, check_whole, read_model
    from .functions import inlined
    from .global_maxima import pool_global_maxima, remaining_maxima
    from .max_pooling import replace_max_pools
    from .nodes import GLOBAL_MAXIMA
    from .strides import defer_strides

    if not isinstance(model, ModelProto):
        model = read_model(Path(model), None if output is None else Path(output))
    check_whole(model)
    check = Check(model, input_shapes or {}, time_limit)
    rewritten = inlined(model, None if late else ["MaxPool", *GLOBAL_MAXIMA])
    notes = replace_max_pools(rewritten, dense_filters=dense_filters, whole_maps=late)
    if late:
        notes += defer_strides(rewritten, dense_filters=dense_filters, dense_map=dense_map)
    if pool_global_maxima(rewritten, strided=not late):  # only now, so that they end the dense map
        notes += replace_max_pools(rewritten, dense_filters=dense_filters, whole_maps=False)
    notes += remaining_maxima(rewritten)
    check_size(rewritten.ByteSize(), "the rewritten model")
    comparison = check.compare(rewritten)
    if output is not None:
        write_atomically(output, rewritten.SerializeToString())
    return OnnxRewrite(rewritten, *comparison, tuple(dict.fromkeys(notes)))

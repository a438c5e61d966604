"""Opening up a model's own functions, so that a rewrite sees the nodes inside them."""

from collections.abc import Collection

from onnx import ModelProto, NodeProto, inliner

from .nodes import find_all, operator


def inlined(model: ModelProto, operators: Collection[str] | None = None) -> ModelProto:
    """A copy in which the functions that lead to one of `operators`, or all, are written out."""
    calls = {
        (function.domain, function.name): list(find_all(function, NodeProto))
        for function in model.functions
    }
    chosen: list[tuple[str, str]] = []
    while more := [
        key
        for key, nodes in calls.items()
        if key not in chosen
        and (
            operators is None
            or any(operator(n) in operators or (n.domain, n.op_type) in chosen for n in nodes)
        )
    ]:
        chosen += more
    if chosen:
        return inliner.inline_selected_functions(model, chosen)
    copy = ModelProto()
    copy.CopyFrom(model)
    return copy

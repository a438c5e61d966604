"""Opening up a model's own functions, so that a rewrite sees the nodes inside them."""

from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter

from onnx import ModelProto, NodeProto, inliner

from .nodes import find_all, operator

MOST_CALLED_NODES = 50_000


def check_calls(model: ModelProto) -> None:
    """Refuse functions that call each other so often that writing them out would never end."""
    calls: dict[tuple, list[tuple]] = {}
    for function in model.functions:
        own = calls.setdefault((function.domain, function.name, function.overload), [])
        own += map(_callee, find_all(function, NodeProto))
    sizes: dict[tuple, int] = {}
    try:
        for key in filter(calls.__contains__, TopologicalSorter(calls).static_order()):
            sizes[key] = 1 + sum(sizes.get(callee, 1) for callee in calls[key])
    except CycleError:
        raise ValueError("this is not a valid ONNX model: a function calls itself") from None
    called = sum(sizes.get(_callee(node), 0) for node in find_all(model.graph, NodeProto))
    if max([called, *sizes.values()]) > MOST_CALLED_NODES:
        raise ValueError(
            f"its functions expand to more than the limit of {MOST_CALLED_NODES:,} nodes"
        )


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


def _callee(node: NodeProto) -> tuple[str, str, str]:
    return node.domain, node.op_type, node.overload

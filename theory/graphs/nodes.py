"""Reading ONNX's messages: attributes, names, and what is nested in what."""

from collections.abc import Iterator
from typing import Any, TypeVar

from google.protobuf.message import Message
from onnx import GraphProto, ModelProto, NodeProto, helper

from ..hypotheses import HypothesisError

Kind = TypeVar("Kind", bound=Message)
STANDARD_DOMAINS = ("", "ai.onnx")
GLOBAL_MAXIMA = ("GlobalMaxPool", "ReduceMax")


def operator(node: NodeProto) -> str:
    """The node's type. Another vendor's operator never passes for ONNX's own of the same name."""
    return node.op_type if node.domain in STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"


def opset(model: ModelProto) -> int:
    """The version of ONNX's own operators that the model uses."""
    versions = (entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS)
    return max(versions, default=0)


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    """The value of an attribute. Text comes as bytes."""
    values = (helper.get_attribute_value(entry) for entry in node.attribute if entry.name == name)
    return next(values, default)


def changed(node: NodeProto, inputs: list[str], **attributes: Any) -> NodeProto:
    """A copy of the node with other inputs and attributes. None removes an attribute."""
    copy = NodeProto()
    copy.CopyFrom(node)
    copy.input[:] = inputs
    del copy.attribute[:]
    copy.attribute.extend(entry for entry in node.attribute if entry.name not in attributes)
    copy.attribute.extend(
        helper.make_attribute(name, value)
        for name, value in attributes.items()
        if value is not None
    )
    return copy


def optional_input(node: NodeProto, index: int) -> str:
    """The name of an input, or "" if it is left out."""
    return node.input[index] if index < len(node.input) else ""


def label(node: NodeProto) -> str:
    """How a message names the node."""
    if node.name:
        return f"{node.op_type} node {node.name!r}"
    return f"the {node.op_type} node that writes {''.join(node.output[:1])!r}"


def refusal(node: NodeProto, reason: str) -> HypothesisError:
    """The error for a node that cannot be rewritten exactly."""
    return HypothesisError(f"cannot rewrite {label(node)}: {reason}")


def subgraphs(node: NodeProto) -> list[GraphProto]:
    """The branches or the body of an If, Loop or Scan."""
    return [entry.g for entry in node.attribute if entry.HasField("g")]


def names_read(node: NodeProto) -> set[str]:
    """The node's inputs, and whatever its subgraphs read."""
    names = set(node.input)
    for graph in subgraphs(node):
        names.update((value.name for value in graph.output), *map(names_read, graph.node))
    return names - {""}


def find_all(message: Message, kind: type[Kind]) -> Iterator[Kind]:
    """Every message of a kind, such as every tensor of a model, however deeply it is nested."""
    if isinstance(message, kind):
        yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type:
            value = getattr(message, field.name)
            if not isinstance(value, Message):
                for entry in value:
                    yield from find_all(entry, kind)
            elif message.HasField(field.name):
                yield from find_all(value, kind)

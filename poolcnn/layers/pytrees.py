"""Dataclasses as pytrees that `jax.export` can also write down."""

import json
from dataclasses import fields
from operator import attrgetter
from typing import Any, TypeVar

import jax

Class = TypeVar("Class", bound=type)


def exportable_pytree(cls: Class) -> Class:
    """Register a dataclass whose static fields are numbers, text, None and tuples of those.

    To JAX 0.10, two classes of `register_dataclass` with alike fields have equal structures, so
    `jit` would now and then run the program of one kind of layer for another.
    """
    static = [each.name for each in fields(cls) if each.metadata.get("static")]
    traced = [each.name for each in fields(cls) if each.name not in static]
    keys = [jax.tree_util.GetAttrKey(name) for name in traced]

    # Every call of a network flattens it, so this is one quick lookup.
    # Asked for one more name, it gives a tuple even for a single field.
    values, count = attrgetter(*traced, *static, "__module__"), len(traced)

    def flatten(node: Any) -> tuple[tuple, tuple]:
        found = values(node)
        return found[:count], found[count:-1]

    def flatten_with_keys(node: Any) -> tuple[list, tuple]:
        children, settings = flatten(node)
        return list(zip(keys, children, strict=True)), settings

    def unflatten(settings: tuple, children: Any) -> Any:
        return cls(**dict(zip((*traced, *static), (*children, *settings), strict=True)))

    jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)
    jax.export.register_pytree_node_serialization(
        cls,
        serialized_name=f"poolcnn.{cls.__name__}",
        serialize_auxdata=lambda settings: json.dumps(settings, default=int).encode(),
        deserialize_auxdata=lambda text: _with_tuples(json.loads(text)),
    )
    return cls


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value

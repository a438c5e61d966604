"""What can be trained: a `Network`, or any other pytree that can be called on images."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..layers.weights import in_native_order
from ..networks.network import Network, check_network

Trainable = Callable[[Any], Any]


def check_trainable(net: object) -> None:
    """Raise unless this is a sound `Network`, or another callable pytree with weights."""
    if isinstance(net, Network):
        check_network(net)
    elif not (callable(net) and any(map(_is_weights, jax.tree.leaves(net)))):
        raise TypeError(
            f"expected a Network or another callable pytree with float arrays as leaves, got a "
            f"{type(net).__name__}; a PoolCNN makes one with random_network or to_network, and "
            "jax.tree_util.Partial(function, weights) makes one of your own function"
        )


def parted(net: Trainable) -> tuple[Any, tuple]:
    """The tree with only its weights, and the leaves that training leaves alone, by position."""
    leaves, structure = jax.tree.flatten(in_native_order(net))
    weights = [_computable(leaf) if _is_weights(leaf) else None for leaf in leaves]
    others = [(i, _Constant(leaf)) for i, leaf in enumerate(leaves) if not _is_weights(leaf)]
    return jax.tree.unflatten(structure, weights), (structure, *others) if others else ()


def joined(weights: Any, other_leaves: tuple) -> Any:
    """The inverse of `parted`."""
    if not other_leaves:
        return weights
    structure, *others = other_leaves
    leaves = jax.tree.leaves(weights)
    for position, constant in others:
        leaves.insert(position, constant.value)
    return jax.tree.unflatten(structure, leaves)


class _Constant:
    """Makes any value, an integer array too, a static argument that equals only itself."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Constant) and other.value is self.value


def _is_weights(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray | np.generic | jax.Array) and jnp.issubdtype(
        leaf.dtype, jnp.floating
    )


def _computable(weights: Any) -> np.ndarray:
    """At least float32, and float64 only where JAX has it enabled."""
    return np.asarray(
        weights, jax.dtypes.canonicalize_dtype(jnp.promote_types(weights.dtype, np.float32))
    )

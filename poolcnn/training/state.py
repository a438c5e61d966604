"""Training as three pure functions of one state: `start`, `step` and `finish`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from ..layers.weights import in_native_order
from ..networks.network import Network
from .losses import Loss
from .normalization import fold, moments_on, normalized_outputs
from .packing import Packing
from .recipe import Recipe, resolved
from .scaling import scale_init, with_gentle_output
from .trainable import Trainable, check_trainable, joined, parted

# The one-cycle schedule rises for this share of the steps.
WARM_UP = 0.2


class Method(NamedTuple):
    """What the compiled step depends on, beside the architecture and the shape of a batch."""

    loss: Loss
    batch_norm: bool
    optimizer: optax.GradientTransformation | None  # None is AdamW
    one_cycle: bool
    weight_decay: float
    other_leaves: tuple  # those of a user's pytree that are no weights
    packing: Packing | None  # AdamW takes one vector; a user's optimiser the tree, for its masks


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class State:
    """Where a training stands. It is a pytree, so it passes through `jit`, `scan` and `vmap`.

    Attributes:
        packed: The weights so far, in the form that the optimiser updates.
        optimizer_state: The optimiser's own state.
        taken: The steps taken of the schedule.
        steps: The length of the schedule.
        peak_rate: Its highest learning rate.
    """

    packed: Any
    optimizer_state: Any
    taken: Any
    steps: Any
    peak_rate: Any
    method: Method = field(metadata={"static": True})

    @property
    def weights(self) -> Any:
        """The weights so far, shaped like the network. `finish` makes a network of them."""
        return _unpacked(self.packed, self.method)

    def with_weights(self, weights: Any) -> "State":
        """The same state with other weights, which are shaped as `weights`."""
        packing = self.method.packing
        return replace(self, packed=packing.pack(weights) if packing else weights)

    def rescheduled(self, steps: int, pace: float = 1) -> "State":
        """The same state at the beginning of a schedule of `steps`, with the rate times `pace`."""
        taken = np.zeros(np.shape(self.taken), np.int32)
        return replace(
            self, taken=taken, steps=taken + steps, peak_rate=np.asarray(self.peak_rate) * pace
        )


def start(
    net: Trainable,
    images: ArrayLike,
    *,
    optimizer: optax.GradientTransformation | None = None,
    recipe: Recipe | None = None,
    **settings: Any,
) -> State:
    """The state before the first step. Call this outside `jit` and `vmap`.

    Unless `batch_norm` or `scale_init` is set, only an untrained `Network` is scaled and
    normalised. Anything else starts from the function that it has.

    Args:
        net: A `Network`, or any pytree that maps a batch of images to outputs when it is called.
        images: A typical batch, on which the starting weights are scaled.
        optimizer: An optax optimiser, in place of the recipe's AdamW, rate and schedule.
        recipe: The settings; by default `Recipe()`. Batches are yours to draw and to augment.
        **settings: Fields of the recipe to change.

    Examples:
        >>> images, labels = poolcnn.datasets.shapes(32, seed=0)
        >>> model = poolcnn.PoolCNN.for_level("max-pool", 3, channels=4, image_shape=(31, 31))
        >>> state = poolcnn.training.start(model.random_network(seed=0), images, steps=200)
        >>> for _ in range(200):
        ...     state, loss = poolcnn.training.step(state, images, labels)
        >>> net = poolcnn.training.finish(state, [images])
        >>> print(((net(images) >= 0.5) == labels).mean() > 0.9)
        True
    """
    recipe = resolved(recipe, settings, optimizer)
    check_trainable(net)
    is_untrained = isinstance(net, Network) and net.is_untrained
    batch_norm = is_untrained if recipe.batch_norm is None else recipe.batch_norm
    scaled = is_untrained if recipe.scale_init is None else recipe.scale_init
    if batch_norm or scaled:
        if not isinstance(net, Network):
            raise ValueError(
                f"batch_norm and scale_init need a Network, got a {type(net).__name__}; leave "
                "them out"
            )
        if scaled:  # normalisation scales the channels by itself
            net = with_gentle_output(net) if batch_norm else scale_init(net, images)
    weights, other_leaves = parted(net)
    one_cycle = recipe.schedule == "one-cycle" and not optimizer
    packing = None if optimizer else Packing.of(weights)
    loss, decay = recipe.loss_function, recipe.weight_decay
    method = Method(loss, batch_norm, optimizer, one_cycle, decay, other_leaves, packing)
    rate = np.asarray(1 if optimizer else recipe.learning_rate, jax.tree.leaves(weights)[0].dtype)
    packed = packing.pack(weights) if packing else weights
    moments = _optimizer_state(packed, method)
    return State(packed, moments, np.int32(0), np.int32(recipe.steps), rate, method)


def step(state: State, images: ArrayLike, targets: ArrayLike) -> tuple[State, Array]:
    """One optimiser step on a batch: the new state, and the mean loss before the step.

    `targets` are shaped like the outputs. After the recipe's steps a one-cycle rate stays at zero.
    """
    return _step(state, in_native_order(images), in_native_order(targets))


@jax.jit
def _step(state: State, images: Array, targets: Array) -> tuple[State, Array]:
    method = state.method

    def objective(packed: Any) -> Array:
        net = joined(_unpacked(packed, method), method.other_leaves)
        outputs = normalized_outputs(net, images) if method.batch_norm else net(images)
        if outputs.shape != targets.shape:
            raise ValueError(
                f"targets must have the shape of the outputs, {outputs.shape}, got {targets.shape}"
            )
        losses = method.loss(outputs, targets)
        return (losses / losses.size).sum()  # dividing the sum is one kernel more on a GPU

    loss, gradient = jax.value_and_grad(objective)(state.packed)
    updates, moments = _optimizer(method).update(gradient, state.optimizer_state, state.packed)
    packed = optax.apply_updates(state.packed, optax.tree.scale(_rate(state), updates))
    return replace(state, packed=packed, optimizer_state=moments, taken=state.taken + 1), loss


def finish(state: State, batches: Iterable[ArrayLike]) -> Any:
    """The trained network, with NumPy weights. Call this outside `jit` and `vmap`.

    Args:
        state: The state after any number of steps. Training can go on from it.
        batches: A few typical batches of images. Batch normalisation is folded into the weights
            with their moments; without it they are not read. If states are stacked along a
            leading axis, each batch has that axis too, and so has the result.
    """
    weights = _unpacked(jax.tree.map(np.array, state.packed), state.method)
    net = joined(weights, state.method.other_leaves)
    if not state.method.batch_norm:
        return net
    moments = [moments_on(weights, in_native_order(images)) for images in batches]
    if not moments:
        raise ValueError("batches is empty, but batch normalisation needs one; pass [images]")
    return fold(net, moments)


def _rate(state: State) -> Array:
    if not state.method.one_cycle:
        return state.peak_rate
    done = (state.taken + 0.5) / state.steps
    share = jnp.minimum(done / WARM_UP, (1 - done) / (1 - WARM_UP)).clip(0)
    return state.peak_rate * share.astype(state.peak_rate.dtype)


def _optimizer(method: Method) -> optax.GradientTransformation:
    return method.optimizer or _adamw(method.weight_decay)


@cache
def _adamw(weight_decay: float) -> optax.GradientTransformation:
    """AdamW at rate 1. The true rate is part of the state, so a new one needs no new program."""
    return optax.adamw(1.0, weight_decay=weight_decay)


def _unpacked(packed: Any, method: Method) -> Any:
    return method.packing.unpack(packed) if method.packing else packed


def _optimizer_state(packed: Any, method: Method) -> Any:
    if method.optimizer:
        return method.optimizer.init(packed)
    # AdamW starts from zeros, and NumPy makes those without compiling anything.
    shapes = jax.eval_shape(_adamw(method.weight_decay).init, packed)
    return jax.tree.map(lambda each: np.zeros(each.shape, each.dtype), shapes)

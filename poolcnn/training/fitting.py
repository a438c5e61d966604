"""`train` and `train_many`: the loop as one call."""

from collections import ChainMap
from collections.abc import Sequence
from math import prod
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from ..kernels.platforms import on_cpu
from ..layers.weights import in_native_order
from ..networks.forward import largest_map
from ..networks.network import Network
from ..threads import in_threads
from .failures import Failure, check_alive, failure_of
from .progress import Progress
from .racing import best_of_restarts
from .recipe import Recipe, resolved
from .run import Run
from .sample import Sample
from .trainable import Trainable, check_trainable, parted

Net = TypeVar("Net", bound=Trainable)

# The networks that an accelerator trains at once, and the numbers in their largest maps.
LARGEST_GROUP, GROUP_VALUES = 256, 2**26


class History(NamedTuple):
    """How a training went.

    Attributes:
        loss: The mean loss on the batch of each step.
        failure: "diverged" if the result is not finite, "died" if it is constant where the targets
            vary, and otherwise None. Only `train_many` returns a start that has failed.
    """

    loss: np.ndarray
    failure: Failure | None = None


def train(
    net: Net,
    images: ArrayLike,
    targets: ArrayLike,
    *,
    key: Array,
    optimizer: optax.GradientTransformation | None = None,
    recipe: Recipe | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> tuple[Net, History]:
    """Train a network, and return one of the same architecture with its history.

    Unless `batch_norm` or `scale_init` is set, only a random start (`Network.is_untrained`) is
    scaled and normalised. Anything else starts from the function that it has.

    Args:
        net: A `Network`, or any pytree that maps a batch of images to outputs when it is called.
            Its float arrays are the weights.
        images: (N, H, W) or (N, H, W, C), used as they are.
        targets: Real numbers shaped like `net(images)`, or class indices for several outputs.
        key: Decides the order of the images, their shifts and the restarts.
        optimizer: An optax optimiser, in place of the recipe's AdamW, rate and schedule. Scaling
            and folding change even weights that it freezes; `Recipe.plain` has neither.
        recipe: The settings; by default `Recipe()`.
        progress: Is told the share of the work that is done.
        **settings: Fields of the recipe to change, such as `loss="logistic"` or `steps=500`.

    Raises:
        TrainingError: If the result is not finite, or is constant where the targets vary.

    Examples:
        >>> images, labels = poolcnn.datasets.shapes(200, seed=0)
        >>> model = poolcnn.PoolCNN.for_level("max-pool", 4, channels=4, image_shape=(31, 31))
        >>> start, key = model.random_network(seed=0), jax.random.key(0)
        >>> net, history = poolcnn.train(start, images, labels, key=key, shift=2)
        >>> fresh, truth = poolcnn.datasets.shapes(1000, seed=1)
        >>> print(((net(fresh) >= 0.5) == truth).mean() > 0.9)
        True
    """
    recipe = resolved(recipe, settings, optimizer)
    sample = _sample(net, images, targets, recipe)
    run = best_of_restarts(net, sample, recipe, _generator(key), optimizer, progress=progress)
    check_alive(run)
    return run.network, History(run.losses)


def train_many(
    nets: Sequence[Net],
    images: ArrayLike,
    targets: ArrayLike,
    *,
    key: Array,
    optimizer: optax.GradientTransformation | None = None,
    recipe: Recipe | None = None,
    n_jobs: int | None = None,
    **settings: Any,
) -> list[tuple[Net, History]]:
    """Train many starts of one architecture, over all cores or all local accelerators.

    An accelerator trains its share of the networks together, in one program. The arguments are
    those of `train`, but there are no restarts. A start that dies or diverges raises nothing: its
    `History.failure` says so, for the sweep to count. `n_jobs` limits the threads on a CPU.
    """
    recipe = resolved(recipe, settings, optimizer)
    if callable(nets) or len(set(map(_architecture, nets))) != 1 or recipe.restarts > 1:
        raise ValueError("nets must list networks of one architecture, and restarts must be 1")
    rngs, devices = _generator(key).spawn(len(nets)), jax.local_devices()
    samples = [_sample(nets[0], images, targets, recipe, device) for device in devices]
    size = _group_size(nets, (recipe.batch_size, *samples[0].image_shape), devices)
    # By default only untrained networks are normalised, so they get programs of their own.
    untrained = np.array([isinstance(net, Network) and net.is_untrained for net in nets])
    kinds = np.flatnonzero(untrained).tolist(), np.flatnonzero(~untrained).tolist()
    groups = [kind[first : first + size] for kind in kinds for first in range(0, len(kind), size)]

    def train_group(number: int) -> dict[int, tuple[Net, History]]:
        group, sample = groups[number], samples[number % len(devices)]
        runs = [Run.begin(nets[i], sample, recipe, rngs[i], optimizer) for i in group]
        return dict(zip(group, _trained(runs), strict=True))

    threads = n_jobs if on_cpu() else len(devices)
    results = ChainMap(*in_threads(train_group, range(len(groups)), threads))
    return [results[i] for i in range(len(nets))]


def _trained(runs: Sequence[Run]) -> list[tuple[Any, History]]:
    sample, recipe = runs[0].sample, runs[0].recipe
    first_images = sample[: recipe.batch_size].images()
    if len(runs) == 1:
        run = runs[0].advanced(recipe.steps)
        results = [(run.network, run.losses, run.network(first_images))]
    else:
        run = Run.together(runs).advanced(recipe.steps)
        stacked = run.network, run.losses, np.asarray(_outputs_of_each(run.network, first_images))
        results = [jax.tree.map(itemgetter(i), stacked) for i in range(len(runs))]
    return [
        (net, History(losses, failure_of(net, sample, np.asarray(outputs))))
        for net, losses, outputs in results
    ]


_outputs_of_each = jax.jit(jax.vmap(lambda net, images: net(images), (0, None)))


def _architecture(net: Trainable) -> tuple:
    leaves, structure = jax.tree.flatten(net)
    return structure, *map(np.shape, leaves)


def _group_size(nets: Sequence[Trainable], batch: tuple[int, ...], devices: Sequence[Any]) -> int:
    # A CPU is fastest with one network in its cache; an accelerator needs many to be busy.
    if on_cpu() or not isinstance(nets[0], Network):
        return 1
    values = batch[0] * prod(largest_map(nets[0].layers, (batch[1], batch[2])))
    return min(-(-len(nets) // len(devices)), LARGEST_GROUP, max(GROUP_VALUES // values, 1))


def _generator(key: Array) -> np.random.Generator:
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def _sample(
    net: Trainable, images: ArrayLike, targets: ArrayLike, recipe: Recipe, device: Any = None
) -> Sample:
    """Check a user's images and targets against the network, and store them."""
    images, targets = in_native_order(np.asarray(images)), np.asarray(targets)
    check_trainable(net)
    dtype = jnp.result_type(*jax.tree.leaves(parted(net)[0]))
    if isinstance(net, Network):
        net.check_images(images.shape)
        shape = (len(images), *net.output_shape)
    else:
        shape = jax.eval_shape(lambda x: net(x), jax.ShapeDtypeStruct(images.shape, dtype)).shape
    if len(shape) == 2 and targets.ndim == 1 and np.isin(targets, range(shape[1])).all():
        targets = targets[:, None] if shape[1] == 1 else np.eye(shape[1])[targets.astype(int)]
    if targets.shape != shape or not len(images):
        raise ValueError(
            f"targets must have the shape of the outputs, {shape}, or be one class index an "
            f"image, for at least one image; got shape {targets.shape}"
        )
    if not (np.isfinite([images.min(), images.max()]).all() and np.isfinite(targets).all()):
        raise ValueError("images and targets must be finite, but hold NaN or infinity")
    if recipe.loss == "logistic" and (targets.min() < 0 or targets.max() > 1):
        raise ValueError("targets must lie in [0, 1] for loss='logistic'; else use 'squared'")
    pixels = images if images.itemsize <= dtype.itemsize else images.astype(dtype)
    return Sample.of(pixels, targets, dtype=dtype, device=device)

"""`train` and `train_many`: the loop as one call."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from ..networks.forward import largest_map
from ..networks.network import Network, check_network
from ..threads import in_threads
from .packing import Packing
from .racing import Progress, race, recent_loss
from .recipe import Recipe
from .run import Run, Sample
from .start import keeping_progress

# The networks that an accelerator trains at once, and the numbers in their largest maps.
LARGEST_GROUP, GROUP_VALUES = 256, 2**26


class TrainingError(RuntimeError):
    """Training ended with weights that are not finite, or with a constant function."""


class History(NamedTuple):
    """How a training went. `loss` has the mean loss on the batch of each step."""

    loss: np.ndarray


def train(
    net: Network,
    images: ArrayLike,
    targets: ArrayLike,
    *,
    key: Array,
    optimizer: optax.GradientTransformation | None = None,
    recipe: Recipe | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> tuple[Network, History]:
    """Train a network, and return one of the same architecture with its history.

    A network that has learned already goes on from where it is, without the scaling and batch
    normalisation that would undo that. It counts as such if its loss is a tenth of the way from
    that of its own mean output to that of perfect outputs.

    Args:
        net: The architecture and the starting weights.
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
    recipe = _recipe(recipe, settings, optimizer)
    images, targets = _checked(net, images, targets, recipe)
    sample = Sample.of(images, targets, recipe.shift)
    recipe = keeping_progress(recipe, net, images, targets)
    run = best_of_restarts(net, sample, recipe, _generator(key), optimizer, progress=progress)
    check_alive(run)
    return run.networks()[0], History(run.losses[0])


def train_many(
    nets: Sequence[Network],
    images: ArrayLike,
    targets: ArrayLike,
    *,
    key: Array,
    optimizer: optax.GradientTransformation | None = None,
    recipe: Recipe | None = None,
    n_jobs: int | None = None,
    **settings: Any,
) -> list[tuple[Network, History]]:
    """Train many starts of one architecture, over all cores or all local accelerators.

    An accelerator trains its share of the networks together, in one program. The arguments are
    those of `train`, but there are no restarts, and a start that dies is returned as it is, for
    the sweep to count. `n_jobs` limits the threads on a CPU.
    """
    recipe = _recipe(recipe, settings, optimizer)
    if isinstance(nets, Network) or len(set(map(Packing.of, nets))) != 1 or recipe.restarts > 1:
        raise ValueError("nets must list networks of one architecture, and restarts must be 1")
    images, targets = _checked(nets[0], images, targets, recipe)
    rngs, devices = _generator(key).spawn(len(nets)), jax.local_devices()
    samples = [Sample.of(images, targets, recipe.shift, device) for device in devices]
    size = _group_size(nets, (recipe.batch_size, *images.shape[1:3]), devices)
    # Trained networks and fresh ones need different recipes, and so cannot share a program.
    recipes = [keeping_progress(recipe, net, images, targets) for net in nets]
    kinds = [[i for i, own in enumerate(recipes) if own == kind] for kind in dict.fromkeys(recipes)]
    groups = [kind[start : start + size] for kind in kinds for start in range(0, len(kind), size)]

    def train_group(number: int) -> dict[int, tuple[Network, History]]:
        group, sample = groups[number], samples[number % len(devices)]
        starts, streams = [nets[i] for i in group], [rngs[i] for i in group]
        run = Run(starts, sample, recipes[group[0]], streams, optimizer)
        run.advance(recipe.steps)
        trained = zip(group, run.networks(), run.losses, strict=True)
        return {i: (net, History(losses)) for i, net, losses in trained}

    threads = n_jobs if devices[0].platform == "cpu" else len(devices)
    results = ChainMap(*in_threads(train_group, range(len(groups)), threads))
    return [results[i] for i in range(len(nets))]


def best_of_restarts(
    net: Network,
    sample: Sample,
    recipe: Recipe,
    rng: np.random.Generator,
    optimizer: optax.GradientTransformation | None = None,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Run:
    """Race `net` against fresh draws of its architecture, by training loss."""
    starts = [net, *(net.redrawn(rng) for _ in range(recipe.restarts - 1))]
    runs = [Run([start], sample, recipe, rng.spawn(1), optimizer) for start in starts]
    return race(runs, recent_loss, n_jobs=n_jobs, progress=progress)[0]


def check_alive(run: Run) -> None:
    """Raise a TrainingError if a run has diverged, or has the same output for every image."""
    targets = np.asarray(run.sample.targets)
    outputs = run.outputs(run.sample, run.recipe.batch_size)[0]
    if _is_constant(outputs):  # one batch is usually enough to show life
        outputs = run.outputs(run.sample)[0]
    if not (np.isfinite(outputs).all() and np.isfinite(np.asarray(run.state.weights)).all()):
        raise TrainingError("training diverged to infinity or NaN; lower the learning rate")
    if np.ptp(targets, axis=0).any() and _is_constant(outputs):
        raise TrainingError(
            "training ended with the same output for every image: either the images do not "
            "differ, or every channel died; use more channels, more restarts or a lower rate"
        )


def _is_constant(outputs: np.ndarray) -> bool:
    return bool(np.ptp(outputs, axis=0).max() <= 1e-6 * np.abs(outputs).max())


def _group_size(nets: Sequence[Network], batch: tuple[int, ...], devices: Sequence[Any]) -> int:
    # A CPU is fastest with one network in its cache; an accelerator needs many to be busy.
    if devices[0].platform == "cpu":
        return 1
    values = batch[0] * prod(largest_map(nets[0].layers, (batch[1], batch[2])))
    return min(-(-len(nets) // len(devices)), LARGEST_GROUP, max(GROUP_VALUES // values, 1))


def _generator(key: Array) -> np.random.Generator:
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def _checked(
    net: Network, images: ArrayLike, targets: ArrayLike, recipe: Recipe
) -> tuple[np.ndarray, np.ndarray]:
    images, targets = np.asarray(images), np.asarray(targets)
    check_network(net)
    net.check_images(images.shape)
    shape = (len(images), *net.output_weights.shape[1:])
    if len(shape) == 2 and targets.ndim == 1 and np.isin(targets, range(shape[1])).all():
        targets = targets[:, None] if shape[1] == 1 else np.eye(shape[1])[targets.astype(int)]
    if targets.shape != shape or not len(images):
        raise ValueError(
            f"targets must have the shape of the outputs, {shape}, or be one class index an "
            f"image, for at least one image; got shape {targets.shape}"
        )
    if not (np.isfinite(images).all() and np.isfinite(targets).all()):
        raise ValueError("images and targets must be finite, but hold NaN or infinity")
    if recipe.loss == "logistic" and (targets.min() < 0 or targets.max() > 1):
        raise ValueError("targets must lie in [0, 1] for loss='logistic'; else use 'squared'")
    dtype = jax.dtypes.canonicalize_dtype(jax.numpy.result_type(np.float32, *jax.tree.leaves(net)))
    return images.reshape(*images.shape[:3], -1).astype(dtype), targets.astype(dtype)


def _recipe(
    recipe: Recipe | None, settings: dict[str, Any], optimizer: optax.GradientTransformation | None
) -> Recipe:
    if optimizer and (unused := settings.keys() & {"learning_rate", "schedule", "weight_decay"}):
        raise ValueError(f"{min(unused)} has no effect beside optimizer; set it in the optimizer")
    return replace(recipe or Recipe(), **settings)

"""Lets a function of images run on an explicit mesh."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax


def keeps_batch_sharding(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Wrap `function(weights, images)`, whose result has the images along its first axis.

    On an explicit mesh every operation has to say how its result is sharded. Ours leave that to the
    compiler, and declare only the final result, which is sharded along the batch as the images are.
    """

    @wraps(function)
    def wrapped(weights: Any, images: Any) -> Any:
        sharding = jax.typeof(images).sharding
        meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves((images, weights)))
        mesh = next((mesh for mesh in meshes if mesh.explicit_axes), None)
        if mesh is None:
            return function(weights, images)
        with jax.sharding.use_abstract_mesh(mesh):
            result = jax.P(sharding.spec[0])
            automatic = jax.sharding.auto_axes(
                function, axes=mesh.explicit_axes, out_sharding=result
            )
            return automatic(weights, images)

    return wrapped

"""The one place that asks what a program will run on."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import jax
import numpy as np
from jax.interpreters import mlir

# A native plan counts in 32 bits.
_MOST_NATIVE_NUMBERS = 2**31 - 1


class Target(Enum):
    """What an operation is lowered for."""

    NATIVE = auto()
    """One CPU device, in float32: our own kernels."""

    GPU = auto()
    """One GPU."""

    DEVICE = auto()
    """Any other single device, and whatever our CPU kernels do not take."""

    PORTABLE = auto()
    """A program that is exported or spread over devices. It holds only XLA's own operations."""


def target_of(context: mlir.LoweringRuleContext) -> Target:
    """The target of the operation that is being lowered. It need not be JAX's default backend."""
    module = context.module_context
    is_spread = getattr(module.axis_context, "num_devices", None) != 1
    if is_spread or module.lowering_parameters.for_export or len(module.platforms) > 1:
        return Target.PORTABLE
    if module.platforms[0] in ("cuda", "rocm", "gpu"):
        return Target.GPU
    if module.platforms[0] == "cpu" and all(map(_fits, (*context.avals_in, *context.avals_out))):
        from .native.xla import interface_version  # only a CPU waits for LLVM to load

        if interface_version() is not None:
            return Target.NATIVE
    return Target.DEVICE


def on_cpu() -> bool:
    """Whether arrays that have no device yet go to a CPU."""
    device = jax.config.jax_default_device  # type: ignore[attr-defined]
    return (getattr(device, "platform", device) or jax.default_backend()) == "cpu"


def quick_jit(function: Callable, **options: Any) -> Any:
    """`jax.jit` for a program that is never part of another, and is mostly calls of our kernels.

    What is left for XLA in it is small, and JAX 0.10 compiles that three times as fast with its
    older emitters. Later versions have only the new ones.
    """
    older = {"xla_cpu_use_fusion_emitters": False, "xla_cpu_parallel_codegen_split_count": 1}
    settings = older if jax.__version_info__[:2] == (0, 10) else None
    return jax.jit(function, compiler_options=settings, **options)


def _fits(array: Any) -> bool:
    return array.dtype in (np.float32, np.int32) and 0 < array.size <= _MOST_NATIVE_NUMBERS

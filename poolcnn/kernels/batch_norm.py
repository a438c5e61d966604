"""Batch normalisation with bias and ReLU, in two passes over a map each way."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from .pointwise import pointwise

EPSILON = 1e-5


@jax.custom_vjp
def normalize(z: Array, bias: Array) -> tuple[Array, Array]:
    """relu((z − mean) / deviation + bias), and the channels' means and variances, (2, C).

    The moments are for looking at: no gradient flows back from them.
    """
    return _forward(z, bias)[0]


def _moments(xp: Any, count: Any, total: Any, squares: Any) -> tuple[Any, Any]:
    mean = total / count
    variance = squares / count - mean * mean
    return mean, xp.where(variance < 0, 0, variance)


def _standardized(xp: Any, count: Any, z: Any, total: Any, squares: Any) -> tuple[Any, Any]:
    mean, variance = _moments(xp, count, total, squares)
    gain = 1 / xp.sqrt(variance + EPSILON)
    return (z - mean) * gain, gain


def _powers(_: Any, __: Any, z: Any) -> list[Any]:
    return [z, z * z]


def _normalized(xp: Any, count: Any, z: Any, total: Any, squares: Any, bias: Any) -> list[Any]:
    y = _standardized(xp, count, z, total, squares)[0] + bias
    return [xp.where(y < 0, 0, y)]


def _slopes(xp: Any, count: Any, g: Any, z: Any, total: Any, squares: Any, bias: Any) -> list[Any]:
    """The gradient before the ReLU, and its product with the standardised map."""
    standard = _standardized(xp, count, z, total, squares)[0]
    g = xp.where(standard + bias > 0, g, 0)
    return [g, g * standard]


def _gradient(xp: Any, count: Any, g: Any, z: Any, *per_channel: Any) -> list[Any]:
    total, squares, bias, g_total, g_product = per_channel
    standard, gain = _standardized(xp, count, z, total, squares)
    g = _slopes(xp, count, g, z, total, squares, bias)[0]
    return [(g - g_total / count - standard * (g_product / count)) * gain]


_sum_powers, _normalize = pointwise(_powers, sums=2), pointwise(_normalized)
_sum_slopes, _map_gradient = pointwise(_slopes, sums=2), pointwise(_gradient)


def _forward(z: Array, bias: Array) -> tuple[Any, Any]:
    sums = _sum_powers(z, shape=z.shape)
    (y,) = _normalize(z, *sums, bias, shape=z.shape)
    return (y, jnp.stack(_moments(jnp, z.size // len(z), *sums))), (z, *sums, bias)


def _backward(saved: Any, cotangents: Any) -> tuple[Array, Array]:
    g, shape = cotangents[0], saved[0].shape
    sums = _sum_slopes(g, *saved, shape=shape)
    return _map_gradient(g, *saved, *sums, shape=shape)[0], sums[0]


normalize.defvjp(_forward, _backward)

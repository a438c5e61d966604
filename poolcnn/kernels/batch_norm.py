"""Batch normalisation with bias and ReLU, in two passes over a map each way."""

from collections.abc import Callable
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


def _standardizer(xp: Any, count: Any, total: Any, squares: Any) -> tuple[Callable, Any]:
    mean, variance = _moments(xp, count, total, squares)
    gain = 1 / xp.sqrt(variance + EPSILON)
    return lambda z: (z - mean) * gain, gain


def _powers(_: Any, __: Any) -> Callable:
    return lambda z: [z, z * z]


def _normalized(xp: Any, count: Any, total: Any, squares: Any, bias: Any) -> Callable:
    standardized, _ = _standardizer(xp, count, total, squares)

    def per_entry(z: Any) -> list[Any]:
        y = standardized(z) + bias
        return [xp.where(y < 0, 0, y)]

    return per_entry


def _slopes(xp: Any, count: Any, total: Any, squares: Any, bias: Any) -> Callable:
    """The gradient before the ReLU, and its product with the standardised map."""
    standardized, _ = _standardizer(xp, count, total, squares)

    def per_entry(g: Any, z: Any) -> list[Any]:
        standard = standardized(z)
        slope = xp.where(standard + bias > 0, g, 0)
        return [slope, slope * standard]

    return per_entry


def _gradient(xp: Any, count: Any, total: Any, squares: Any, bias: Any, *slopes: Any) -> Callable:
    """The gradient in z: the slope, less what it does to the mean and to the variance."""
    standardized, gain = _standardizer(xp, count, total, squares)
    mean_slope, mean_product = (each / count for each in slopes)

    def per_entry(g: Any, z: Any) -> list[Any]:
        standard = standardized(z)
        slope = xp.where(standard + bias > 0, g, 0)
        return [(slope - mean_slope - standard * mean_product) * gain]

    return per_entry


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

"""Makes a JAX primitive from a function for each target."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .platforms import Target, target_of

ShapeAndType = tuple[tuple[Any, ...], Any]


class Operation:
    """A primitive that works under `jit`, `vmap`, `shard_map` and `jax.export`.

    Calling it with arrays and hashable keywords gives a list of arrays. Its derivative is that of
    the portable definition, unless `is_linear` or `has_derivative` gives a faster one.

    Args:
        name: Its name in a jaxpr.
        results: The shape and type of each result, from the operands' and the keywords.
        portable: The definition, in plain JAX.
        faster: Functions that compute the same on some targets.
        for_vmap: One to take the portable definition's place under `vmap`.
    """

    def __init__(
        self,
        name: str,
        results: Callable[..., Sequence[ShapeAndType]],
        portable: Callable[..., Sequence[Array]],
        faster: Mapping[Target, Callable[..., Sequence[Array]]],
        for_vmap: Callable[..., Sequence[Array]] | None = None,
    ) -> None:
        self.results, self.portable, self.faster = results, portable, faster
        self.for_vmap = for_vmap or portable
        # The keyword `mapped` counts the leading axes that `vmap` has added to every operand.
        self.primitive = primitive = Primitive(name)
        primitive.multiple_results = True
        self._jitted = jax.jit(lambda xs, keywords: self(*xs, **dict(keywords)), static_argnums=1)
        primitive.def_impl(self._run)
        primitive.def_abstract_eval(self._types)
        mlir.register_lowering(primitive, self._lower)
        batching.primitive_batchers[primitive] = self._batch
        self.has_derivative(self._portable_derivative)

    def __call__(self, *operands: Any, mapped: int = 0, **keywords: Any) -> list[Array]:
        return self.primitive.bind(*varying_alike(operands), mapped=mapped, **keywords)

    def is_linear(self, transpose: Callable[..., Sequence[Array]]) -> None:
        """Declare the one result linear in the last operand, and constant in the others.

        `transpose` takes the other operands, the result's cotangent and the keywords.
        """

        def derivative(primals: Any, tangents: Any, **keywords: Any) -> Any:
            tangent = ad.instantiate_zeros(tangents[-1])
            return self(*primals, **keywords), self(*primals[:-1], tangent, **keywords)

        def transposed(cotangents: Any, *operands: Any, **keywords: Any) -> list[Any]:
            cotangent = ad.instantiate_zeros(cotangents[0])
            return [*[None] * len(operands[1:]), *transpose(*operands[:-1], cotangent, **keywords)]

        self.has_derivative(derivative)
        ad.primitive_transposes[self.primitive] = transposed

    def has_derivative(self, rule: Callable[..., Any]) -> None:
        """Set the rule from primals, tangents and keywords to the results and their tangents."""
        ad.primitive_jvps[self.primitive] = rule

    def _run(self, *operands: Any, **keywords: Any) -> list[Array]:
        with jax.disable_jit(False):  # a primitive can run only as a compiled program
            return self._jitted(operands, tuple(keywords.items()))

    def _portable_derivative(
        self, primals: Any, tangents: Any, mapped: int, **keywords: Any
    ) -> Any:
        function = _mapped(partial(self.portable, **keywords), mapped, jax.vmap)
        _, derivatives = jax.jvp(
            function, tuple(primals), tuple(map(ad.instantiate_zeros, tangents))
        )
        return self(*primals, mapped=mapped, **keywords), derivatives

    def _types(self, *operands: Any, mapped: int, **keywords: Any) -> list[Any]:
        single = [jax.ShapeDtypeStruct(each.shape[mapped:], each.dtype) for each in operands]
        first = operands[0]  # it passes on the mesh, and the axes along which it varies
        sharding = first.sharding.update(spec=jax.P(*first.sharding.spec[:mapped]))
        return [
            first.update(
                shape=(*first.shape[:mapped], *shape),
                dtype=dtype,
                weak_type=False,
                sharding=sharding,
            )
            for shape, dtype in self.results(*single, **keywords)
        ]

    def _lower(self, context: Any, *operands: Any, mapped: int, **keywords: Any) -> Any:
        target = target_of(context)
        portable = self.for_vmap if mapped and target is Target.PORTABLE else self.portable
        function = partial(self.faster.get(target, portable), **keywords)
        mapping = _in_turn if target is Target.NATIVE else jax.vmap
        return mlir.lower_fun(_mapped(function, mapped, mapping), multiple_results=True)(
            context, *operands
        )

    def _batch(self, operands: Any, axes: Any, *, mapped: int, **keywords: Any) -> Any:
        pairs = list(zip(operands, axes, strict=True))
        size = next(x.shape[axis] for x, axis in pairs if axis is not None)
        leading = (batching.bdim_at_front(x, axis, size) for x, axis in pairs)
        results = self(*leading, mapped=mapped + 1, **keywords)
        return results, [0] * len(results)


def is_zero(tangent: Any) -> bool:
    """Whether JAX knows a tangent to be zero, and so has no array for it."""
    return isinstance(tangent, ad.Zero)


def _mapped(function: Callable, axes: int, mapping: Callable) -> Callable:
    for _ in range(axes):
        function = mapping(function)
    return function


def _in_turn(function: Callable) -> Callable:
    return lambda *operands: lax.map(lambda each: function(*each), operands)


def varying_alike(operands: Sequence[Any]) -> list[Any]:
    """Under `shard_map`, let all operands vary along the axes along which one does.

    JAX then sums the gradient of shared weights over the devices.
    """
    axes = [jax.typeof(operand).manual_axis_type.varying for operand in operands]
    missing = [tuple(frozenset().union(*axes) - own) for own in axes]
    return [
        lax.pcast(x, m, to="varying") if m else x for x, m in zip(operands, missing, strict=True)
    ]

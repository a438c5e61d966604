"""`approximate`: a network for each g, and Lemma 6 for the error of the model that they make."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..hypotheses import require_probabilities
from ..models.general import CombinedModel, Model
from ..models.hierarchy import HierarchicalModel
from ..models.relu import ReluNetwork
from . import arithmetic
from .arithmetic import NoGuarantee, Value
from .circuits import laid_out
from .fitting import fits, probe_points, values_at
from .tracing import traced

# Below this, float64's rounding would be a noticeable part of the error.
LEAST_TOLERANCE = 1e-10

# A g's identity and its number of arguments.
Key = tuple[int, int]


@dataclass(frozen=True, eq=False, repr=False)
class Approximation:
    """A model of ReLU networks that is close to another model.

    Attributes:
        model: It has the other's wiring and pools, and `compile_model` takes it.
        error: The most by which the two differ, on any image in [0, 1] of any size.
        unproved: For each g that had to be fitted, where it is and why.
    """

    model: HierarchicalModel | CombinedModel
    error: float
    unproved: tuple[str, ...]

    @property
    def guaranteed(self) -> bool:
        """Whether `error` is proved, up to rounding. If not, it rests on measurements."""
        return not self.unproved

    @property
    def hidden_layers(self) -> int:
        """H, the depth of the deepest g."""
        return max(g.hidden_layers for g in self._networks())

    @property
    def neurons(self) -> int:
        """r, the width of the widest g."""
        return max(g.neurons for g in self._networks())

    def _networks(self) -> list[ReluNetwork]:
        return [g for g, _, _ in _functions(self.model) if isinstance(g, ReluNetwork)]

    def __repr__(self) -> str:
        kind = "guaranteed" if self.guaranteed else "measured"
        sizes = f"{self.hidden_layers} hidden layers of {self.neurons} neurons"
        return "\n".join(
            [f"Approximation: error {self.error:.3g}, {kind}; {sizes}", *self.unproved]
        )


def approximate(model: HierarchicalModel | CombinedModel, tolerance: float) -> Approximation:
    """Lemmas 18 and 6: a model of ReLU networks that is within `tolerance` of this one.

    The error is guaranteed if every g is a formula, in NumPy or in JAX, of +, −, ·, /, constant
    powers, abs, min, max, clip, exp, log, log1p, sin, cos, tanh, arctan, erf and the sigmoid. It
    may stack its arguments, and sum or multiply such arrays. Any other g is fitted to its values,
    and the error is then only measured. The g of a `CombinedModel` counts as one more level.

    Raises:
        HypothesisError: If a g leaves [0, 1] on the unit cube, against Definition 3.
        ValueError: If a g that has to be fitted cannot be fitted closely enough.

    Examples:
        >>> product = theory.Feature(lambda a, b, c, d: a * b * c * d)
        >>> close = theory.approximate(theory.HierarchicalModel([[product]], ()), 1e-3)
        >>> close.guaranteed, close.error <= 1e-3
        (True, True)
    """
    if not LEAST_TOLERANCE <= tolerance < np.inf:
        raise ValueError(f"tolerance must be a number from {LEAST_TOLERANCE:g} up, got {tolerance}")
    functions: dict[Key, _Function] = {}
    for g, arity, place in _functions(model):
        if (id(g), arity) not in functions:
            functions[id(g), arity] = _Function(g, arity, place)

    precisions = dict.fromkeys(functions, tolerance)
    values = {key: function.within(tolerance) for key, function in functions.items()}
    while (error := _model_error(model, values, values)) > tolerance:
        # Each level has an equal share of the tolerance, so some g is over its share.
        for key, function in functions.items():
            excess = _model_error(model, values, [key]) * _levels(model) / tolerance
            if excess > 0.999:  # not 1, which rounding could leave every g just short of
                precisions[key] /= min(max(excess, 1.25), 4)
                if precisions[key] < LEAST_TOLERANCE**2:
                    raise ValueError(
                        f"the levels above {function.place} may magnify its error beyond what "
                        "float64 can hold; raise the tolerance, or make their g's less steep"
                    )
                values[key] = function.within(precisions[key])

    networks = {key: functions[key].network(value) for key, value in values.items()}
    unproved = tuple(each.unproved for each in functions.values() if each.unproved)
    return Approximation(_with_networks(model, networks), error, unproved)


def _functions(model: Model, within: str = "") -> Iterator[tuple[Callable[..., Any], int, str]]:
    """Each g, with its number of arguments and words for where it is."""
    if isinstance(model, CombinedModel):
        for index, part in enumerate(model.models):
            yield from _functions(part, f" of model {index}{within}")
        yield model.g, len(model.models), f"the combining g{within}"
    elif isinstance(model, HierarchicalModel):
        for r, level in enumerate(model.levels, 1):
            for s, (g, _) in enumerate(level):
                yield g, 4, f"feature {s} of level {r}{within}"
    else:
        raise TypeError(
            f"Lemma 6 takes a HierarchicalModel or a CombinedModel, got a {type(model).__name__}"
        )


def _levels(model: Any) -> int:
    return 1 + max(map(_levels, model.models)) if isinstance(model, CombinedModel) else model.level


def _with_networks(model: Any, networks: Mapping[Key, ReluNetwork]) -> Any:
    if isinstance(model, CombinedModel):
        parts = [_with_networks(part, networks) for part in model.models]
        return CombinedModel(networks[id(model.g), len(parts)], parts)
    return model.map_functions(lambda g: networks[id(g), 4])


def _model_error(model: Any, values: Mapping[Key, Value], counted: Container[Key]) -> float:
    """Lemma 6's induction, with each g's own Lipschitz constant and the errors of those counted.

    Max-pooling adds no error, and each network is clipped to [0, 1], where the constants hold.
    """

    def after(g: Callable[..., Any], errors: list[float]) -> float:
        key, inherited = (id(g), len(errors)), max(errors)
        own = values[key].error if key in counted else 0
        return own + (values[key].lipschitz * inherited if inherited else 0)

    if isinstance(model, CombinedModel):
        return after(model.g, [_model_error(part, values, counted) for part in model.models])
    errors = [0.0]
    for level in model.levels:
        errors = [after(g, [errors[c] for c in inputs]) for g, inputs in level]
    return errors[0]


class _Function:
    """One g. It is read as a formula if it can be, and otherwise fitted ever more closely."""

    def __init__(self, g: Callable[..., Any], arity: int, place: str) -> None:
        self.g, self.arity, self.place, self.unproved = g, arity, place, ""
        values = values_at(g, probe_points(arity))
        require_probabilities(values, f"on the unit cube the values of {place}", "clip it")
        self.closer_fits, self.fit = fits(g, arity), Value(arithmetic.ZERO, 0, 1, error=np.inf)

    def within(self, precision: float) -> Value:
        if not self.unproved:
            try:
                return self._from_formula(precision)
            except NoGuarantee as reason:
                self.unproved = f"{self.place.capitalize()} was fitted, because {reason}."
        while self.fit.error > precision:
            if (closer := next(self.closer_fits, None)) is None:
                raise ValueError(
                    f"{self.unproved} The largest fit is off by {self.fit.error:.2g}, but "
                    f"{precision:.2g} is needed. Raise the tolerance, or write that g as a formula."
                )
            self.fit = closer
        return self.fit

    def network(self, value: Value) -> ReluNetwork:
        return self.g if isinstance(self.g, ReluNetwork) else laid_out(value.form, self.arity)

    def _from_formula(self, precision: float) -> Value:
        value = arithmetic.minimum(traced(self.g, self.arity, precision), arithmetic.constant(1))
        # Code can act otherwise on arrays than on the symbols that it was read with.
        points = probe_points(self.arity)[::64]
        found = np.abs(values_at(self.network(value), points) - values_at(self.g, points)).max()
        if found > value.error + 1e-5:
            raise NoGuarantee("its values are not those of the formula that was read")
        return value

"""What every kind of layer has, and what it may declare.

A layer is local: an output reads a square of `window` inputs, cut at the border, and its neighbour
reads one that lies `stride` further on. That is all that the library assumes. Each shortcut and
each lemma needs more, and applies only to the kinds that declare it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from jax import Array

from ..checks import Shape
from .grids import Grid
from .pytrees import Class, exportable_pytree

# `graph("Relu", x)` adds a node to an ONNX graph, and returns the name of its result.
Graph = Callable[..., str]


class Layer(ABC):
    """A kind of layer. Each owns its shapes, its forward step, its plain form and its ONNX nodes.

    Attributes:
        tag: Its name in a tuple and in a model file. The weights and then `number` follow it.
        weight_names: Its fields that are arrays.
        commutes_with_relu: Declares that it gives the same before a positive factor, a bias and a
            ReLU as after them. Training can then normalise the smaller map behind it.
        ignores_zeros: Declares when zeros past the border of its input change none of its outputs.
            A derivative can then be taken on a cut-out that crosses the border.
        output_sign: Declares that no output is negative, or that the sign is "kept": zeros give
            zeros, and a non-negative map gives a non-negative one.
    """

    tag: ClassVar[str]
    weight_names: ClassVar[tuple[str, ...]] = ()
    commutes_with_relu: ClassVar[bool] = False
    ignores_zeros: ClassVar[Literal["always", "if non-negative"] | None] = None
    output_sign: ClassVar[Literal["non-negative", "kept"] | None] = None

    @classmethod
    @abstractmethod
    def checked(cls, *args: Any, **kwargs: Any) -> Self:
        """The layer from its weights and its number. Raises a ValueError for a bad number."""

    @property
    @abstractmethod
    def number(self) -> int:
        """The one whole number that describes it beside its weights."""

    @property
    @abstractmethod
    def window(self) -> int:
        """The side of the square that one output reads."""

    @property
    @abstractmethod
    def stride(self) -> int:
        """How far apart the squares of neighbouring outputs lie."""

    @property
    def in_channels(self) -> int | None:
        """The channels that its weights read; None if it takes any number."""
        return None

    @property
    def label(self) -> str:
        """Its kind and size in a few words."""
        return f"{type(self).__name__} {self.number}"

    @abstractmethod
    def channels_after(self, channels: int | None) -> int | None:
        """The channels of the output. Raises a ValueError if the weights do not fit the input."""

    def needs(self, wanted: Grid, input_shape: Shape) -> Grid:
        """The inputs on which the wanted outputs depend."""
        corners = Grid(wanted.shape, wanted.spacing * self.stride)
        return Grid(corners.extent(self.window, input_shape))

    @abstractmethod
    def forward(self, x: Array, given: Grid, wanted: Grid) -> Array:
        """The wanted outputs, from a map (C, H, W, N) that holds just the inputs that it needs."""

    @abstractmethod
    def to_onnx(self, graph: Graph, x: str, shape: Shape) -> str:
        """The layer as ONNX nodes, on whole maps (N, C, H, W)."""

    def plain(self) -> tuple:
        """The layer as a tuple."""
        return self.tag, *(np.array(getattr(self, name)) for name in self.weight_names), self.number


KINDS: dict[str, type[Layer]] = {}


def kind(cls: Class) -> Class:
    """Make a dataclass a kind of layer, which networks, model files and JAX then accept."""
    for other in KINDS.values():
        if issubclass(cls, other):
            raise TypeError(
                f"{cls.__name__} would inherit what {other.__name__} declares of itself; derive it "
                f"from {other.__mro__[1].__name__}"
            )
    if not issubclass(cls, Layer) or cls.tag in KINDS:
        raise TypeError(f"{cls.__name__} must be a Layer with another tag than {list(KINDS)}")
    KINDS[cls.tag] = cls
    return exportable_pytree(cls)


def is_layer(layer: object) -> bool:
    """Whether this is of one of the kinds, and not just derived from one."""
    return KINDS.get(getattr(layer, "tag", "")) is type(layer)


def non_negative_inputs(layers: Sequence[Layer]) -> list[bool]:
    """For each layer, whether the declarations prove that. An image may be negative."""
    known = [False]
    for layer in layers[:-1]:
        sign = layer.output_sign
        known.append(sign == "non-negative" or (sign == "kept" and known[-1]))
    return known[: len(layers)]


def parse_layer(layer: Layer | tuple) -> Layer:
    """Read a layer from its tuple, or check one that is already an object."""
    if isinstance(layer, Layer):
        return layer.checked(*(getattr(layer, name) for name in layer.weight_names), layer.number)
    if isinstance(layer, tuple | list) and layer and (found := KINDS.get(str(layer[0]))):
        # A layer with weights may leave its number out.
        weights = len(found.weight_names)
        if len(layer) - 1 in (weights + 1, weights or 1):
            return found.checked(*layer[1:])
    forms = (f"({tag!r}, {', '.join(each.weight_names) or 'size'})" for tag, each in KINDS.items())
    raise ValueError(
        f"a layer is {', '.join(forms)}, and a filter's dilation may follow its bias; "
        f"got {layer!r:.60}"
    )

"""What a rewrite returns."""

from dataclasses import astuple, dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnx import ModelProto

    from .counting import Sizes
    from .shapes import InputShapes

_ROWS = ("Max-poolings", "Linear layers", "ReLU layers", "ReLUs", "Weights")


@dataclass(frozen=True)
class OnnxRewrite:
    """A rewritten ONNX model and the findings of its check. Printing it shows them as a table.

    Attributes:
        model: The rewritten model.
        before: The original's `max_pools`, `layers`, `relu_layers`, `relus` and `weights`.
        after: The same for the rewritten model.
        input_shapes: The shapes at which the ReLUs were counted.
        difference: The largest difference in an output, as a share of that output's largest entry.
        notes: Sentences on what else was done, such as where the subsampling is.
    """

    model: "ModelProto" = field(repr=False)
    before: "Sizes"
    after: "Sizes"
    input_shapes: "InputShapes"
    difference: float
    notes: tuple[str, ...]

    def __str__(self) -> str:
        def cell(number: int | None) -> str:
            return f"{'unknown' if number is None else format(number, ','):>15}"

        rows = zip(_ROWS, astuple(self.before), astuple(self.after), strict=True)
        return "\n".join(
            [
                f"{'':13}{'Before':>15}{'After':>15}",
                *(f"{title:13}{cell(old)}{cell(new)}" for title, old, new in rows),
                f"The ReLUs are counted at {describe(self.input_shapes)}.",
                *self.notes,
                f"On random inputs, outputs differ by {self.difference:.1e} of the largest.",
            ]
        )


def describe(shapes: "InputShapes") -> str:
    """Input shapes as the command line takes them."""
    return ", ".join(f"{name}={'x'.join(map(str, shape))}" for name, shape in shapes.items())

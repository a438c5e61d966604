"""A network as a short table."""

import io
from typing import TYPE_CHECKING

import jax

from .forward import map_shapes

if TYPE_CHECKING:
    from .network import Network

# The lemmas build networks of hundreds of layers. Of those, the table shows this many at each end.
LAYERS_AT_EACH_END = 10


def summary(net: "Network") -> str:
    """One row for the input, each layer and the output, with its shape and its weights."""
    from rich.console import Console  # only printing waits for it
    from rich.table import Column, Table

    channels, stride = net.in_channels, 1
    shapes = map_shapes(net.layers, net.image_shape) if net.image_shape else None

    def shape(index: int) -> str:
        unknown = ("H", "W") if stride == 1 else (f"H/{stride}", f"W/{stride}")
        return "×".join(map(str, (*(shapes[index] if shapes else unknown), channels)))

    rows = [("Image", shape(0), "")]
    for index, layer in enumerate(net.layers, 1):
        channels, stride = layer.channels_after(channels) or 0, stride * layer.stride
        count = sum(leaf.size for leaf in jax.tree.leaves(layer))
        rows.append((layer.label, shape(index), f"{count:,}" if count else ""))
    rows[1:] = _shortened(rows[1:])
    over = "×".join(map(str, net.bounds)) if net.bounds else "all"
    outputs = net.output_weights.size // len(net.output_weights)
    rows.append(
        (f"Global {net.reduction} over {over}", str(outputs), f"{net.output_weights.size:,}")
    )
    rows += _shortened([("Dense", str(len(b)), f"{w.size + b.size:,}") for w, b in net.head])

    table = Table("Layer", "Shape", Column("Weights", justify="right"), box=None)
    for row in rows:
        table.add_row(*row)
    text = io.StringIO()
    Console(file=text, width=200, color_system=None, force_jupyter=False).print(table)
    lines = map(str.rstrip, text.getvalue().splitlines())
    return "\n".join([f"Network of {net.weight_count:,} weights", *lines])


def _shortened(rows: list[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    if (hidden := len(rows) - 2 * LAYERS_AT_EACH_END) <= 1:
        return rows
    return [*rows[:LAYERS_AT_EACH_END], (f"… {hidden:,} more", "", ""), *rows[-LAYERS_AT_EACH_END:]]

"""Images at one magnification, each with its own shape, for a network that scans all windows."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...checks import Shape, check_limit
from ...networks.forward import receptive_field
from ...networks.network import Network
from ...networks.onnx_nodes import any_size, network_scores
from ..inputs.preprocessing import Chunk, Original, Preprocessing, standardized
from ..inputs.resizing import blurred
from ..limits import MAX_IMAGE_PIXELS
from .scanning import Grid, map_images, scan_images, tiled_shape
from .view import Placement, reduced, size_node, standardized_node

if TYPE_CHECKING:
    from ...onnx_graph import Graph

# Just over a half, so that the coarser floats of an exported graph round a tie the same way.
ROUNDING = 0.501


@dataclass(frozen=True)
class Scaled:
    """A `View` of an image of any size, without a common frame.

    Attributes:
        factor: Working pixels for each pixel of the image, along a side.
        grid: The windows. Working sides are whole multiples of their stride.
        least_area: An image that would get fewer working pixels is enlarged to about this many.
        most_area: One that would get more is reduced to about this many.
        standardize: Whether each image is brought to mean 0 and variance 1.
        shorter_sides: The least and the greatest shorter side among the training images.
        blur: If not 0, the view is the image's fine detail: what a Gaussian blur with this
            deviation, in working pixels, takes away. There shading cannot drown a thin line.
    """

    factor: float
    grid: Grid
    least_area: int
    most_area: int
    standardize: bool
    shorter_sides: tuple[int, int]
    blur: int = 0

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Scaled":
        """The view that has these fields, if they fit together."""
        view = replace(cls(**record), grid=(grid := Grid(*record["grid"])))
        is_centred = grid.margin >= 0 and grid.side == grid.stride + 2 * grid.margin
        if not (is_centred and view.most_windows and view.least_area <= view.most_area):
            raise ValueError("its scaling is damaged")
        return view

    @property
    def most_windows(self) -> int:
        """The number of windows in `most_area`."""
        return self.most_area // self.grid.stride**2

    def working_shape(self, shape: Shape) -> Shape:
        area, stride = math.prod(shape), self.grid.stride
        factor = math.sqrt(min(max(area * self.factor**2, self.least_area), self.most_area) / area)
        counts = (int(side * (factor / stride) + ROUNDING) for side in shape)
        rows, columns = (min(max(count, 1), self.most_windows) for count in counts)
        return rows * stride, columns * stride

    def image(self, preprocessing: Preprocessing, decoded: np.ndarray, shape: Shape) -> np.ndarray:
        """The view (H, W, C) of one decoded image, whose file has this shape."""
        return self._finished(preprocessing.resized(decoded, self.working_shape(shape)))

    def prepare(self, preprocessing: Preprocessing, chunk: Chunk) -> list[np.ndarray]:
        def view_of(image: Original) -> np.ndarray:
            if (resized := image.shared.get(self.working_shape(image.shape))) is not None:
                return self._finished(resized)
            return self.image(preprocessing, image.pixels, image.shape)

        return map_images(view_of, chunk.originals)

    def scores(self, networks: Sequence[Network], images: Any) -> list[list[np.ndarray]]:
        return scan_images(networks, images, self.grid)

    def outputs(self, networks: Sequence[Network], images: Any) -> np.ndarray:
        return reduced(networks, self.scores(networks, images))

    def windows(self, net: Network) -> tuple[int, int]:
        return self.grid

    def placement(self, preprocessing: Preprocessing, shape: Shape) -> Placement:
        return Placement(self.working_shape(shape), (self.grid.margin,) * 2)

    def image_nodes(self, graph: "Graph", x: str) -> tuple[str, Placement]:
        """`image` and `placement` in ONNX."""
        from ..inputs.onnx_resizing import resized

        def padded(x: str, width: int) -> str:
            return graph("Pad", x, [0, 0, width, width] * 2, mode="edge") if width else x

        size = size_node(graph, x)
        content = self._working_shape_node(graph, size)
        x = resized(graph, x, size, content)
        x = standardized_node(graph, x) if self.standardize else x
        if self.blur:
            # Each channel is blurred as an image of its own.
            shape, weights = graph("Shape", x), self._gaussian()
            planes = graph("Reshape", x, graph("Concat", [-1, 1], content, axis=0))
            planes = graph("Conv", padded(planes, len(weights) // 2), weights[None, None, :, None])
            planes = graph("Conv", planes, weights[None, None, None])
            x = graph("Sub", x, graph("Reshape", planes, shape))
        margin = self.grid.margin
        return padded(x, margin), Placement(content, graph("Identity", [margin, margin]))

    def score_nodes(
        self, graph: "Graph", x: str, placement: Placement, networks: Sequence[Network]
    ) -> list[str]:
        """`scores` in ONNX."""
        counts = graph("Div", placement.content, self.grid.stride)
        return [network_scores(graph, x, net, any_size(net), counts) for net in networks]

    def nodes(
        self, graph: "Graph", x: str, preprocessing: Preprocessing, networks: Sequence[Network]
    ) -> tuple[list[str], Placement]:
        x, placement = self.image_nodes(graph, x)
        return self.score_nodes(graph, x, placement, networks), placement

    def check(self, preprocessing: Preprocessing, networks: Sequence[Network]) -> Shape:
        check_limit("pixels in the working size", self.most_area, MAX_IMAGE_PIXELS)
        return check_scan(networks, self.grid, preprocessing.channels, self.most_area)

    def record(self) -> dict[str, Any]:
        return {"kind": "scaled", "scaled": asdict(self)}

    def describe(self, preprocessing: Preprocessing, net: Network) -> str:
        return f"the best of many windows{' of fine detail' * bool(self.blur)}, {self.extent()}"

    def extent(self) -> str:
        """How large a window is in the images, in words."""
        side = round(self.grid.side / self.factor)
        return f"{side} pixels a side, at {self.factor:.0%} of the images' size"

    def _finished(self, resized: np.ndarray) -> np.ndarray:
        image = standardized(resized) if self.standardize else resized
        if self.blur:
            image = image - blurred(image, tuple(self._gaussian()))
        # The border is repeated, so that windows can be centred on it too.
        return np.pad(image[0], [(self.grid.margin,) * 2] * 2 + [(0, 0)], mode="edge")

    def _gaussian(self) -> np.ndarray:
        weights = np.exp(-0.5 * np.linspace(-2, 2, 4 * self.blur + 1) ** 2)
        return weights / weights.sum()

    def _working_shape_node(self, graph: "Graph", size: str) -> str:
        from onnx import TensorProto

        sides, stride = graph("Cast", size, to=TensorProto.FLOAT), self.grid.stride
        area = graph("Mul", graph("Gather", sides, 0), graph("Gather", sides, 1))
        limits = float(self.least_area), float(self.most_area)
        wanted = graph("Clip", graph("Mul", area, self.factor**2), *limits)
        lengths = graph("Mul", sides, graph("Sqrt", graph("Div", wanted, area)))
        counts = graph("Floor", graph("Add", graph("Div", lengths, float(stride)), ROUNDING))
        counts = graph("Clip", counts, 1.0, float(self.most_windows))
        return graph("Mul", graph("Cast", counts, to=TensorProto.INT64), stride)


def check_scan(networks: Sequence[Network], grid: Grid, channels: int, area: int) -> Shape:
    """`View.check`, for networks that scan arrays of this area and these channels."""
    shape = tiled_shape(grid, area)
    for net in networks:
        net.check_images((1, *shape, channels))
        if receptive_field(net.layers)[1] != grid.stride:
            raise ValueError(f"its networks do not score windows that are {grid.stride} apart")
    return shape

"""The synthetic images of the paper's Section 5."""

import numpy as np
from jaxtyping import Float, Int
from PIL import Image, ImageDraw

# (row, column) of the large square's corner for each class and object: circle, triangle, square.
_CORNERS = np.array([[(0, 0), (1, 0), (1, 1)], [(1, 0), (0, 1), (1, 1)]])
# How far each object of area 1 reaches from its centroid: (up, left) and (down, right).
_RADIUS, _HEIGHT = np.pi**-0.5, 3**0.25
_REACH = np.array(
    [
        [(-_RADIUS, -_RADIUS), (_RADIUS, _RADIUS)],
        [(-2 * _HEIGHT / 3, -1 / _HEIGHT), (_HEIGHT / 3, 1 / _HEIGHT)],
        [(-0.5, -0.5), (0.5, 0.5)],
    ]
)
_JITTER = 1 / 3  # radius of the disk around a corner, as a share of the large square's side


def shapes(
    n: int,
    seed: int = 0,
    *,
    image_size: int = 31,
    object_area: tuple[float, float] = (20, 40),
    square_area: tuple[float, float] = (80, 160),
    greys: tuple[float, float, float] = (0, 1 / 3, 2 / 3),
    background: float = 1,
    noise: float = 0.05,
    supersampling: int = 8,
) -> tuple[Float[np.ndarray, "n size size"], Int[np.ndarray, " n"]]:
    """Draw images of a circle, a triangle and a square whose arrangement is the class.

    The objects lie near three corners of a large square. The small square is at the lower
    right. Class 0 has the circle at the upper left and the triangle at the lower left; class 1
    has the circle at the lower left and the triangle at the upper right. The construction is
    the paper's; the default values are our assumptions.

    Args:
        n: The number of images.
        seed: The same seed and arguments give the same images.
        image_size: Height and width in pixels.
        object_area: Each object's area is uniform on this interval, in pixels.
        square_area: The large square's area is uniform on this interval, in pixels.
        greys: Given to the three objects in a random order. 0 is black and 1 is white.
        background: The grey of the background.
        noise: Standard deviation of the Gaussian noise, added before clipping to [0, 1].
        supersampling: Objects are drawn this many times larger, then reduced by a box filter.

    Returns:
        Float32 images in [0, 1], and labels that are uniform on {0, 1}.

    Examples:
        >>> images, labels = poolcnn.datasets.shapes(200, seed=0)
        >>> images.shape, labels.shape
        ((200, 31, 31), (200,))
    """
    if n < 0 or noise < 0 or supersampling < 1:
        raise ValueError(
            f"Got {n=}, {noise=} and {supersampling=}. Pass n >= 0, noise >= 0 and "
            "supersampling >= 1."
        )
    if len(greys) != 3 or not all(0 <= grey <= 1 for grey in (*greys, background)):
        raise ValueError(f"Got {greys=} and {background=}. Pass three greys and one, in [0, 1].")
    _check_sizes(image_size, object_area, square_area)

    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=n)
    boxes = _place_objects(rng, labels, image_size, object_area, square_area)
    fills = rng.permuted(np.tile(np.rint(255 * np.array(greys)).astype(int), (n, 1)), axis=1)

    images = np.empty((n, image_size, image_size), np.float32)
    fine_boxes = np.rint(boxes * supersampling).astype(int).reshape(n, 3, 4)
    for image, box, fill in zip(images, fine_boxes.tolist(), fills.tolist(), strict=True):
        canvas = Image.new("L", (image_size * supersampling,) * 2, round(255 * background))
        _draw_objects(canvas, box, fill)
        image[:] = np.asarray(canvas.reduce(supersampling))
    images /= 255
    images += noise * rng.standard_normal(images.shape, np.float32)
    return images.clip(0, 1, out=images), labels


def _check_sizes(
    image_size: int, object_area: tuple[float, float], square_area: tuple[float, float]
) -> None:
    for name, (low, high) in ("object_area", object_area), ("square_area", square_area):
        if not 0 < low <= high:
            raise ValueError(f"{name}={low, high} is no interval of areas. Pass 0 < low <= high.")
    reach = np.ptp(_REACH, axis=(0, 1)).max() * object_area[1] ** 0.5
    needed = int(np.ceil((1 + 2 * _JITTER) * square_area[1] ** 0.5 + reach))
    if image_size < needed:
        raise ValueError(
            f"The objects do not always fit in image_size={image_size}. Pass image_size={needed} "
            "or more, or smaller values of object_area and square_area."
        )


def _place_objects(
    rng: np.random.Generator,
    labels: np.ndarray,
    image_size: int,
    object_area: tuple[float, float],
    square_area: tuple[float, float],
) -> Float[np.ndarray, "n object=3 corner=2 axis=2"]:
    """Return each object's bounding box in pixels: (top, left) and (bottom, right)."""
    n = len(labels)
    side = np.sqrt(rng.uniform(*square_area, (n, 1, 1)))
    distance = _JITTER * np.sqrt(rng.uniform(size=(n, 3, 1)))  # the root makes it uniform by area
    angle = rng.uniform(0, 2 * np.pi, (n, 3))
    centres = side * (_CORNERS[labels] + distance * np.stack([np.sin(angle), np.cos(angle)], -1))
    boxes = centres[:, :, None] + _REACH * np.sqrt(rng.uniform(*object_area, (n, 3, 1, 1)))
    first, last = boxes.min((1, 2), keepdims=True), boxes.max((1, 2), keepdims=True)
    return boxes + rng.uniform(-first, image_size - last)


def _draw_objects(canvas: Image.Image, boxes: list[list[int]], fills: list[int]) -> None:
    # Pillow takes (x, y) and paints both ends of a range.
    circle, triangle, square = (
        (left, top, max(left, right - 1), max(top, bottom - 1))
        for top, left, bottom, right in boxes
    )
    draw = ImageDraw.Draw(canvas)
    draw.ellipse(circle, fills[0])
    left, top, right, bottom = triangle
    draw.polygon([((left + right) / 2, top), (right, bottom), (left, bottom)], fills[1])
    draw.rectangle(square, fills[2])

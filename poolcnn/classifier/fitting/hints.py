"""Where a new network should look first: at what stands out in an image, as a defect usually does.

Without hints, a network with few specimens often learned their backgrounds by heart before it had
found the defect. Each function gives (rows, columns, 1) scores for an image's windows.
"""

import numpy as np

from ..views.scanning import Grid


def unusual_texture(image: np.ndarray, grid: Grid) -> np.ndarray:
    """The Mahalanobis distance of each window's roughness, in four directions and at two sizes."""
    grey, (rows, columns) = image.astype(np.float32).mean(axis=2), grid.counts(image.shape)

    def moved(down: int, right: int) -> np.ndarray:
        inner = grey[grid.margin + down :, grid.margin + right :]
        return inner[: rows * grid.stride, : columns * grid.stride]

    def roughness(down: int, right: int) -> np.ndarray:
        bends = np.abs(moved(down, right) + moved(-down, -right) - 2 * moved(0, 0))
        by_row = bends.reshape(rows, grid.stride, -1).sum(axis=1)
        return by_row.reshape(rows * columns, grid.stride).sum(axis=1)

    steps = [
        step for size in (1, 3) for step in ((0, size), (size, 0), (size, size), (size, -size))
    ]
    traits = np.stack([roughness(*step) for step in steps], axis=1, dtype=np.float64)
    traits -= traits.mean(axis=0, keepdims=True)
    spread = traits.T @ traits
    inverse = np.linalg.pinv(spread + 1e-3 * np.trace(spread) * np.eye(len(steps)))
    return (traits @ inverse * traits).sum(axis=1).reshape(rows, columns, 1)


def unusual_patches(features: np.ndarray, grid: Grid) -> np.ndarray:
    """Each patch's squared distance from the image's mean patch."""
    features = features.astype(np.float32)
    centred = features - features.mean(axis=(0, 1), keepdims=True)
    return np.square(centred).sum(axis=2, keepdims=True)

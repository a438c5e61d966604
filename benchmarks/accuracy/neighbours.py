"""From normal images alone: the distance of DINOv2's patches from their nearest neighbours."""

from typing import Any, Self

import numpy as np

from poolcnn import PoolCNNClassifier
from poolcnn.classifier.backbones.sources import load_backbone
from poolcnn.classifier.fitting.pretrained import patch_view

KEPT_PATCHES, TOP_SHARE = 16_000, 0.01


class NearestPatches:
    """An image's score is the mean cosine distance of its most distant patches, as in AnomalyDINO.

    It reads the patches that poolcnn reads, after the last block.
    """

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def fit(self, images: Any, *_: object) -> Self:
        loaded = PoolCNNClassifier(pretrained=True).load_images(images)
        self.preprocessing, self.view = (
            loaded.preprocessing,
            patch_view(loaded, load_backbone(True)),
        )
        patches = np.concatenate(self._patches(images))
        self.kept = patches[self.rng.permutation(len(patches))[:KEPT_PATCHES]]
        return self

    def predict_proba(self, images: Any) -> np.ndarray:
        """The scores of the normal class and of the other. They only rank the images."""
        scores = []
        for patches in self._patches(images):
            distances = np.sort(1 - (patches @ self.kept.T).max(axis=1))
            scores.append(distances[-max(round(TOP_SHARE * len(patches)), 1) :].mean() / 2)
        return np.stack([1 - np.array(scores), scores], axis=1).astype(float)

    def _patches(self, images: Any) -> list[np.ndarray]:
        width, found = self.view.backbone.config.hidden_size, []
        chunks = self.preprocessing.chunks(images, 8, None, lambda s: [self.view.working_shape(s)])
        for chunk in chunks:
            for features in self.view.prepare(self.preprocessing, chunk):
                last = features[..., width : 2 * width].reshape(-1, width)
                found.append(last / np.linalg.norm(last, axis=1, keepdims=True))
        return found

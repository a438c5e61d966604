"""The features of a frozen, pretrained network, then logistic regression."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import Dinov2Model, ResNetForImageClassification

from poolcnn import read_image

from .features import cached

RESNET_SIDE = 128
# DINOv2 reads an image at its own area, but at least this many patches and at most that many.
PATCH, PATCHES = 14, (16**2, 22**2)
IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
IMAGENET_DEVIATION = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


def pixels_of(image: Any) -> np.ndarray:
    """A path or a `uint8` array as (H, W, C) with white at 1."""
    return np.atleast_3d(np.float32(image / 255) if np.ndim(image) else read_image(image))


def as_input(pixels: np.ndarray, size: Any) -> torch.Tensor:
    """One image at this size, in ImageNet's colours, as (1, 3, H, W)."""
    x = torch.tensor(pixels).permute(2, 0, 1)[None]
    x = torch.nn.functional.interpolate(x, size, mode="bilinear", antialias=True)
    return (x - IMAGENET_MEAN) / IMAGENET_DEVIATION


@functools.cache
def _resnet() -> torch.nn.Module:
    """The network without its head, and with batch normalisation folded in for speed."""
    model = ResNetForImageClassification.from_pretrained("microsoft/resnet-50").resnet.eval()
    for layer in [each for each in model.modules() if hasattr(each, "normalization")]:
        layer.convolution = torch.nn.utils.fuse_conv_bn_eval(layer.convolution, layer.normalization)
        layer.normalization = torch.nn.Identity()
    return model.to(memory_format=torch.channels_last)


@functools.cache
def _dinov2() -> torch.nn.Module:
    return Dinov2Model.from_pretrained("facebook/dinov2-small").eval()


def resnet_features(pixels: np.ndarray) -> torch.Tensor:
    """The 2,048 means of ResNet-50's last map."""
    x = as_input(pixels, RESNET_SIDE).to(memory_format=torch.channels_last)
    return _resnet()(x).pooler_output.flatten()


def dinov2_features(pixels: np.ndarray) -> torch.Tensor:
    """The class token and the mean of the patches' tokens."""
    area = pixels.shape[0] * pixels.shape[1] / PATCH**2
    factor = (np.clip(area, *PATCHES) / area) ** 0.5
    size = [max(round(side * factor / PATCH), 1) * PATCH for side in pixels.shape[:2]]
    tokens = _dinov2()(as_input(pixels, size)).last_hidden_state[0]
    return torch.cat([tokens[0], tokens[1:].mean(dim=0)])


class Probe:
    """The regression's classes count alike, and its penalty is cross-validated by specimen."""

    def __init__(self, embed: Callable[[np.ndarray], torch.Tensor], cache: Path | None) -> None:
        self.embed, self.cache = embed, cache

    def fit(self, images: Any, labels: np.ndarray, groups: np.ndarray | None = None) -> Self:
        regression = LogisticRegression(max_iter=1000, class_weight="balanced")
        search = GridSearchCV(
            make_pipeline(StandardScaler(), regression),
            {"logisticregression__C": [1e-3, 1e-2, 1e-1, 1]},
            scoring="balanced_accuracy",
            cv=StratifiedGroupKFold(3),
        )
        specimens = np.arange(len(labels)) if groups is None else groups
        self.head = search.fit(self.features(images), labels, groups=specimens)
        return self

    def predict_proba(self, images: Any) -> np.ndarray:
        return self.head.predict_proba(self.features(images))

    def features(self, images: Any) -> np.ndarray:
        @torch.inference_mode()
        def embed(pixels: np.ndarray) -> np.ndarray:
            return self.embed(pixels).numpy()

        source = Path(__file__).read_text(encoding="utf-8") + self.embed.__name__
        return np.stack(
            [cached(embed, each, source, self.cache) for each in map(pixels_of, images)]
        )

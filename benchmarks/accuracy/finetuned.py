"""A ResNet-18 that was pretrained on ImageNet, and is trained on from its second stage up."""

from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax
from torch import nn
from transformers import ResNetForImageClassification

from .pretrained import as_input, pixels_of
from .torch_training import logits_of, moved, train

AREA = 224**2
STEPS, BATCH_SIZE, PEAK_RATE, WEIGHT_DECAY = 200, 16, 1.5e-4, 0.05
HEAD_PACE = 10  # under Adam, a factor on the new layer acts as one on its learning rate


class ResNet(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.body = ResNetForImageClassification.from_pretrained("microsoft/resnet-18").resnet
        for early in (self.body.embedder, self.body.encoder.stages[0]):
            early.requires_grad_(False)
        self.head = nn.Linear(2 * self.body.config.hidden_sizes[-1], classes, bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """Scores from each feature's mean and its maximum, which a small defect can move."""
        with torch.autocast("cpu", enabled=torch.cpu.get_capabilities().get("avx512_bf16", False)):
            features = self.body(x).last_hidden_state.float()
        pooled = torch.cat([features.mean(dim=(2, 3)), features.amax(dim=(2, 3))], dim=1)
        return HEAD_PACE * self.head(pooled)


class FineTuned:
    """Images are stretched to one size, which has their median aspect ratio."""

    def __init__(self, seed: int, mirror: bool) -> None:
        self.seed, self.mirror = seed, mirror

    def fit(self, images: Any, labels: np.ndarray, groups: np.ndarray | None = None) -> Self:
        torch.manual_seed(self.seed)
        shape = np.median([pixels_of(image).shape[:2] for image in images], axis=0)
        self.size = np.round(shape * (AREA / shape.prod()) ** 0.5).astype(int).tolist()
        inputs = self._inputs(images)
        self.model = train(
            ResNet(int(labels.max()) + 1).to(memory_format=torch.channels_last),
            lambda batch: moved(inputs[batch], min(self.size) // 16, self.mirror),
            labels,
            np.arange(len(labels)),
            steps=STEPS,
            batch_size=BATCH_SIZE,
            peak_rate=PEAK_RATE,
            weight_decay=WEIGHT_DECAY,
        )
        return self

    def predict_proba(self, images: Any) -> np.ndarray:
        return softmax(logits_of(self.model, self._inputs(images)), axis=1)

    def _inputs(self, images: Any) -> torch.Tensor:
        return torch.cat([as_input(pixels_of(image), self.size) for image in images])

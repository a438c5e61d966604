"""A small convolutional network in PyTorch, trained from scratch with today's usual recipe.

It gets what poolcnn's default has: the working size, the steps, the shifts and the calibration.
"""

from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax
from torch import nn

from poolcnn.classifier.data.frequencies import effective_count
from poolcnn.classifier.data.splits import fold_splits
from poolcnn.classifier.fitting.calibration import calibration, centred_priors
from poolcnn.classifier.fitting.frames import default_shift, default_steps
from poolcnn.classifier.inputs.loading import load_images

from .torch_training import logits_of, moved, train

CHANNELS = (16, 32, 64, 64)
POOLED_BLOCKS = 2
BATCH_SIZE = 32
PEAK_RATE = 5e-3
WEIGHT_DECAY = 0.05


class GlobalAverage(nn.Module):
    """Unlike that of `AdaptiveAvgPool2d`, its gradient stays channels-last, which is faster."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.permute(0, 2, 3, 1).mean(dim=(1, 2))


def build(in_channels: int, classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for block, channels in enumerate(CHANNELS):
        convolution = nn.Conv2d(in_channels, channels, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
        if block < POOLED_BLOCKS:
            layers.append(nn.MaxPool2d(2))
        in_channels = channels
    layers += [GlobalAverage(), nn.Linear(in_channels, classes)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def standardized(pixels: np.ndarray) -> torch.Tensor:
    """Each image with mean 0 and variance 1, as (N, C, H, W) stored channels-last."""
    x = torch.tensor(pixels).permute(0, 3, 1, 2)
    deviation, mean = torch.std_mean(x, dim=(1, 2, 3), keepdim=True)
    return (x - mean) / (deviation + 1e-5)


class TorchCnn:
    """It is told whether mirroring is harmless, which poolcnn has to find out."""

    def __init__(self, seed: int, mirror: bool) -> None:
        self.seed, self.mirror = seed, mirror

    def fit(self, images: Any, labels: np.ndarray, groups: np.ndarray | None = None) -> Self:
        torch.manual_seed(self.seed)
        loaded, everything = load_images(images), np.arange(len(labels))
        self.preprocessing, x = loaded.preprocessing, standardized(loaded.pixels)
        shift = default_shift(self.preprocessing.image_shape)

        def trained(places: np.ndarray) -> nn.Module:
            return train(
                build(x.shape[1], int(labels.max()) + 1),
                lambda batch: moved(x[batch], shift, self.mirror),
                labels,
                places,
                steps=default_steps(len(labels)),
                batch_size=BATCH_SIZE,
                peak_rate=PEAK_RATE,
                weight_decay=WEIGHT_DECAY,
            )

        specimens = everything if groups is None else groups
        learning, held = fold_splits(labels, specimens, 5, np.random.default_rng(self.seed))[0]
        weights = 1 / np.bincount(labels[held])[labels[held]]
        counts = weights * effective_count(weights) / weights.sum()
        priors = centred_priors(labels, 1 / np.bincount(labels)[labels])
        decisions = logits_of(trained(learning), x[held])
        (self.link,) = calibration([decisions], labels[held], counts, offsets=priors)
        self.model = trained(everything)
        return self

    def predict_proba(self, images: Any) -> np.ndarray:
        pixels = np.concatenate([chunk.pixels for chunk in self.preprocessing.chunks(images)])
        return softmax(self.link.decisions(logits_of(self.model, standardized(pixels))), axis=1)

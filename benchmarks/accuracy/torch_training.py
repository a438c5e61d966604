"""The training loop that the PyTorch peers share."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn


def train(
    model: nn.Module,
    batch_of: Callable[[torch.Tensor], torch.Tensor],
    labels: np.ndarray,
    places: np.ndarray,
    *,
    steps: int,
    batch_size: int,
    peak_rate: float,
    weight_decay: float,
) -> nn.Module:
    """AdamW for one cycle, on batches of these places in which every class counts alike."""
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, peak_rate, total_steps=steps)
    chances = torch.tensor(1 / np.bincount(labels[places])[labels[places]])
    draws = torch.tensor(places)[torch.multinomial(chances, steps * batch_size, replacement=True)]
    targets = torch.tensor(labels, dtype=torch.long)
    model.train()
    for batch in draws.split(batch_size):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(batch_of(batch)), targets[batch]).backward()
        optimizer.step()
        schedule.step()
    return model.eval()


def logits_of(model: nn.Module, images: torch.Tensor) -> np.ndarray:
    with torch.inference_mode():
        return torch.cat([model(chunk) for chunk in images.split(64)]).double().numpy()


def moved(images: torch.Tensor, shift: int, mirror: bool) -> torch.Tensor:
    """Shift each image by itself, repeating its border, and mirror half of them."""
    count, _, height, width = images.shape
    padded = nn.functional.pad(images, (shift,) * 4, mode="replicate")
    rows, columns = torch.randint(2 * shift + 1, (2, count))
    crops = padded.unfold(2, height, 1).unfold(3, width, 1)[torch.arange(count), :, rows, columns]
    if mirror:
        crops = torch.where(torch.rand(count, 1, 1, 1) < 0.5, crops.flip(3), crops)
    return crops.contiguous(memory_format=torch.channels_last)

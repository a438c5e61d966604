"""From the networks' outputs to decisions and probabilities."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Link:
    """decision = scale · output + offsets; probabilities are its sigmoid or softmax."""

    scale: float
    offsets: tuple[float, ...]

    @classmethod
    def for_loss(cls, loss: object, output_count: int | None) -> "Link":
        """The link that networks were trained for under `loss`.

        A squared loss decides for class 1 from ½ up, through the sigmoid that has slope 1 there.
        """
        # Just under ½, since a decision must exceed zero.
        scale, threshold = (4.0, 0.5 - 1e-12) if loss == "squared" else (1.0, 0)
        return cls(scale, (-scale * threshold,) * (output_count or 1))

    def then(self, other: "Link") -> "Link":
        """The link that applies `other` to this one's decisions."""
        offsets = other.scale * np.array(self.offsets) + other.offsets
        return Link(other.scale * self.scale, tuple(offsets.tolist()))

    def decisions(self, outputs: np.ndarray) -> np.ndarray:
        """(N,) for two classes, otherwise (N, classes)."""
        return self.scale * outputs.astype(np.float64) + self.offsets


def logits(decisions: np.ndarray) -> np.ndarray:
    """(N, classes). With two classes the first has the logit zero."""
    return decisions if decisions.ndim == 2 else np.stack([np.zeros_like(decisions), decisions], 1)


def probabilities(decisions: np.ndarray) -> np.ndarray:
    """(N, classes)"""
    odds = np.exp(logits(decisions) - logits(decisions).max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def against(decisions: np.ndarray, normal: int) -> np.ndarray:
    """For each image, by how much the likeliest other class's logit exceeds the normal one's."""
    each = logits(decisions)
    return np.delete(each, normal, axis=1).max(axis=1) - each[:, normal]


def alarmed(decisions: np.ndarray, alarms: np.ndarray, normal: int) -> np.ndarray:
    """The decisions, with the normal class made at least as unlikely as `alarms` make it."""
    excess = np.maximum(against(alarms, normal) - against(decisions, normal), 0)
    if decisions.ndim == 1:
        return decisions + (-excess if normal else excess)
    return decisions - np.outer(excess, np.arange(decisions.shape[1]) == normal)


def predicted(decisions: np.ndarray) -> np.ndarray:
    """The index of each image's class."""
    return logits(decisions).argmax(axis=1)

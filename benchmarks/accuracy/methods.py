"""The classifiers that are compared. Each is imported only by a process that fits it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

NORMAL = "good"  # the label that makes a set of photos one of inspection
TITLES = {
    "hog": "HOG + SVM",
    "cnn": "PyTorch CNN",
    "poolcnn": "poolcnn",
    "poolcnn-1": "poolcnn, 1 network",
    "pretrained": "ResNet-50 probe",
    "dinov2": "DINOv2 probe",
    "resnet18": "ResNet-18, fine-tuned",
    "poolcnn-pretrained": "poolcnn, pretrained",
    "neighbours": "DINOv2's nearest patch, good images",
    "poolcnn-good": "poolcnn, good images",
    "poolcnn-pretrained-good": "poolcnn, pretrained, good images",
}
OUR_SETTINGS: dict[str, dict[str, Any]] = {
    "poolcnn": {},
    "poolcnn-1": {"n_networks": 1},
    "poolcnn-pretrained": {"pretrained": True},
    "poolcnn-good": {"normal": NORMAL},
    "poolcnn-pretrained-good": {"pretrained": True, "normal": NORMAL},
}
NORMAL_ALONE = ("neighbours", "poolcnn-good", "poolcnn-pretrained-good")
PRETRAINED = ("pretrained", "dinov2", "resnet18", "poolcnn-pretrained")
SETS_WITH_WRITING = ("svhn_4_9", "digits")  # a mirror changes their classes


@dataclass(frozen=True)
class Method:
    """One of `TITLES`, and the file in which it may keep pretrained features."""

    name: str
    feature_cache: Path | None = field(default=None, repr=False)

    def loader(self) -> Callable[[int, str], Any]:
        """Import the method, and return what makes its classifier from a seed and a set's name."""
        if self.name == "hog":
            from .hog import HogSvm

            return lambda *_: HogSvm()
        if self.name == "cnn":
            from .cnn import TorchCnn

            return lambda seed, name: TorchCnn(seed, mirror=name not in SETS_WITH_WRITING)
        if self.name == "resnet18":
            from .finetuned import FineTuned

            return lambda seed, name: FineTuned(seed, mirror=name not in SETS_WITH_WRITING)
        if self.name in ("pretrained", "dinov2"):
            from .pretrained import Probe, dinov2_features, resnet_features

            embed = dinov2_features if self.name == "dinov2" else resnet_features
            return lambda *_: Probe(embed, self.feature_cache)
        if self.feature_cache:
            from .features import keep_backbone_features

            keep_backbone_features(self.feature_cache)
        if self.name == "neighbours":
            from .neighbours import NearestPatches

            return lambda seed, _: NearestPatches(seed)
        from poolcnn import PoolCNNClassifier

        return lambda seed, _: PoolCNNClassifier(random_state=seed, **OUR_SETTINGS[self.name])

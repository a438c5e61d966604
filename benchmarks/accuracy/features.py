"""Pretrained features on disk, since they cost far more than all that is learned from them."""

import contextlib
import functools
import hashlib
import inspect
import io
import sqlite3
from collections.abc import Callable
from pathlib import Path

import numpy as np

from poolcnn.classifier.backbones import dinov2
from poolcnn.classifier.backbones.backbone import Backbone

Embed = Callable[[np.ndarray], np.ndarray]


def cached(embed: Embed, pixels: np.ndarray, source: str, cache: Path | None) -> np.ndarray:
    """`embed(pixels)`, unless the cache file has seen this image under this very source code."""
    key = hashlib.sha256(f"{source}{pixels.shape}".encode() + pixels.tobytes()).digest()
    with contextlib.closing(sqlite3.connect(cache or ":memory:", timeout=60)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB)")
        if row := store.execute("SELECT value FROM features WHERE key = ?", (key,)).fetchone():
            return np.load(io.BytesIO(row[0]))
        np.save(content := io.BytesIO(), features := embed(pixels))
        with store:
            store.execute("INSERT OR IGNORE INTO features VALUES (?, ?)", (key, content.getvalue()))
        return features


def keep_backbone_features(cache: Path) -> None:
    """From now on, poolcnn's backbone takes its features from this cache in this process."""
    compute, source = inspect.unwrap(Backbone.features), inspect.getsource(dinov2)

    @functools.wraps(compute)
    def features(backbone: Backbone, image: np.ndarray) -> np.ndarray:
        return cached(functools.partial(compute, backbone), image, backbone.name + source, cache)

    Backbone.features = features  # type: ignore[method-assign, assignment]

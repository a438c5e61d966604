"""The arguments of `fit`, checked: each image with its class, its weight and its specimen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from ..data.blanks import check_labelled
from ..data.fingerprints import Fingerprints
from ..data.splits import specimen_ids
from ..inputs.preprocessing import Loaded

ClassWeight = Literal["balanced"] | Mapping[Any, float] | None


@dataclass(frozen=True, eq=False)
class Examples:
    """Training images, with one entry an image in every field but `classes`.

    Attributes:
        classes: The labels, sorted.
        images: The images at the working size.
        labels: The index of each one's class.
        weights: How much each counts within its class. All are positive.
        specimens: Equal for images that must stay on one side of a split.
        fingerprints: Those of the images.
    """

    classes: np.ndarray
    images: Loaded
    labels: np.ndarray
    weights: np.ndarray
    specimens: np.ndarray
    fingerprints: Fingerprints

    @classmethod
    def of(
        cls, images: Loaded, y: ArrayLike, groups: ArrayLike | None, sample_weight: ArrayLike | None
    ) -> "Examples":
        """Check what a user passed, and drop the images that have the weight zero."""
        labels, weights = _labels(y, len(images)), _weights(sample_weight, len(images))
        fingerprints = Fingerprints.joined(map(Fingerprints.of, images.pieces()))
        specimens, kept = specimen_ids(fingerprints, groups), np.flatnonzero(weights)
        classes, indices = np.unique(labels[kept], return_inverse=True)
        if len(classes) < 2:
            raise ValueError(
                f"y holds only one class, {classes.tolist()[0]!r}; at least two are needed"
            )
        return cls(
            classes, images[kept], indices, weights[kept], specimens[kept], fingerprints[kept]
        )

    def merged(self) -> "Examples":
        """Each image once for each of its labels, with its summed weight, sorted by digest.

        A fit then does not depend on the order of the images, and a weight of 2 acts as a repeat.
        """
        keys = np.stack([self.fingerprints.digests, self.labels.astype(np.uint64)], axis=1)
        _, first, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        _, earliest, specimens = np.unique(
            self.specimens[first], return_index=True, return_inverse=True
        )
        return replace(
            self,
            images=self.images[first],
            labels=self.labels[first],
            weights=np.bincount(places.ravel(), self.weights),
            specimens=earliest[specimens],
            fingerprints=self.fingerprints[first],
        )

    def frequencies(self, class_weight: ClassWeight) -> np.ndarray:
        """The share of the whole weight that each class has."""
        totals: np.ndarray = np.bincount(self.labels, self.weights)
        classes = self.classes.tolist()
        if isinstance(class_weight, Mapping):
            # As in scikit-learn, a search may pass a weight for a class that its fold lacks.
            if (unknown := set(class_weight) - set(classes)) and set(classes) - set(class_weight):
                raise ValueError(f"class_weight names {unknown.pop()!r}, which is no label in y")
            totals = totals * [class_weight.get(name, 1) for name in classes]
        elif class_weight == "balanced":
            totals = np.ones(len(classes))
        elif class_weight is not None:
            raise ValueError(
                "class_weight must be 'balanced', None or a dict from labels to weights, got "
                f"{class_weight!r}"
            )
        if not (np.isfinite(totals).all() and totals.min() > 0):
            raise ValueError(f"class_weight must hold positive numbers, got {class_weight!r}")
        return totals / totals.sum()


def _labels(y: ArrayLike, count: int) -> np.ndarray:
    if y is None:
        raise ValueError("PoolCNNClassifier requires y to be passed, but the target y is None")
    given = y if isinstance(y, list | tuple | np.ndarray) else np.asarray(y)
    if np.ndim(given) and len(given) != count:
        raise ValueError(f"y has {len(given)} labels, but X has {count} images")
    check_labelled(given, count)
    labels = column_or_1d(y, warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels


def _weights(sample_weight: ArrayLike | None, count: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(count)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} images")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must have no negative weight, and not all may be zero")
    return weights

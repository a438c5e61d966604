"""The arguments of `fit`, checked: each image with its class, its weight and its specimen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from ...training.sample import Sample
from ..data.blanks import check_labelled, entries
from ..data.fingerprints import Fingerprints
from ..data.frequencies import effective_count, reweighted
from ..data.groups import group_digests
from ..data.splits import specimen_ids
from ..inputs.preprocessing import Loaded
from ..model.threshold import index_of_normal
from .normal import with_unusual

ClassWeight = Literal["balanced"] | Mapping[Any, float] | None


@dataclass(frozen=True, eq=False)
class Examples:
    """Training images. Every field from `images` to `grouped` has one entry an image.

    Attributes:
        classes: The labels, sorted.
        images: The images at the working size.
        labels: The index of each one's class.
        weights: How much each counts within its class. All are positive.
        specimens: Equal for images that must stay on one side of a split.
        fingerprints: Those of the images.
        grouped: Whether the user has put the image in a group with another.
        frequencies: The share of the whole weight that each class has, in every subset too.
        group_digests: Those of the names of the groups.
    """

    classes: np.ndarray
    images: Loaded
    labels: np.ndarray
    weights: np.ndarray
    specimens: np.ndarray
    fingerprints: Fingerprints
    grouped: np.ndarray
    frequencies: np.ndarray
    group_digests: np.ndarray

    @classmethod
    def of(
        cls,
        images: Loaded,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        class_weight: ClassWeight = "balanced",
        normal: Any = None,
    ) -> "Examples":
        """Check what a user passed, and drop the images that have the weight zero.

        If all images are of the class `normal`, a second class without images is added.
        """
        labels, weights = _labels(y, len(images)), _weights(sample_weight, len(images))
        fingerprints = Fingerprints.joined(map(Fingerprints.of, images.pieces()))
        specimens, kept = specimen_ids(fingerprints, groups), np.flatnonzero(weights)
        classes, indices = np.unique(labels[kept], return_inverse=True)
        if len(classes) > 1:
            totals = np.bincount(indices, weights[kept])
            frequencies = _frequencies(classes.tolist(), totals, class_weight)
        else:
            classes, frequencies = with_unusual(classes, normal), np.full(2, 0.5)
            indices = indices + index_of_normal(classes, normal)
        by_group = specimen_ids(Fingerprints.distinct(len(images)), groups)
        grouped = np.bincount(by_group)[by_group] > 1
        own = (
            images[kept],
            indices,
            weights[kept],
            specimens[kept],
            fingerprints[kept],
            grouped[kept],
        )
        names = entries("groups", groups, len(images))
        return cls(classes, *own, frequencies, group_digests(names[index] for index in kept))

    def __len__(self) -> int:
        return len(self.labels)

    def merged(self) -> "Examples":
        """Each image once for each of its labels, with its summed weight, sorted by digest.

        A fit then does not depend on the order of the images, and a weight of 2 acts as a repeat.
        """
        keys = np.stack([self.fingerprints.digests, self.labels.astype(np.uint64)], axis=1)
        _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        _, earliest, specimens = np.unique(
            self.specimens[first], return_index=True, return_inverse=True
        )
        return replace(
            self,
            images=self.images[first],
            labels=self.labels[first],
            weights=np.bincount(inverse.ravel(), self.weights),
            specimens=earliest[specimens],
            fingerprints=self.fingerprints[first],
            grouped=self.grouped[first],
        )

    @property
    def are_all_normal(self) -> bool:
        """Whether only one class has images."""
        return not np.ptp(self.labels)

    @property
    def output_count(self) -> int | None:
        """Two classes need one output, as in the paper; more need one each."""
        return None if len(self.classes) == 2 else len(self.classes)

    def targets(self, background: int | None = None) -> np.ndarray:
        """What a network should say of each image. One output says 0 of the background."""
        if self.output_count:
            return np.eye(self.output_count, dtype=np.float32)[self.labels]
        return (self.labels != (background or 0)).astype(np.float32)

    def weights_among(self, indices: np.ndarray) -> np.ndarray:
        """How much these images count if they are to stand for all."""
        return reweighted(self.labels[indices], self.frequencies, self.weights[indices])

    def counts_among(self, indices: np.ndarray) -> np.ndarray:
        """The same, adding up to the number of independent observations that they amount to.

        A specimen's images of one class are one observation.
        """
        weights = self.weights_among(indices)
        cases = self.specimens[indices] * len(self.classes) + self.labels[indices]
        return weights * effective_count(np.bincount(cases, weights)) / weights.sum()

    def sample(self, indices: np.ndarray, standardize: bool = False) -> Sample:
        """These images in their frame, as the training loop takes them."""
        images, targets = self.images, self.targets()
        stored_targets = np.zeros((len(images.stored), *targets.shape[1:]), np.float32)
        stored_targets[images.rows] = targets
        scale, offset = images.scaling(standardize)
        sample = Sample.of(self._pixels, stored_targets, scale=scale, offset=offset)
        # Where all images count alike, an epoch is a plain shuffle.
        weights = self.weights_among(np.arange(len(self)))
        is_even = np.allclose(weights / weights[0], 1)
        chosen = sample[images.rows[indices]]
        return chosen if is_even else replace(chosen, weights=self.weights_among(indices))

    @cached_property
    def _pixels(self) -> Any:
        return jax.device_put(self.images.stored)  # once, for all samples


def _frequencies(classes: list, totals: np.ndarray, class_weight: ClassWeight) -> np.ndarray:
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

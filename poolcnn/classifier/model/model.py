"""A fitted classifier as plain data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ...checks import Shape
from ...networks.network import Network
from ..backbones.backbone import Backbone
from ..data.fingerprints import Fingerprints
from ..inputs.forms import source_name
from ..inputs.preprocessing import Chunk, Preprocessing
from ..limits import check_prediction
from ..views.patches import Patches
from ..views.scanning import MOST_THREADS
from ..views.view import View, reduced
from .focus import FocusCheck
from .link import alarmed, probabilities
from .member import Member
from .outliers import OutlierCheck
from .threshold import HeldOut, Threshold


@dataclass(frozen=True, eq=False)
class Model:
    """All that a fit has learned. The estimator shows each field with a trailing underscore.

    Attributes:
        members: Those whose decisions are added up, from the one with the most weight on.
        classes: The labels, sorted.
        preprocessing: How images are read, and brought into a common frame.
        candidates: One row for each architecture, or way to read the images, that was tried.
        class_frequencies: The share of each class that the probabilities assume, if it is known.
        fingerprints: Those of the training images, by which `evaluate` knows them again.
        class_counts: The number of training images in each class, if it is known.
        held_out: Predictions for training images by networks that had not seen them.
        normal: The index of the class that raises no alarm, if one class stands out as such.
        outlier_check: What the training images were like.
        focus_check: How sharp they were, if the model reads their detail.
        threshold: If set, it decides the labels in place of the greatest probability.
        group_digests: Those of the training groups' names. None if an older file has not kept them.
    """

    members: tuple[Member, ...]
    classes: np.ndarray
    preprocessing: Preprocessing
    candidates: list[dict[str, Any]] = field(default_factory=list)
    class_frequencies: np.ndarray | None = None
    fingerprints: Fingerprints = field(default_factory=Fingerprints)
    class_counts: np.ndarray | None = None
    held_out: HeldOut | None = None
    normal: int | None = None
    outlier_check: OutlierCheck | None = None
    focus_check: FocusCheck | None = None
    threshold: Threshold | None = None
    group_digests: np.ndarray | None = field(default_factory=lambda: np.zeros(0, np.uint64))

    @property
    def networks(self) -> tuple[Network, ...]:
        """Those of all members."""
        return tuple(net for member in self.members for net in member.networks)

    @property
    def backbone(self) -> Backbone | None:
        """The pretrained backbone, if any member reads its features."""
        return next((view.backbone for view in self.by_view() if isinstance(view, Patches)), None)

    @property
    def needs_detail(self) -> bool:
        """Whether any member reads more of an image than its frame."""
        return any(member.scaled for member in self.members)

    @property
    def knows_no_defect(self) -> bool:
        """Whether it has learned from the normal class alone."""
        return self.class_counts is not None and not self.class_counts.all()

    @property
    def had_no_groups(self) -> bool:
        """Whether the fit is known to have been given no group."""
        return self.group_digests is not None and not len(self.group_digests)

    @property
    def merely_guesses(self) -> bool:
        """Whether held-out images of several classes were told apart no better than by chance."""
        held = self.held_out
        return bool(
            held and held.has_two_classes and not held.beats_guessing(self.class_frequencies)
        )

    def by_view(self) -> dict[View, list[Member]]:
        """The members that read each view, which is computed once for all of them."""
        views = dict.fromkeys(member.view for member in self.members)
        return {view: [each for each in self.members if each.view == view] for view in views}

    def check(self) -> None:
        """Raise a ValueError unless the networks suit their views and are within the limits."""
        scans = []
        for member in self.members:
            shape = member.view.check(self.preprocessing, member.networks)
            scans += [(net, shape) for net in member.networks]
        check_prediction(scans)
        if self.focus_check:
            self.focus_check.view.check(self.preprocessing, [])

    def read(self, X: Any, skipped: dict[int, str] | None = None) -> Iterator[Chunk]:
        """Yield the images of `X` a few at a time, each decoded once for all views."""
        if not self.needs_detail:
            return self.preprocessing.chunks(X, skipped=skipped)

        views = [*self.by_view(), *([self.focus_check.view] if self.focus_check else [])]

        def needed(shape: Shape) -> list[Shape]:
            return list(filter(None, (view.working_shape(shape) for view in views)))

        return self.preprocessing.chunks(X, MOST_THREADS, skipped, needed)

    def decision_function(self, X: Any) -> np.ndarray:
        """(N,) for two classes, positive for the second; otherwise (N, classes)."""
        return np.concatenate([self.decide(chunk) for chunk in self.read(X)])

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, (N, classes)."""
        return probabilities(self.decision_function(X))

    def labels(self, shares: np.ndarray) -> np.ndarray:
        """The index of each image's class, from its probabilities."""
        return self.threshold.labels(shares) if self.threshold else shares.argmax(axis=1)

    def decide(self, chunk: Chunk) -> np.ndarray:
        """The decisions for one of the chunks that `read` yields."""
        outputs = {
            member: member.view.outputs(member.networks, images)
            for member, images in self._prepared(chunk)
        }
        return self._decisions(outputs, chunk)

    def scan(self, chunk: Chunk) -> tuple[np.ndarray, list[dict[Member, list[np.ndarray]]]]:
        """The decisions, and for each image the `View.scores` of each member."""
        scores = {
            member: member.view.scores(member.networks, images)
            for member, images in self._prepared(chunk)
        }
        outputs = {member: reduced(member.networks, own) for member, own in scores.items()}
        by_image = [
            dict(zip(scores, own, strict=True)) for own in zip(*scores.values(), strict=True)
        ]
        return self._decisions(outputs, chunk), by_image

    def combined(self, outputs: dict[Member, np.ndarray]) -> np.ndarray:
        """The decisions, from the mean output of each member's networks."""
        shape = (-1,) if len(self.classes) == 2 else (-1, len(self.classes))
        decisions = sum(each.link.decisions(own).reshape(shape) for each, own in outputs.items())
        for each, own in outputs.items():
            if each.alarm:
                alarms = each.alarm.decisions(own).reshape(shape)
                decisions = alarmed(np.asarray(decisions), alarms, each.background or 0)
        return np.asarray(decisions)

    def _prepared(self, chunk: Chunk) -> Iterator[tuple[Member, Sequence[np.ndarray]]]:
        for view, members in self.by_view().items():
            images = view.prepare(self.preprocessing, chunk)
            yield from ((member, images) for member in members)

    def _decisions(self, outputs: dict[Member, np.ndarray], chunk: Chunk) -> np.ndarray:
        with np.errstate(all="ignore"):
            decisions = self.combined(outputs)
        for index in np.argwhere(~np.isfinite(decisions))[:1, 0].tolist():
            raise ValueError(
                f"{source_name(chunk.sources[index])} gets no label, since its scores are not "
                "finite; its values or the model's weights are far too large."
            )
        return decisions


class HasModel(Protocol):
    """A fitted estimator."""

    @property
    def model_(self) -> Model: ...


Fitted = HasModel | Model


def model_of(classifier: Fitted) -> Model:
    """The model that a fitted classifier holds, or the model itself."""
    return classifier if isinstance(classifier, Model) else classifier.model_

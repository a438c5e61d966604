"""What held-out images say of trained candidates: which to keep, and with how much weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model.link import Link, predicted, probabilities
from ..model.threshold import HeldOut
from ..views.frame import Frame
from .calibration import OFFSET_PRIOR, calibration, centred_priors
from .candidates import Candidate
from .examples import Examples
from .folds import Trained

# A candidate with less than this share of the say is not worth its time in every prediction.
LEAST_SAY = 0.08


@dataclass(frozen=True)
class Weighing:
    """Judges candidates by their decisions for the examples that have the indices `held`."""

    examples: Examples
    held: np.ndarray

    def worth_keeping(self, trained: list[Trained], guards: list[Trained]) -> list[Trained]:
        """Those that have a say in the decisions, from the one with the most on."""
        trusted = by_rule([each.candidate for each in trained])
        ruled = [each for each in trained if each.candidate in trusted] + guards
        trained = trained + guards
        if not self.beats_guessing(trained):
            return ruled
        answers = predicted(summed(ruled, self.links(ruled)))
        if (answers == self.examples.labels[self.held]).all():  # no frame can help
            trained = ruled
        pairs = zip(trained, self.links(trained), strict=True)
        says = np.array([link.scale * each.decisions.std(axis=0).mean() for each, link in pairs])
        # A guard's scores for blatant defects are huge, which says nothing against the others.
        is_kept = says >= LEAST_SAY * says[: len(trained) - len(guards)].sum()
        # Without a maximum that looks for defects, the model could not say where they are.
        is_kept[0] |= trained[0].candidate.background is not None
        order = np.argsort(-says, kind="stable")
        return [trained[index] for index in order[is_kept[order]]]

    def beats_guessing(self, trained: list[Trained]) -> bool:
        """Whether these candidates together do."""
        held_out = self.held_out(summed(trained, self.links(trained)))
        return held_out.beats_guessing(self.examples.frequencies)

    def held_out(self, decisions: np.ndarray) -> HeldOut:
        """What a model keeps of these decisions."""
        labels, specimens = self.examples.labels[self.held], self.examples.specimens[self.held]
        return HeldOut(self.held, probabilities(decisions), labels, specimens)

    def links(self, trained: list[Trained]) -> list[Link]:
        """The calibration of these candidates together."""
        examples, held, decisions = self.examples, self.held, [each.decisions for each in trained]
        priors: Any = OFFSET_PRIOR
        if all(isinstance(each.candidate.view, Frame) for each in trained):
            weights = examples.weights_among(np.arange(len(examples)))
            priors = centred_priors(examples.labels, weights)
        counts = examples.counts_among(held)
        return calibration(decisions, examples.labels[held], counts, offsets=priors)

    def row(self, round_: str, trained: Trained, chosen: bool) -> dict[str, Any]:
        """A line of `candidates_`, with what this candidate reaches alone."""
        (link,), labels = self.links([trained]), self.examples.labels[self.held]
        shares, member = probabilities(link.decisions(trained.decisions)), trained.member(link)
        losses = -np.log(shares[np.arange(len(labels)), labels].clip(1e-6))
        weights = self.examples.weights_among(self.held)
        return {
            "round": round_,
            "view": member.view.describe(self.examples.images.preprocessing, member.networks[0]),
            "background": member.background,
            "augmentations": member.augmentations,
            "holdout_error": float(np.average(shares.argmax(axis=1) != labels, weights=weights)),
            "holdout_loss": float(np.average(losses, weights=weights)),
            "chosen": chosen,
        }


def summed(trained: list[Trained], links: list[Link]) -> np.ndarray:
    """The decisions of the model that has these members."""
    pairs = zip(trained, links, strict=True)
    return np.sum([link.decisions(each.decisions) for each, link in pairs], axis=0)


def by_rule(candidates: list[Candidate]) -> list[Candidate]:
    """Those to trust where held-out images say nothing. A frame just remembers a few specimens."""
    return [each for each in candidates if not isinstance(each.view, Frame)] or candidates

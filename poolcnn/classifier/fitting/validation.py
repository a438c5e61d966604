"""The one way to validate, calibrate and finish a fit.

Every candidate trains one network for each fold. Their predictions for the images that they have
not seen give the candidates' weights, the probabilities and the thresholds, and these same networks
then are the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from ...training.progress import Progress, StepCounter
from ..data.splits import Split
from ..model.link import Link
from ..model.member import Member
from ..model.threshold import HeldOut
from .calibration import calibration, for_an_average
from .candidates import Candidate, Plan, Setting
from .examples import Examples
from .folds import FOLDS, Trained, draw_folds, held_classes, train_on_folds
from .guards import Guards
from .weighing import Weighing, by_rule, summed

SCREENING_SHARE = 0.25  # of the steps
# A setting also has to gain this much log-likelihood, as a result two standard errors better does.
LEAST_GAIN = 2

Rows = list[dict[str, Any]]


class Outcome(NamedTuple):
    """Those fields of a `Model` that training decides."""

    members: tuple[Member, ...]
    candidates: Rows
    held_out: HeldOut | None = None


@dataclass(frozen=True)
class Fit:
    """Carries out a plan.

    Attributes:
        folds: A split for each network of a member, and at least `FOLDS`; none if none can be made.
        per_member: How many networks a member has. Fewer than `FOLDS` cannot hold out every image
            themselves, so they learn from all images, once those of the folds have been validated.
        most_members: How many members the model may have, if that is limited.
        steps: If given, the length of every training.
    """

    examples: Examples
    plan: Plan
    folds: list[Split]
    per_member: int
    most_members: int | None
    steps: int | None
    rng: np.random.Generator
    n_jobs: int | None

    def run(self, progress: Progress | None) -> Outcome:
        """Train the guards, choose a setting, train its candidates, and weigh them all."""
        examples, settings = self.examples, self.plan.settings
        classes = held_classes(examples, self.folds)
        room = self.most_members and self.most_members - (not examples.are_all_normal)
        guarding = [self._timed(each) for each in self.plan.guards if each.background in classes]
        guarding, usual = guarding[:room], self._candidates(self.plan.untested)
        refits = self.per_member if self.per_member < FOLDS else 0
        screenings = (
            FOLDS * SCREENING_SHARE * len(settings) * (min(len(settings), len(classes)) > 1)
        )
        total = max(len(self.folds), 1) * _steps(usual + guarding)
        counter = StepCounter(ceil(total + (screenings + refits) * _steps(usual[:1])), progress)

        guards = Guards([])
        if guarding:
            weighing, trained = self._train(guarding, self.folds, counter)
            guards = Guards.of(trained, examples, weighing.held)
        if examples.are_all_normal:
            kept, links, rows = guards.trained[:1], [guards.alarm], Rows()
        elif len(classes) > 1:
            weighing, kept, links, rows = self._validated(guards, counter)
        else:
            return Outcome(guards.members(*self._unvalidated(guards, counter)), [])
        held_out = weighing.held_out(guards.raised(summed(kept, links)))
        if refits:  # of the only member
            everything = [(np.arange(len(examples)), weighing.held[:1])] * refits
            _, kept = self._train([kept[0].candidate], everything, counter)
        return Outcome(guards.members(kept, links), rows, held_out)

    def _validated(
        self, guards: Guards, counter: StepCounter
    ) -> tuple[Weighing, list[Trained], list[Link], Rows]:
        """The candidates and guards that have a say, their links, and a row for each run."""
        settings = self.plan.settings
        setting, rows = self._screen(counter) if len(settings) > 1 else (settings[0], [])
        weighing, trained = self._train(self._candidates(setting), self.folds, counter)
        ranked, guarding = weighing.worth_keeping(trained, guards.trained), guards.candidates
        chosen = [each.candidate for each in ranked if each.candidate not in guarding]
        chosen = chosen[: self._room(guards)] + guarding
        kept = [each for each in ranked if each.candidate in chosen]
        rows += [weighing.row("full", each, each.candidate in chosen) for each in trained]
        rows += [weighing.row("guard", each, True) for each in guards.trained]
        links = weighing.links(kept)
        if weighing.beats_guessing(kept):
            links = for_an_average(links, self.per_member, self.examples.frequencies)
        return weighing, kept, links, rows

    def _unvalidated(
        self, guards: Guards, counter: StepCounter
    ) -> tuple[list[Trained], list[Link]]:
        """A plain average, centred on its training images, since the networks have no last bias."""
        candidates = by_rule(self._candidates(self.plan.untested))[: self._room(guards)]
        splits = [(np.arange(len(self.examples)), self.plan.scored)] * self.per_member
        weighing, trained = self._train(candidates, splits, counter)
        labels, counts = (
            self.examples.labels[weighing.held],
            self.examples.counts_among(weighing.held),
        )
        decisions = [each.decisions for each in trained]
        return trained, calibration(decisions, labels, counts, factors=False)

    def _screen(self, counter: StepCounter) -> tuple[Setting, Rows]:
        """The likeliest setting that no other beats, and a row for each screening run."""
        settings, rows = self.plan.settings, Rows()
        folds = draw_folds(self.examples, FOLDS, self.rng)
        folds = folds if len(held_classes(self.examples, folds)) > 1 else self.folds
        short = [self._candidates(each, SCREENING_SHARE) for each in settings]
        for candidates in islice(zip(*short, strict=True), self.plan.screened):
            weighing, trained = self._train(candidates, folds, counter)
            own = [weighing.row("screening", each, False) for each in trained]
            tried, best = [settings[candidates.index(each.candidate)] for each in trained], 0
            losses = [row["holdout_loss"] for row in own]
            least_gain = LEAST_GAIN / self.examples.counts_among(weighing.held).sum()
            for index, setting in enumerate(tried):
                if losses[index] < min(setting.margin * losses[best], losses[best] - least_gain):
                    best = index
            rows += own
            if weighing.beats_guessing([trained[best]]):
                break
        own[best]["chosen"] = True
        return tried[best], rows

    def _train(
        self, candidates: Sequence[Candidate], splits: list[Split], counter: StepCounter
    ) -> tuple[Weighing, list[Trained]]:
        splits = [(learning, np.intersect1d(held, self.plan.scored)) for learning, held in splits]
        held, trained = train_on_folds(candidates, splits, self.rng, counter.add, self.n_jobs)
        return Weighing(self.examples, held), trained

    def _candidates(self, setting: Setting, share: float = 1) -> list[Candidate]:
        candidates = [] if self.examples.are_all_normal else self.plan.candidates(setting)
        return [self._timed(each, share) for each in candidates]

    def _timed(self, candidate: Candidate, share: float = 1) -> Candidate:
        steps = ceil(share * (self.steps or candidate.recipe.steps))
        return replace(candidate, recipe=replace(candidate.recipe, steps=steps))

    def _room(self, guards: Guards) -> int | None:
        return self.most_members and self.most_members - len(guards.trained)


def _steps(candidates: Sequence[Candidate]) -> int:
    return sum(candidate.recipe.steps for candidate in candidates)

"""The one way to validate, calibrate and finish a fit.

Every candidate trains one network for each fold. Their predictions for the images that they have
not seen give the candidates' weights, the probabilities and the thresholds, and these same networks
then are the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from ...networks.network import Network
from ...threads import in_threads
from ...training.failures import TrainingError
from ...training.progress import Progress, StepCounter
from ..data.splits import Split, fold_splits, look_alikes
from ..model.link import Link, alarmed, predicted, probabilities
from ..model.member import Member
from ..model.threshold import HeldOut
from ..views.frame import Frame
from .calibration import OFFSET_PRIOR, calibration, centred_priors, for_an_average
from .candidates import Candidate, Plan, Setting
from .examples import Examples
from .guards import alarm_links

FOLDS = 4
SCREENING_SHARE = 0.25  # of the steps
# A candidate with less than this share of the say is not worth its time in every prediction.
LEAST_SAY = 0.08
# A setting also has to gain this much log-likelihood, as a result two standard errors better does.
LEAST_GAIN = 2


class Outcome(NamedTuple):
    """Those fields of a `Model` that training decides."""

    members: tuple[Member, ...]
    candidates: list[dict[str, Any]]
    held_out: HeldOut | None = None


class Trained(NamedTuple):
    """A candidate's networks, and their uncalibrated decisions for the images that they scored."""

    candidate: Candidate
    networks: tuple[Network, ...]
    decisions: np.ndarray

    def member(self, link: Link) -> Member:
        """The member whose decisions are these after `link`."""
        own = self.candidate
        networks = tuple(map(own.finished, dict.fromkeys(self.networks)))
        return Member(own.view, networks, own.link.then(link), own.background, own.augmentations)

    def after(self, link: Link) -> "Trained":
        """The same networks, with `link` made a part of their candidate's."""
        candidate = replace(self.candidate, link=self.candidate.link.then(link))
        return Trained(candidate, self.networks, link.decisions(self.decisions))


def draw_folds(examples: Examples, count: int, rng: np.random.Generator) -> list[Split]:
    """A split for each of `count` networks, or none if no specimen can be held out."""
    labels, ids = examples.labels, examples.specimens.copy()
    loose = np.flatnonzero(~np.isin(ids, ids[examples.grouped]))
    ids[loose] = look_alikes(examples.fingerprints[loose], labels[loose], ids[loose])
    return list(islice(cycle(fold_splits(labels, ids, count, rng)), count))


def held_classes(examples: Examples, folds: list[Split]) -> set[int]:
    """The classes of which some image is held out."""
    return {label for _, held in folds for label in examples.labels[held].tolist()}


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
        is_validated = len(held_classes(examples, self.folds)) > 1
        guards, usual = self._guards(), self._candidates(self.plan.untested)
        refits = self.per_member if self.per_member < FOLDS else 0
        screenings = FOLDS * SCREENING_SHARE * len(settings) * (is_validated and len(settings) > 1)
        total = max(len(self.folds), 1) * _steps(usual + guards)
        counter = StepCounter(ceil(total + (screenings + refits) * _steps(usual[:1])), progress)

        held, trained, alarms = self._train_guards(guards, counter)
        room = self.most_members and self.most_members - len(trained)
        if examples.are_all_normal:
            kept, links, rows = trained[:1], alarms[:1], list[dict[str, Any]]()
        elif is_validated:
            held, kept, links, rows = self._validated(trained, room, counter)
        else:
            return self._unvalidated(_guard_members([], [], trained, alarms), room, counter)
        members = _guard_members(kept, links, trained, alarms)
        decisions = _decisions(kept, links)
        for guard, alarm in zip(trained, alarms, strict=True):
            normal = guard.candidate.background or 0
            decisions = alarmed(decisions, alarm.decisions(guard.decisions), normal)
        if refits:
            everything = [(np.arange(len(examples)), held[:1])] * refits
            _, (anew,) = self._train([kept[0].candidate], everything, counter)
            members = (replace(members[0], networks=anew.member(links[0]).networks),)
        return Outcome(members, rows, self._held_out(decisions, held))

    def _candidates(self, setting: Setting, share: float = 1) -> list[Candidate]:
        if self.examples.are_all_normal:
            return []
        return [self._timed(each, share) for each in self.plan.candidates(setting)]

    def _timed(self, candidate: Candidate, share: float = 1) -> Candidate:
        steps = ceil(share * (self.steps or candidate.recipe.steps))
        return replace(candidate, recipe=replace(candidate.recipe, steps=steps))

    def _guards(self) -> list[Candidate]:
        """Those for which normal images are held out, and the model has room."""
        held = held_classes(self.examples, self.folds)
        room = self.most_members and self.most_members - (not self.examples.are_all_normal)
        return [self._timed(each) for each in self.plan.guards if each.background in held][:room]

    def _train_guards(
        self, guards: list[Candidate], counter: StepCounter
    ) -> tuple[np.ndarray, list[Trained], list[Link]]:
        """The held-out images, the guards, and their alarms."""
        if not guards:
            return np.zeros(0, int), [], []
        held, trained = self._train(guards, self.folds, counter)
        alarms = alarm_links(
            [each.decisions for each in trained], self.examples, held, guards[0].background or 0
        )
        # Any guard's decisions are then as strong as a network's logits, and can be weighed so.
        halves = [alarm.then(Link(0.5, (0.0,) * len(alarm.offsets))) for alarm in alarms]
        trained = [each.after(half) for each, half in zip(trained, halves, strict=True)]
        return held, trained, [Link(2.0, (0.0,) * len(each.offsets)) for each in alarms]

    def _validated(
        self, guards: list[Trained], room: int | None, counter: StepCounter
    ) -> tuple[np.ndarray, list[Trained], list[Link], list[dict[str, Any]]]:
        """The held-out images, the candidates with a say, their links, and a row for each run."""
        settings = self.plan.settings
        setting, rows = self._screen(counter) if len(settings) > 1 else (settings[0], [])
        held, trained = self._train(self._candidates(setting), self.folds, counter)
        ranked = self._worth_keeping(trained + guards, held)
        others = [each.candidate for each in ranked if each.candidate in _of(trained)][:room]
        kept = [each for each in ranked if each.candidate in others + _of(guards)]
        rows += [
            self._row("full", each, held, each.candidate in _of(kept)) for each in trained + guards
        ]
        links = self._links(kept, held)
        if self._beats_guessing(kept, held):
            links = for_an_average(links, self.per_member, self.examples.frequencies)
        return held, kept, links, rows

    def _unvalidated(
        self, guards: tuple[Member, ...], room: int | None, counter: StepCounter
    ) -> Outcome:
        """A plain average, centred on its training images, since the networks have no last bias."""
        candidates = _by_rule(self._candidates(self.plan.untested))[:room]
        splits = [(np.arange(len(self.examples)), self.plan.scored)] * self.per_member
        scored, trained = self._train(candidates, splits, counter)
        labels, counts = self.examples.labels[scored], self.examples.counts_among(scored)
        links = calibration([each.decisions for each in trained], labels, counts, factors=False)
        return Outcome((*map(Trained.member, trained, links), *guards), [])

    def _screen(self, counter: StepCounter) -> tuple[Setting, list[dict[str, Any]]]:
        """The likeliest setting that no other beats, and a row for each screening run."""
        settings, rows = self.plan.settings, list[dict[str, Any]]()
        folds = draw_folds(self.examples, FOLDS, self.rng)
        folds = folds if len(held_classes(self.examples, folds)) > 1 else self.folds
        each_view = zip(
            *(self._candidates(each, SCREENING_SHARE) for each in settings), strict=True
        )
        for candidates in islice(each_view, self.plan.screened):
            held, trained = self._train(candidates, folds, counter)
            own = [self._row("screening", each, held, False) for each in trained]
            tried, best = [settings[candidates.index(each.candidate)] for each in trained], 0
            losses = [row["holdout_loss"] for row in own]
            least_gain = LEAST_GAIN / self.examples.counts_among(held).sum()
            for index, setting in enumerate(tried):
                if losses[index] < min(setting.margin * losses[best], losses[best] - least_gain):
                    best = index
            rows += own
            if self._beats_guessing([trained[best]], held):
                break
        own[best]["chosen"] = True
        return tried[best], rows

    def _train(
        self, candidates: Sequence[Candidate], splits: list[Split], counter: StepCounter
    ) -> tuple[np.ndarray, list[Trained]]:
        """The indices of the held-out images, and those candidates that could be trained."""
        splits = [(learning, np.intersect1d(held, self.plan.scored)) for learning, held in splits]
        jobs = [(candidate, *split) for candidate in candidates for split in splits]
        rngs, failures = self.rng.spawn(len(jobs)), list[TrainingError]()

        def work(index: int) -> tuple[Network, np.ndarray] | None:
            candidate, learning, held = jobs[index]
            try:
                net = candidate.train(learning, candidate.recipe, rngs[index], counter.add)
            except TrainingError as error:  # in its view, the images may not differ
                failures.append(error)
                return None
            return net, candidate.link.decisions(candidate.outputs(net, held))

        results, trained = iter(in_threads(work, range(len(jobs)), self.n_jobs)), []
        held, inverse = np.unique(np.concatenate([each for _, each in splits]), return_inverse=True)
        for candidate in candidates:
            if all(own := list(islice(results, len(splits)))):
                networks, decisions = zip(*own, strict=True)
                trained.append(Trained(candidate, networks, _means(decisions, inverse)))
        if not trained:
            raise failures[0]
        return held, trained

    def _worth_keeping(self, trained: list[Trained], held: np.ndarray) -> list[Trained]:
        """The candidates that have a say in the decisions, from the one with the most on."""
        trusted = _by_rule([each.candidate for each in trained])
        ruled = [each for each in trained if each.candidate in trusted]
        if not self._beats_guessing(trained, held):
            return ruled
        answers = predicted(_decisions(ruled, self._links(ruled, held)))
        if (answers == self.examples.labels[held]).all():  # no frame can help
            trained = ruled
        pairs = zip(trained, self._links(trained, held), strict=True)
        says = np.array([link.scale * each.decisions.std(axis=0).mean() for each, link in pairs])
        is_kept = says >= LEAST_SAY * says.sum()
        # Without a maximum that looks for defects, the model could not say where they are.
        is_kept[0] |= trained[0].candidate.background is not None
        order = np.argsort(-says, kind="stable")
        return [trained[index] for index in order[is_kept[order]]]

    def _beats_guessing(self, trained: list[Trained], held: np.ndarray) -> bool:
        held_out = self._held_out(_decisions(trained, self._links(trained, held)), held)
        return held_out.beats_guessing(self.examples.frequencies)

    def _held_out(self, decisions: np.ndarray, held: np.ndarray) -> HeldOut:
        labels, specimens = self.examples.labels[held], self.examples.specimens[held]
        return HeldOut(held, probabilities(decisions), labels, specimens)

    def _links(self, trained: list[Trained], held: np.ndarray) -> list[Link]:
        examples, decisions = self.examples, [each.decisions for each in trained]
        priors: Any = OFFSET_PRIOR
        if all(isinstance(each.candidate.view, Frame) for each in trained):
            priors = centred_priors(
                examples.labels, examples.weights_among(np.arange(len(examples)))
            )
        return calibration(
            decisions, examples.labels[held], examples.counts_among(held), offsets=priors
        )

    def _row(self, round_: str, trained: Trained, held: np.ndarray, chosen: bool) -> dict[str, Any]:
        """A line of `candidates_`, with what this candidate reaches alone."""
        (link,), labels = self._links([trained], held), self.examples.labels[held]
        shares, member = probabilities(link.decisions(trained.decisions)), trained.member(link)
        losses = -np.log(shares[np.arange(len(held)), labels].clip(1e-6))
        weights = self.examples.weights_among(held)
        return {
            "round": round_,
            "view": member.view.describe(self.examples.images.preprocessing, member.networks[0]),
            "background": member.background,
            "augmentations": member.augmentations,
            "holdout_error": float(np.average(shares.argmax(axis=1) != labels, weights=weights)),
            "holdout_loss": float(np.average(losses, weights=weights)),
            "chosen": chosen,
        }


def _guard_members(
    kept: list[Trained], links: list[Link], guards: list[Trained], alarms: list[Link]
) -> tuple[Member, ...]:
    """The members with a say, and then the guards without one. Every guard gets its alarm."""
    members = {each.candidate: each.member(link) for each, link in zip(kept, links, strict=True)}
    for guard, alarm in zip(guards, alarms, strict=True):
        silent = guard.member(Link(0.0, (0.0,) * len(alarm.offsets)))
        member = members.get(guard.candidate, silent)
        members[guard.candidate] = replace(member, alarm=guard.member(alarm).link)
    return tuple(members.values())


def _decisions(trained: list[Trained], links: list[Link]) -> np.ndarray:
    pairs = zip(trained, links, strict=True)
    return np.sum([link.decisions(each.decisions) for each, link in pairs], axis=0)


def _of(trained: list[Trained]) -> list[Candidate]:
    return [each.candidate for each in trained]


def _by_rule(candidates: list[Candidate]) -> list[Candidate]:
    """Those to trust where held-out images say nothing. A frame just remembers a few specimens."""
    return [each for each in candidates if not isinstance(each.view, Frame)] or candidates


def _means(decisions: Sequence[np.ndarray], images: np.ndarray) -> np.ndarray:
    """Each image's mean decision. With fewer specimens than networks, several have held it out."""
    sums = np.zeros((images.max() + 1, *decisions[0].shape[1:]))
    np.add.at(sums, images, np.concatenate(decisions))
    return (sums.T / np.bincount(images)).T


def _steps(candidates: Sequence[Candidate]) -> int:
    return sum(candidate.recipe.steps for candidate in candidates)

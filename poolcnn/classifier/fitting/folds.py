"""The folds of a fit, and the training of candidates on them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from ...networks.network import Network
from ...threads import in_threads
from ...training.failures import TrainingError
from ..data.splits import Split, fold_splits, look_alikes
from ..model.link import Link
from ..model.member import Member
from .candidates import Candidate, OnSteps
from .examples import Examples

FOLDS = 4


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


def train_on_folds(
    candidates: Sequence[Candidate],
    splits: list[Split],
    rng: np.random.Generator,
    on_steps: OnSteps,
    n_jobs: int | None,
) -> tuple[np.ndarray, list[Trained]]:
    """The indices of the held-out images, and those candidates that could be trained."""
    jobs = [(candidate, *split) for candidate in candidates for split in splits]
    rngs, failures = rng.spawn(len(jobs)), list[TrainingError]()

    def work(index: int) -> tuple[Network, np.ndarray] | None:
        candidate, learning, held = jobs[index]
        try:
            net = candidate.train(learning, candidate.recipe, rngs[index], on_steps)
        except TrainingError as error:  # in its view, the images may not differ
            failures.append(error)
            return None
        return net, candidate.link.decisions(candidate.outputs(net, held))

    results, trained = iter(in_threads(work, range(len(jobs)), n_jobs)), []
    held, inverse = np.unique(np.concatenate([each for _, each in splits]), return_inverse=True)
    for candidate in candidates:
        if all(own := list(islice(results, len(splits)))):
            networks, decisions = zip(*own, strict=True)
            trained.append(Trained(candidate, networks, _means(decisions, inverse)))
    if not trained:
        raise failures[0]
    return held, trained


def _means(decisions: Sequence[np.ndarray], images: np.ndarray) -> np.ndarray:
    """Each image's mean decision. With fewer specimens than networks, several have held it out."""
    sums = np.zeros((images.max() + 1, *decisions[0].shape[1:]))
    np.add.at(sums, images, np.concatenate(decisions))
    return (sums.T / np.bincount(images)).T

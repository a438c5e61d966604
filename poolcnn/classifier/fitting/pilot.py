"""The pilot: a twin of the classifier that leaves some images out, to be judged on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...networks.network import Network
from ...training.run import Run
from ..model.link import Link, predicted, probabilities
from ..model.model import mean_output
from ..model.threshold import HeldOut
from .calibration import best_offsets, calibration
from .task import Task


@dataclass(frozen=True, eq=False)
class Pilot:
    """Runs on the `learning` images, which have not seen the `held` ones.

    There are as many as the classifier averages. One network alone is surer of its mistakes than an
    average is, and a calibration made for it would leave the average too cautious.
    """

    runs: list[Run]
    learning: Task
    held: Task

    def hits(self, change: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        """1 for each held-out image that gets its label after `change`, and 0 for the others."""
        return (predicted(self._decisions(change)) == self.held.labels).astype(int)

    def calibrated(self, places: np.ndarray) -> tuple[Link, HeldOut]:
        """What `calibrated_on` gives for the held-out images, which have these places."""
        return calibrated_on(self.held, places, self._decisions(np.asarray))

    @cached_property
    def _networks(self) -> tuple[Network, ...]:
        return tuple(run.network for run in self.runs)

    @cached_property
    def _link(self) -> Link:
        return centred_link(self._networks, self.runs[0].recipe.loss, self.learning)

    def _decisions(self, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        outputs = self.held.sample.map(lambda images: mean_output(self._networks, change(images)))
        return self._link.decisions(outputs)


def calibrated_on(held: Task, places: np.ndarray, decisions: np.ndarray) -> tuple[Link, HeldOut]:
    """The correction that networks need on new images, and the predictions that it gives."""
    link = calibration(decisions, held.labels, held.weights)
    shares = probabilities(link.decisions(decisions))
    return link, HeldOut(places, shares, held.labels, held.specimens)


def centred_link(networks: tuple[Network, ...], loss: object, task: Task) -> Link:
    """The loss's link, with the offsets that suit the networks' outputs on their training images.

    The paper's networks have no bias after their last ReLU. One whose output weights are all
    negative may tell the classes apart, and yet never reach the threshold.
    """
    link = Link.for_loss(loss, task.output_count)
    decisions = link.decisions(task.sample.map(partial(mean_output, networks)))
    return link.then(best_offsets(decisions, task.labels, task.weights))

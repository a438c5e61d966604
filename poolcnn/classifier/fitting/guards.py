"""Guards: members that learn from normal images alone, and raise an alarm at anything else."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from ..data.frequencies import specimen_count
from ..model.link import Link, against, alarmed
from ..model.member import Member
from .candidates import Candidate
from .examples import Examples
from .folds import Trained

# The share of normal images that each guard may stop: beside other members, and without any.
FALSE_ALARMS, FALSE_ALARMS_ALONE = 0.02, 0.04


@dataclass(frozen=True)
class Guards:
    """Trained guards, whose decisions are 0 at their limit and -4 for the median normal image.

    They are then about as strong as other networks' logits, and can be weighed beside those.
    """

    trained: list[Trained]

    @classmethod
    def of(cls, trained: list[Trained], examples: Examples, held: np.ndarray) -> "Guards":
        """Set each one's limit on the normal ones among the held-out images."""
        normal = trained[0].candidate.background or 0
        is_normal = examples.labels[held] == normal
        count = specimen_count(examples.specimens[held][is_normal])
        share = FALSE_ALARMS_ALONE if examples.are_all_normal else FALSE_ALARMS
        is_other = np.arange(len(examples.classes)) != normal
        signs = is_other * 1.0 if examples.output_count else np.diff(is_other * 1.0)

        def link(decisions: np.ndarray) -> Link:
            scores = against(decisions[is_normal], normal)
            limit = _limit(scores, count, share)
            scale = float(4 / max(limit - np.median(scores), 1e-3))
            return Link(scale, tuple((-scale * limit * signs).tolist()))

        return cls([each.after(link(each.decisions)) for each in trained])

    @property
    def candidates(self) -> list[Candidate]:
        """What was trained."""
        return [each.candidate for each in self.trained]

    @property
    def alarm(self) -> Link:
        """An alarm is twice as steep, so that below its limit it leaves the say to others."""
        return Link(2.0, (0.0,) * len(self.candidates[0].link.offsets))

    def raised(self, decisions: np.ndarray) -> np.ndarray:
        """Decisions for the held-out images, after the alarms."""
        for each in self.trained:
            alarms = self.alarm.decisions(each.decisions)
            decisions = alarmed(decisions, alarms, each.candidate.background or 0)
        return decisions

    def members(self, kept: list[Trained], links: list[Link]) -> tuple[Member, ...]:
        """The members with a say, and then the guards without one. Every guard has its alarm."""
        members = {
            each.candidate: each.member(link) for each, link in zip(kept, links, strict=True)
        }
        for each in self.trained:
            member = members.get(each.candidate) or each.member(replace(self.alarm, scale=0.0))
            members[each.candidate] = replace(member, alarm=each.candidate.link.then(self.alarm))
        return tuple(members.values())


def _limit(scores: np.ndarray, specimens: float, share: float) -> float:
    """The score that at most this share of new normal images will exceed."""
    # A few specimens do not show how high a score can get, so Student's bound stands in. It also
    # halves the false alarms where no odd images are among the normal ones.
    reach = stdtrit(max(specimens - 1, 1), 1 - share / 2) * np.sqrt(1 + 1 / specimens)
    quantile = np.quantile(scores, 1 - share, method="weibull")
    # Just above, since an image whose own score is the limit would have the probability ½.
    return float(max(quantile, scores.mean() + reach * scores.std())) + 1e-6

"""The list of checks, and a seeded run of one of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from . import counting, equalities, estimates, inequalities
from .case import ARITHMETICS, Arithmetic, Case, CheckFailed, Outcome


class Check(NamedTuple):
    """A lemma as a function that raises `CheckFailed` on a case where it does not hold.

    Attributes:
        part: Says what is checked, where that is not the whole lemma.
    """

    name: str
    verify: Callable[[Case], Outcome]
    builds_network: bool = True
    part: str = ""

    @property
    def title(self) -> str:
        """The name, and the part that is checked."""
        return f"{self.name}, {self.part}" if self.part else self.name


CHECKS = (
    Check("1, paper", partial(equalities.max_block_equals_max_pooling, construction="paper")),
    Check("1, lean", partial(equalities.max_block_equals_max_pooling, construction="lean")),
    Check("2", equalities.block_applies_a_network),
    Check("3", equalities.subsampling_moves_to_the_end),
    Check("4", inequalities.two_subsamplings_are_one, builds_network=False),
    Check("5, paper", partial(equalities.families_are_nested, construction="paper")),
    Check("5, lean", partial(equalities.families_are_nested, construction="lean")),
    Check("5, with a head", equalities.families_with_heads_are_nested),
    Check("6", inequalities.errors_in_g_stay_bounded, builds_network=False),
    Check("7", equalities.network_equals_model),
    Check("7, combined", equalities.network_equals_combined_model),
    Check("8", inequalities.no_window_is_cut, builds_network=False),
    Check("10", counting.pseudo_dimension_is_a_vc_dimension, builds_network=False),
    Check("11", counting.layers_merge_into_one, builds_network=False),
    Check("12", counting.polynomials_have_few_sign_patterns, builds_network=False),
    Check("13", counting.layers_are_polynomials, builds_network=False),
    Check("15", counting.powers_of_two_win, builds_network=False),
    Check("16", inequalities.plug_in_risk_is_bounded, builds_network=False),
    Check("17", estimates.truncation_does_no_harm, builds_network=False, part="truncation only"),
    Check("18", estimates.smooth_models_are_approximated, builds_network=False, part="error only"),
)


@dataclass
class Report:
    """The cases that a check passed, how many of them were compiled, and its first failure."""

    check: Check
    passed: list[tuple[Arithmetic, Outcome]] = field(default_factory=list)
    compiled: int = 0
    failure: str | None = None


def run_check(check: Check, cases: int, compiled: int = 0, seed: int = 0) -> Report:
    """Try a check until it fails. The first `compiled` cases also run through the forward pass."""
    report = Report(check)
    rng = np.random.default_rng([seed, *check.name.encode()])
    for index in range(cases):
        case = Case(
            lambda low, high: int(rng.integers(low, high + 1)),
            compiled=check.builds_network and index < compiled,
            arithmetic=ARITHMETICS[index % len(ARITHMETICS)],
        )
        try:
            report.passed.append((case.arithmetic, check.verify(case)))
        except CheckFailed as failure:
            report.failure = f"case {index + 1} of seed {seed}: {failure}"
            break
        if case.compiled:
            report.compiled += 1
            jax.clear_caches()  # no program is used twice, and a long run would fill the memory
    return report

from dataclasses import replace

import numpy as np
import pytest

import theory
from poolcnn import Conv, Network, Subsample
from theory import reference
from theory.checks import counting, equalities, estimates, inequalities
from theory.checks.case import EXACT, Case, CheckFailed
from theory.checks.runner import CHECKS, run_check

BY_NAME = {check.name: check for check in CHECKS}


def failure(name, compiled=0):
    return run_check(BY_NAME[name], cases=compiled or 30, compiled=compiled).failure or ""


def spoil(monkeypatch, module, name, change):
    honest = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **kwargs: change(honest(*args, **kwargs)))


def change_one_weight(built):
    convs = built.convolutions if isinstance(built, Network) else built
    convs[-1].kernel[0, 0, 0, 0] += 2**-10
    return built


@pytest.mark.parametrize(
    ("lemma", "construction"),
    [
        ("1, paper", "paper_max_block"),
        ("1, lean", "lean_max_block"),
        ("2", "embed_network"),
        ("3", "defer_subsampling"),
        ("5, paper", "replace_max_pooling"),
        ("5, lean", "replace_max_pooling"),
        ("5, with a head", "replace_max_pooling"),
        ("7", "compile_model"),
    ],
)
def test_one_slightly_changed_weight_is_caught(monkeypatch, lemma, construction):
    spoil(monkeypatch, equalities, construction, change_one_weight)
    assert "is off by" in failure(lemma)


@pytest.mark.parametrize("lemma", ["3", "5, lean"])
def test_a_wrong_dilation_is_caught(monkeypatch, lemma):
    def stretch(net):
        *convs, last, pool = net.layers
        return replace(net, layers=(*convs, replace(last, dilation=last.dilation + 1), pool))

    spoil(monkeypatch, equalities, "defer_subsampling", stretch)
    assert "is off by" in failure(lemma)


@pytest.mark.parametrize("lemma", ["1, paper", "1, lean", "2", "3", "5, paper", "5, lean", "7"])
def test_centred_padding_is_caught(monkeypatch, lemma):
    honest = reference.correlate

    def centred(x, kernel, dilation=1):
        margin = (len(kernel) - 1) * dilation // 2
        shifted = np.pad(x, ((0, 0), (margin, 0), (margin, 0), (0, 0)))
        return honest(shifted, kernel, dilation)[:, : x.shape[1], : x.shape[2]]

    monkeypatch.setattr(reference, "correlate", centred)
    assert "is off by" in failure(lemma)


def test_a_fault_in_the_forward_pass_alone_is_caught(monkeypatch):
    spoil(monkeypatch, Network, "score_map", lambda scores: np.asarray(scores) + 2**-10)
    assert "the forward pass is off by" in failure("2", compiled=1)


def test_a_correct_block_of_the_wrong_size_is_caught(monkeypatch):
    def deepen(block):
        return [*block, theory.carry_layer(len(block[-1].bias))]

    spoil(monkeypatch, equalities, "paper_max_block", deepen)
    assert "the block has" in failure("1, paper")


def test_the_lean_form_does_not_pass_for_the_papers(monkeypatch):
    monkeypatch.setattr(
        equalities, "replace_max_pooling", lambda net, _: theory.replace_max_pooling(net)
    )
    assert "lacks Lemma 5's sizes" in failure("5, paper")


def test_entries_that_are_not_erased_at_the_border_are_caught(monkeypatch):
    monkeypatch.setattr("theory.constructions.borders.ERASER", 0)
    assert "is off by" in failure("7, combined")


def test_a_rewrite_that_changes_the_head_is_caught(monkeypatch):
    def shift(net):
        return replace(net, head=tuple((weights, bias + 2**-10) for weights, bias in net.head))

    spoil(monkeypatch, equalities, "defer_subsampling", shift)
    assert "is off by" in failure("5, with a head")


def test_dead_networks_do_not_count_as_agreeing():
    dead = Network.from_layers([Conv(np.ones((1, 1, 1, 1)), [-2.0]), Subsample(2)], [1.0])
    case = Case(lambda low, high: low, arithmetic=EXACT)
    with pytest.raises(CheckFailed, match="no outputs varied"):
        case.varying(lambda: (dead, reference.forward(*dead.to_layers(), case.images(2, 2))))


def test_too_small_a_bound_on_the_approximation_is_caught(monkeypatch):
    monkeypatch.setattr(inequalities, "approximation_bound", lambda error, *_: error)
    assert "exceeds the bound" in failure("6")


def test_a_wrong_excess_risk_is_caught(monkeypatch):
    spoil(monkeypatch, inequalities, "excess_risk", lambda risk: risk / 2)
    assert "the excess risk is" in failure("16")


def test_subsampling_from_the_last_corner_is_caught(monkeypatch):
    monkeypatch.setattr(reference, "subsample", lambda x, s: x[:, s - 1 :: s, s - 1 :: s])
    assert "subsampling" in failure("4")


def test_lemma_8_fails_off_condition_18(monkeypatch):
    spoil(monkeypatch, inequalities, "pick_fitting_shape", lambda shape: (shape[0] + 1, shape[1]))
    assert "the maps have the sizes" in failure("8")


@pytest.mark.parametrize(
    ("lemma", "name", "change"),
    [
        ("10", "pseudo_dimension", lambda found: max(found - 1, 0)),
        ("11", "merged", lambda layer: layer._replace(number=layer.number // 2 + 1)),
        ("13", "layer_polynomials", lambda found: [each._replace(degree=1) for each in found]),
        ("15", "largest_sample", lambda bound: 0.8 * bound),
    ],
)
def test_a_wrong_count_is_caught(monkeypatch, lemma, name, change):
    spoil(monkeypatch, counting, name, change)
    assert failure(lemma)


def test_too_few_sign_patterns_are_caught(monkeypatch):
    spoil(monkeypatch, counting.Polynomials, "log_sign_patterns", lambda bound: bound / 2)
    assert "exceeds the bound" in failure("12")


def test_a_truncation_that_scales_is_caught(monkeypatch):
    monkeypatch.setattr(estimates, "truncate", lambda values, beta: beta * np.tanh(values))
    assert failure("17")


def test_half_the_guaranteed_error_is_no_guarantee(monkeypatch):
    spoil(
        monkeypatch, estimates, "approximate", lambda close: replace(close, error=close.error / 2)
    )
    assert "exceeds the bound" in failure("18")

import numpy as np
import pytest
from scipy.special import logit
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

import theory
from poolcnn import PoolCNNClassifier

MODEL = theory.random_model((2,), (2,), seed=0)


def test_the_bayes_rule_has_no_excess_risk_and_guessing_a_quarter():
    learners = {"Bayes": lambda sample, seed: sample.model.eta, "guess": DummyClassifier()}
    risks = theory.measure_risk(MODEL, learners, n=20, image_size=[7, 11], runs=3, test_size=500)
    assert risks.mean("Bayes", image_size=11) == (0, 0, 3)
    assert risks.mean("guess", image_size=7).value == pytest.approx(0.25, abs=0.04)
    assert "image side = 11" in repr(risks)
    with pytest.raises(ValueError, match=r"learner must be one of those measured, \['Bayes'"):
        risks.mean(image_size=7)


def test_no_test_image_is_trained_on_or_scored_twice(monkeypatch):
    monkeypatch.setattr("theory.measuring.trials.PIXELS_AT_ONCE", 3 * 64)
    seen = []

    def remember(images):
        seen.extend(image.tobytes() for image in images)
        return np.ones(len(images))

    def learner(sample, seed):
        remember(sample.images)
        return remember

    theory.measure_risk(theory.planted_patch, learner, n=5, image_size=8, runs=2, test_size=7)
    assert len(set(seen)) == len(seen) == 2 * (5 + 7)


def test_a_classifier_of_images_gets_them_whole_and_is_seeded():
    tiny = {"levels": (1,), "channels": (2,), "depths": (1,), "steps": 100}
    learners = {name: make_pipeline(PoolCNNClassifier.paper(**tiny)) for name in "ab"}
    risks = theory.measure_risk(theory.planted_patch, learners, n=200, image_size=9, runs=1)
    assert risks.mean("a").value == risks.mean("b").value < 0.1


def test_slopes_needed_samples_and_the_plot_follow_the_means():
    n = np.array([100, 400, 1600])
    means = np.outer(n**-0.5, [1, 2])
    risks = theory.Risks(tuple(n), (31, 63), {"ours": np.array([0.9 * means, 1.1 * means])})
    assert risks.slope(image_size=63).value == pytest.approx(-0.5)
    assert risks.samples_needed(0.04, image_size=31) == pytest.approx(625)
    assert [risks.samples_needed(risk, image_size=63) for risk in (0.5, 0.04)] == [100, np.inf]
    curves = risks.plot().axes[0].containers
    assert [curve.get_label() for curve in curves] == ["ours, side 31", "ours, side 63"]
    np.testing.assert_allclose(curves[1][0].get_ydata().astype(float), means[:, 1])


def measured(learners, **options):
    return theory.measure_risk(theory.planted_patch, learners, n=9, image_size=8, runs=1, **options)


def changed(change):
    return lambda sample, seed: lambda images: change(sample.model.eta(images))


def test_the_l2_error_is_that_of_the_estimates_and_labels_have_none():
    learners = {
        "shifted": changed(lambda eta: eta + 0.1),
        "labels": changed(lambda eta: eta > 0.5),
        "half": DummyClassifier(strategy="uniform"),
        "no probabilities": RidgeClassifier(),
    }
    l2 = measured(learners).l2
    assert l2.mean("shifted").value == pytest.approx(0.01)
    assert l2.mean("half").value == pytest.approx(1 / 12, abs=0.01)
    assert (l2.mean("labels").runs, l2.mean("no probabilities").runs) == (0, 0)
    assert repr(l2).startswith("Mean L₂ error")


def test_logits_are_refused_unless_they_are_announced():
    learners = {"odds": changed(logit), "noisy": changed(lambda eta: eta + np.sin(99 * eta) / 2)}
    with pytest.raises(ValueError, match=r"logits=\['odds'\]"):
        measured(learners)
    risks = measured(learners, logits=["odds"])
    assert (risks.mean("odds").value, risks.l2.mean("odds").value) == pytest.approx((0, 0))
    assert measured(learners["noisy"]).l2.mean() == pytest.approx(
        risks.l2.mean("noisy"), nan_ok=True
    )
    assert measured(learners["odds"], logits=True).mean().value == 0
    assert measured(learners["odds"], logits=False).mean().value > 0.01
    with pytest.raises(ValueError, match="logits must name"):
        measured(learners, logits=["ods"])

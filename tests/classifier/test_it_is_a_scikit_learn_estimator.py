import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from poolcnn import PoolCNNClassifier, Recipe
from poolcnn.classifier.fitting.examples import Examples
from tests.training.test_training_learns import bars


def small(**params):
    return PoolCNNClassifier(
        level=2, channels=4, image_size=8, steps=200, random_state=0
    ).set_params(**params)


# One check weights a class so that it is the only answer.
@pytest.mark.filterwarnings("ignore:The classifier says")
@pytest.mark.filterwarnings("ignore::poolcnn.UnlikeWarning")  # its rows are no images
def test_passes_scikit_learns_checks_with_no_expected_failure():
    estimator = PoolCNNClassifier(channels=8, steps=150, random_state=0)
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


def test_a_seed_gives_one_model_on_any_number_of_cores():
    images, labels = bars(60)
    first = small().fit(images, labels)
    expected = first.decision_function(images)
    assert_array_equal(
        clone(first).set_params(n_jobs=1).fit(images, labels).decision_function(images), expected
    )
    assert_array_equal(pickle.loads(pickle.dumps(first)).decision_function(images), expected)
    assert np.any(small(random_state=1).fit(images, labels).decision_function(images) != expected)


def test_works_in_a_pipeline_in_a_parallel_grid_search():
    images, labels = bars(60)
    pipeline = make_pipeline(FunctionTransformer(np.sqrt), small())
    search = GridSearchCV(pipeline, {"poolcnnclassifier__steps": [1, 300]}, cv=2, n_jobs=2)
    search.fit(images, np.array(["upright", "flat"])[labels])
    assert search.best_params_ == {"poolcnnclassifier__steps": 300}
    assert search.predict(bars(2, seed=1)[0]).tolist() == ["upright", "flat"]


def test_a_search_with_metadata_routing_hands_its_groups_to_fit(monkeypatch):
    given, of = [], Examples.of

    def watched(images, y, groups, *weights):
        given.append(groups.tolist())
        return of(images, y, groups, *weights)

    monkeypatch.setattr(Examples, "of", watched)
    groups = np.arange(60) // 6
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(small(), {"depth": [1]}, cv=GroupKFold(2))
        search.fit(*bars(60), groups=groups)
    assert sorted(given[0] + given[1]) == given[2] == groups.tolist()


def test_an_average_is_its_networks_through_the_link():
    images, labels = bars(60)
    average = small(n_networks=2).fit(images, labels)
    first, second = (np.asarray(net(average.prepare(images))) for net in average.networks_)
    assert np.any(first != second)
    expected = average.link_.scale * (first + second) / 2 + average.link_.offsets
    assert_allclose(average.decision_function(images), expected, atol=1e-5)
    with pytest.raises(AttributeError, match="networks_"):
        _ = average.network_


def test_the_papers_protocol_chooses_on_held_out_images_and_decides_at_one_half():
    images, labels = bars(100)
    grid = {"levels": (1, 2), "channels": (3,), "depths": (1,), "max_weights": 70}
    fitted = (
        PoolCNNClassifier.paper(random_state=0, **grid).set_params(steps=300).fit(images, labels)
    )
    assert [row["weights"] for row in fitted.candidates_] == [18, 57]
    (chosen,) = (row for row in fitted.candidates_ if row["chosen"])
    assert chosen["holdout_error"] == min(row["holdout_error"] for row in fitted.candidates_)
    fresh, truth = bars(200, seed=1)
    assert_array_equal(fitted.prepare(fresh)[..., 0], fresh)
    assert_array_equal(fitted.predict(fresh), fitted.network_(fresh) >= 0.5)
    assert fitted.score(fresh, truth) > 0.95
    below, half = fitted.link_.decisions(np.array([np.nextafter(np.float32(0.5), 0), 0.5]))
    assert below < 0 < half


@pytest.mark.filterwarnings("ignore:The classifier says")
def test_without_a_race_every_candidate_gets_all_steps():
    grid = {"levels": (1,), "channels": (2, 3), "depths": (1,), "race": False}
    fitted = PoolCNNClassifier.paper(recipe=Recipe.plain(20), random_state=0, **grid).fit(*bars(40))
    assert [row["steps"] for row in fitted.candidates_] == [20, 20]


@pytest.mark.parametrize(
    ("classifier", "labels", "message"),
    [
        (small(), [0] * 8, "only one class"),
        (small(), [0, 1] * 3, "6 labels, but X has 8"),
        (small(recipe=Recipe(loss=np.subtract)), [0, 1] * 4, "loss must be one of"),
        (small(), ["a", "b", np.nan, "a"] * 2, "no label .* at index 2, 6"),
        (small(), [0, 1, None, 0] * 2, "no label .* at index 2, 6"),
        (small(class_weight="even"), [0, 1] * 4, "class_weight must be"),
        (small(class_weight={2: 5}), [0, 1] * 4, "class_weight names 2"),
        (small(class_weight={0: -1}), [0, 1] * 4, "positive numbers"),
        (small(image_size=1024, channels=128), [0, 1] * 4, "too large.*one feature map"),
        (small(image_size=1024, recipe=Recipe(batch_size=256)), [0, 1] * 4, "too large.*a batch"),
        (small(n_networks=10**9), [0, 1] * 4, "too large.*networks"),
        (small(level=4), [0, 1] * 4, "level=3"),
        (PoolCNNClassifier.paper(), [0, 1] * 4, "max_weights=48"),
        (PoolCNNClassifier.paper().set_params(level=2), [0, 1] * 4, "change the Selection"),
    ],
)
def test_bad_input_is_explained(classifier, labels, message):
    with pytest.raises(ValueError, match=message):
        classifier.fit(bars(8)[0], labels)

"""A specimen is never on both sides of a split."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from poolcnn.classifier.data.fingerprints import Fingerprints
from poolcnn.classifier.data.splits import holdout_split, specimen_ids


def test_duplicates_and_groups_link_transitively():
    images = Fingerprints.of(np.array([1.0, 2, 2, 3, 4, 5]).reshape(6, 1, 1, 1))
    assert specimen_ids(images).tolist() == [0, 1, 1, 2, 3, 4]
    assert specimen_ids(images, list("aabbcd")).tolist() == [0, 0, 0, 0, 1, 2]
    with pytest.raises(ValueError, match=r"groups has shape \(2,\), but there are 6"):
        specimen_ids(images, [1, 2])


@pytest.mark.parametrize(
    "groups",
    [
        ["a", "a", None, None],
        ["a", "a", np.nan, np.nan],
        ["a", "a", "", ""],
        np.array([1, 1, np.nan, np.nan]),
        np.array(["2020", "2020", "NaT", "NaT"], "datetime64[ns]"),
        np.ma.masked_equal([1, 1, -1, -1], -1),
        pd.Series([1, 1, None, None], dtype="Int64"),
        pd.Series(["a", "a", None, None], dtype="string"),
        pd.Series(["a", "a", None, None], dtype="category"),
        np.array(["a", "a", np.nan, np.nan]),
    ],
)
def test_a_missing_group_links_to_nothing(groups):
    assert specimen_ids(Fingerprints.distinct(4), groups).tolist() == [0, 0, 1, 2]


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12)), min_size=1, max_size=60),
    st.floats(0.05, 0.95),
    st.booleans(),
)
def test_specimens_stay_together_and_every_class_is_learnt(rows, fraction, stratify):
    labels, ids = np.transpose(rows)
    learn, held = holdout_split(labels, ids, fraction, 0, stratify)
    assert sorted([*learn, *held]) == list(range(len(rows)))
    assert not set(ids[learn]) & set(ids[held])
    assert set(labels[learn]) == set(labels)
    can_spare = any(set(labels[ids != specimen]) == set(labels) for specimen in ids)
    assert (len(held) > 0) == can_spare


def test_sorted_and_rare_classes_are_held_out_in_proportion():
    labels = np.repeat(["common", "rare"], [95, 5])
    splits = [holdout_split(labels, np.arange(100), 0.2, seed)[1].tolist() for seed in (0, 0, 1)]
    assert splits[0] == splits[1] != splits[2]
    assert labels[splits[0]].tolist() == ["common"] * 19 + ["rare"]


@pytest.mark.parametrize(
    ("n", "fraction", "kept"), [(200, 0.2, 160), (13, 0.2, 10), (100, 0.9, 10)]
)
def test_an_unstratified_split_has_the_exact_size(n, fraction, kept):
    assert len(holdout_split(np.arange(n) % 2, np.arange(n), fraction, 0, False)[0]) == kept

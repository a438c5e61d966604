"""A specimen is never on both sides of a split."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from poolcnn.classifier.data.fingerprints import Fingerprints
from poolcnn.classifier.data.splits import fold_splits, holdout_split, look_alikes, specimen_ids


def test_duplicates_and_groups_link_transitively():
    images = Fingerprints.of(np.array([1.0, 2, 2, 3, 4, 5, 6, 7]).reshape(8, 1, 1, 1))
    assert specimen_ids(images).tolist() == [0, 1, 1, 2, 3, 4, 5, 6]
    assert specimen_ids(images, list("aabbcdef")).tolist() == [0, 0, 0, 0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match=r"groups has shape \(2,\), but there are 8"):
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


def test_copies_do_not_merge_groups_out_of_use():
    # Each of five groups holds the same blank frame.
    pixels = np.where(np.arange(20) % 4, np.arange(20), 0).reshape(20, 1, 1, 1) / 20
    groups = np.arange(20) // 4
    assert specimen_ids(Fingerprints.of(pixels), groups).tolist() == groups.tolist()


ROWS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12)), min_size=1, max_size=60)


@settings(max_examples=200)
@given(ROWS, st.integers(2, 8))
def test_specimens_stay_together_and_every_class_is_learnt(rows, count):
    labels, ids = np.transpose(rows)
    folds, single = (
        fold_splits(labels, ids, count, np.random.default_rng(0)),
        holdout_split(labels, ids, 0),
    )
    for learn, held in [*folds, single]:
        assert sorted([*learn, *held]) == list(range(len(rows)))
        assert not set(ids[learn]) & set(ids[held])
        assert set(labels[learn]) == set(labels)
    held = [index for _, part in folds for index in part]
    assert len(held) == len(set(held))
    can_spare = any(set(labels[ids != specimen]) == set(labels) for specimen in ids)
    assert bool(held) == (len(single[1]) > 0) == can_spare


def test_sorted_and_rare_classes_are_held_out_in_proportion():
    labels = np.repeat(["common", "rare"], [95, 5])
    draws = [fold_splits(labels, np.arange(100), 5, np.random.default_rng(s)) for s in (0, 0, 1)]
    first, again, other = ([held.tolist() for _, held in folds] for folds in draws)
    assert first == again != other
    assert [labels[held].tolist() for held in first] == [["common"] * 19 + ["rare"]] * 5


@pytest.mark.parametrize(("n", "kept"), [(200, 160), (13, 10), (35, 28)])
def test_the_papers_split_has_the_exact_size(n, kept):
    assert len(holdout_split(np.arange(n) % 2, np.arange(n), 0)[0]) == kept


@pytest.mark.parametrize("most_clustered", [2000, 150])
def test_photos_of_one_part_share_a_cluster_though_they_are_no_copies(most_clustered, monkeypatch):
    monkeypatch.setattr("poolcnn.classifier.data.splits.MOST_CLUSTERED", most_clustered)
    rng, parts = np.random.default_rng(0), np.tile(np.arange(60), 6)
    photos = rng.random((60, 32, 32, 1))[parts] + 1.2 * rng.random((360, 32, 32, 1))
    prints, labels = Fingerprints.of(photos.astype("f4") / 2.2), parts % 2
    ids = specimen_ids(prints)
    assert len(set(ids)) == 360
    clusters = look_alikes(prints, labels, ids)
    assert len(set(clusters)) == 32
    assert np.mean([len(set(clusters[parts == part])) == 1 for part in range(60)]) > 0.9

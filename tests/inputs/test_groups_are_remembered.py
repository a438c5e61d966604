"""New photos of a training specimen are known by the name of its group."""

from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy

from poolcnn import PoolCNNClassifier, evaluate, load, read_data, save
from poolcnn.classifier.data.cells import own_group
from poolcnn.classifier.data.groups import are_known, group_digests

from .samples import noise, touch

HERE = Path(__file__).parent
GROUPED = HERE / "version_4/grouped.safetensors"  # trained on the groups "part a", 7 and "08"


@pytest.mark.parametrize(
    ("first", "second", "are_one"),
    [
        (7, "7", True),
        (7.0, "7", True),
        (np.int64(7), "7.0", True),
        (7, "007", True),
        (b"a", " a", True),
        ("caf\u00e9", "cafe\u0301", True),
        ("NA", "NA", True),
        ("7", "007", False),
        (7, 70, False),
        (None, None, False),
        (own_group("training 1"), own_group("training 1"), False),
    ],
)
def test_names_agree_as_labels_do(first, second, are_one):
    for trained, tested in ((first, second), (second, first)):
        assert are_known([tested], group_digests([trained])).tolist() == [are_one]


def test_a_fit_keeps_the_groups_that_count_and_not_their_names(tmp_path):
    names = np.repeat(["alice", "bobby", "carol", "david", "unused"], 2)
    classifier = PoolCNNClassifier(steps=2, n_networks=1, channels=2, random_state=0)
    images, labels = noise(10, 16, 16) // np.uint8([[[1]], [[4]]] * 5), [0, 1] * 5
    classifier.fit(images, labels, names, sample_weight=names != "unused")
    save(classifier, tmp_path / "model")
    assert b"alice" not in (tmp_path / "model").read_bytes()
    with pytest.warns(UserWarning, match="Left out 8 of 10"):
        result = evaluate(load(tmp_path / "model"), noise(10, 16, 16, seed=1), labels, names)
    assert result.predictions.rows.tolist() == [8, 9]


def test_a_version_4_file_knows_its_groups():
    with pytest.warns(UserWarning, match="Left out 3 of 5"):
        result = evaluate(
            load(GROUPED), noise(5, 16, 16), ["lit"] * 5, ["part a", "b", "7", None, 8]
        )
    assert result.predictions.rows.tolist() == [1, 3]


def test_reused_names_are_explained():
    with pytest.raises(ValueError, match="reused for new specimens, give these new names"):
        evaluate(load(GROUPED), noise(2, 16, 16), ["lit", "dark"], [7, 8])


def test_an_older_file_says_that_it_has_no_groups_also_after_another_save(tmp_path):
    save(load(HERE / "version_2/classifier.safetensors"), tmp_path / "again")
    with pytest.warns(UserWarning, match="saved without its groups"):
        assert evaluate(load(tmp_path / "again"), noise(2, 16, 20), ["a", "b"], [1, 2]).count == 2


def test_damaged_digests_are_refused(tmp_path):
    with safetensors.safe_open(GROUPED, "numpy") as file:
        tensors = safetensors.numpy.load_file(GROUPED) | {"group_digests": np.ones(2)}
        safetensors.numpy.save_file(tensors, tmp_path / "model", file.metadata())
    with pytest.raises(ValueError, match="digests of groups are damaged"):
        load(tmp_path / "model")


def test_a_subfolder_is_the_same_group_wherever_its_class_lies(tmp_path):
    for root, parts in (("old", range(5)), ("new", range(3, 8))):
        touch(
            tmp_path / root, *(f"{label}/{label}{part}/a.png" for label in "xy" for part in parts)
        )
    old, new = (read_data(tmp_path / root).train.groups for root in ("old", "new"))
    assert new[are_known(new, group_digests(old))].tolist() == ["x3", "x4", "y3", "y4"]

"""Folders and archives give each image its label, and say what they leave out."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from poolcnn import read_data
from poolcnn.classifier.data import npz

from .samples import labels_by_name, noise, touch


def test_names_and_clutter_change_nothing(tmp_path):
    touch(tmp_path, "007/A.JPG", "1/deep/er/b.png", "10/é ü.Tiff", "2/d.webp", "crème brûlée/e.gif")
    touch(tmp_path, ".DS_Store", "1/._a.jpg", "1/Thumbs.db", "__MACOSX/1/a.jpg")
    touch(tmp_path, ".ipynb_checkpoints/a.png", "2/.ipynb_checkpoints/d-checkpoint.png")
    data = read_data(tmp_path)
    assert labels_by_name(data.train) == {
        "A.JPG": "007",
        "b.png": "1",
        "é ü.Tiff": "10",
        "d.webp": "2",
        "e.gif": "crème brûlée",
    }
    assert (data.test, data.notes) == (None, ())


@pytest.mark.parametrize(("train", "test"), [("train", "test"), ("Train", "val")])
def test_train_and_test_folders_are_parts(tmp_path, train, test):
    data = read_data(touch(tmp_path, f"{train}/a/1.png", f"{train}/b/2.png", f"{test}/b/3.png"))
    assert labels_by_name(data.train) == {"1.png": "a", "2.png": "b"}
    assert labels_by_name(data.test) == {"3.png": "b"}


def test_a_class_may_be_named_train(tmp_path):
    data = read_data(touch(tmp_path, "car/1.png", "train/steam/2.png"))
    assert labels_by_name(data.train) == {"1.png": "car", "2.png": "train"}


def test_a_test_folder_beside_the_classes_is_a_part_only_if_it_holds_one(tmp_path):
    touch(tmp_path, "a/1.png", "b/2.png", "test/a/3.png", "val/b/4.png", "valid/c/5.png")
    data = read_data(tmp_path)
    assert labels_by_name(data.train) == {"1.png": "a", "2.png": "b", "5.png": "valid"}
    assert labels_by_name(data.test) == {"3.png": "a"}
    assert [note.endswith("4.png") for note in data.notes] == [True]


def test_each_kind_of_file_that_is_left_out_is_named(tmp_path):
    touch(tmp_path, "a/1.png", "a/z.DNG", "a/zz.dng", *(f"a/{name}.txt" for name in "abcd"))
    texts, photos = read_data(tmp_path).notes
    assert re.match(r"Left out \.txt .*\(4\)", texts)
    assert re.match(r"Left out \.dng .*\(2\)", photos)


def test_nothing_is_left_out_without_a_word(tmp_path):
    touch(tmp_path, "train/a/1.png", "train/a/phone.dng", "train/loose.png", "test/a/2.png")
    (touch(tmp_path, "val/a/spare.png") / "train/vacant").mkdir()
    notes = " ".join(read_data(tmp_path).notes)
    assert all(name in notes for name in ("phone.dng", "loose.png", "spare.png", "vacant"))


def test_links_are_followed_but_not_in_circles(tmp_path):
    touch(tmp_path, "data/a/1.png", "elsewhere/2.png")
    (tmp_path / "data/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/a/up").symlink_to(tmp_path / "data")
    assert read_data(tmp_path / "data").train.labels.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "message"), [("1.png", "not in class folders"), ("a/1.dng", r"no images.*1\.dng")]
)
def test_a_folder_without_classes_is_explained(tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        read_data(touch(tmp_path, name))


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "eval"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("TrainData", "later"),
        ("all", "testset"),
        ("data/train", "data/test"),
    ],
)
def test_folders_with_the_same_classes_are_parts(tmp_path, train, test):
    touch(tmp_path, f"{train}/a/1.png", f"{train}/b/2.png", f"{test}/a/3.png", f"{test}/b/4.png")
    data = read_data(tmp_path)
    assert labels_by_name(data.train) == {"1.png": "a", "2.png": "b"}
    assert (labels_by_name(data.test), data.notes) == ({"3.png": "a", "4.png": "b"}, ())


def test_a_named_part_may_lack_a_class(tmp_path):
    touch(tmp_path, *(f"learn/{name}/1.png" for name in "abc"), "eval/a/2.png", "eval/b/3.png")
    data = read_data(tmp_path)
    assert (data.train.labels.tolist(), data.test.labels.tolist()) == (list("abc"), list("ab"))


@pytest.mark.parametrize(
    ("train", "test"),
    [("train/images", "test/images"), ("all/v1/train/x/y", "all/v1/val"), ("a/a", "test/test")],
)
def test_lone_folders_are_looked_through(tmp_path, train, test):
    touch(
        tmp_path, f"{train}/x1/1.png", f"{train}/x2/2.png", f"{test}/x1/3.png", f"{test}/x2/4.png"
    )
    data = read_data(tmp_path)
    assert labels_by_name(data.train) == {"1.png": "x1", "2.png": "x2"}
    assert (labels_by_name(data.test), data.notes) == ({"3.png": "x1", "4.png": "x2"}, ())


def test_an_archive_has_to_be_unpacked_and_may_hold_a_logo(tmp_path):
    touch(tmp_path, "photos.zip", "logo.png", "photos/a/1.png", "photos/b/2.png")
    data = read_data(tmp_path)
    assert labels_by_name(data.train) == {"1.png": "a", "2.png": "b"}
    assert "logo.png" in data.notes[-1]
    with pytest.raises(ValueError, match="unpack it"):
        read_data(tmp_path / "photos.zip")


def test_a_lone_class_is_no_wrapper(tmp_path):
    touch(tmp_path, "train/good/p/1.png", "train/good/q/2.png", "test/good/3.png", "test/bad/4.png")
    assert read_data(tmp_path).train.labels.tolist() == ["good", "good"]
    assert read_data(touch(tmp_path / "one", "good/img/1.png")).train.labels.tolist() == ["good"]


def test_after_one_class_a_test_part_may_hold_only_others(tmp_path):
    data = read_data(touch(tmp_path, "train/good/1.png", "test/dent/2.png"))
    assert labels_by_name(data.test) == {"2.png": "dent"}


@pytest.mark.parametrize("between", ["", "images/"])
def test_the_subfolders_of_a_class_are_its_specimens_if_there_are_enough(tmp_path, between):
    touch(tmp_path, *(f"ok/{between}{part}/{view}/1.png" for part in range(5) for view in "ab"))
    touch(tmp_path, *(f"bad/{day}/{view}.png" for day in range(2) for view in "ab"))
    data = read_data(tmp_path)
    groups = data.train.groups.tolist()
    assert [groups.index(group) for group in groups] == [
        0,
        1,
        2,
        3,
        4,
        4,
        6,
        6,
        8,
        8,
        10,
        10,
        12,
        12,
    ]
    assert re.search(r"fewer than 5 subfolders.*: bad$", data.notes[1])
    assert read_data(tmp_path, group="").train.groups is None


@pytest.mark.parametrize("layout", ["{kind}/{part}", "{part}/{kind}"])
def test_a_set_for_detection_is_explained(tmp_path, layout):
    for part in ("train", "val"):
        touch(tmp_path / layout.format(kind="images", part=part), f"{part}1.jpg")
        touch(tmp_path / layout.format(kind="labels", part=part), f"{part}1.txt")
    with pytest.raises(ValueError, match=r"photos and their annotations.*train1\.txt.*one class"):
        read_data(tmp_path)


def test_parts_may_lie_inside_the_classes(tmp_path):
    data = read_data(touch(tmp_path, "a/train/1.png", "b/train/2.png", "b/test/3.png"))
    assert labels_by_name(data.train) == {"1.png": "a", "2.png": "b"}
    assert labels_by_name(data.test) == {"3.png": "b"}


def test_parts_whose_names_tell_nothing_are_refused_but_can_be_joined(tmp_path):
    touch(tmp_path, "x/a/1.png", "x/b/2.png", "y/a/3.png", "y/b/4.png")
    with pytest.raises(ValueError, match=r"x, y look like parts.*which is for training"):
        read_data(tmp_path)
    assert read_data(tmp_path / "x", tmp_path / "y").train.labels.tolist() == list("abab")


@pytest.mark.parametrize("unlabelled", ["test/unknown/9.png", "test/9.png"])
def test_an_unlabelled_test_folder_does_not_hide_a_labelled_one(tmp_path, unlabelled):
    data = read_data(touch(tmp_path, "train/a/1.png", "train/b/2.png", "val/b/3.png", unlabelled))
    assert labels_by_name(data.test) == {"3.png": "b"}
    assert data.notes[0].endswith("9.png")


def test_sources_of_different_kinds_are_joined(tmp_path):
    touch(tmp_path, "folder/0/a.png", "folder/1/b.png")
    np.savez(tmp_path / "a.npz", x=noise(2, 8, 8), y=[1.0, 0.0], groups=[7, 7])
    train = read_data(tmp_path / "folder", tmp_path / "a.npz").train
    assert train.labels.tolist() == ["0", "1", "1", "0"]
    assert_array_equal(train.images[3], noise(2, 8, 8)[1])
    assert np.unique(train.groups, return_counts=True)[1].tolist() == [1, 1, 2]


@pytest.mark.parametrize(
    ("y", "groups", "labels"),
    [
        ([0, np.nan, 1, 1, 0], [np.nan, 5, np.nan, 5, 5], [0, 1, 1, 0]),
        (["a", "None", "b", "b", "a"], ["nan", "p", "nan", "p", "p"], ["a", "b", "b", "a"]),
    ],
)
def test_missing_values_in_an_archive_are_no_class_and_no_group(tmp_path, y, groups, labels):
    np.savez(tmp_path / "a.npz", x=noise(5, 8, 8), y=y, groups=groups)
    data = read_data(tmp_path / "a.npz")
    assert repr(data.train.labels.tolist()) == repr(labels)
    assert_array_equal(data.train.images, noise(5, 8, 8)[[0, 2, 3, 4]])
    assert np.unique(data.train.groups, return_counts=True)[1].tolist() == [1, 1, 2]
    assert data.notes == ("Left out images without a label (1): x[1]",)


def test_an_archive_gives_its_parts(tmp_path):
    x, y = noise(3, 8, 8), np.array([4, 9, 4])
    parts = {"x_train": x, "y_train": y[:, None], "x_test": x[:1], "y_test": y[:1]}
    np.savez(tmp_path / "a.npz", **parts, groups_train=[1, 1, 2])
    data = read_data(tmp_path / "a.npz")
    assert_array_equal(data.train.images, x)
    assert (data.train.labels.tolist(), data.train.groups.tolist()) == ([4, 9, 4], [1, 1, 2])
    assert data.test.labels.tolist() == [4]
    np.savez(tmp_path / "b.npz", X=x, y=[b"a", b"b", b"a"])
    assert read_data(tmp_path / "b.npz").train.labels.tolist() == ["a", "b", "a"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"pictures": noise(3, 8, 8)}, r"found the arrays \['pictures'\]"),
        ({"x": noise(3, 8, 8), "y": [1, 2]}, r"y has shape \(2,\), but x holds 3"),
        ({"x": noise(2, 8, 8), "y": np.array([{}, {}])}, "cannot read"),
    ],
)
def test_a_faulty_archive_is_named(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=rf"a\.npz: {message}"):
        read_data(tmp_path / "a.npz")


def test_an_archive_past_the_limit_is_not_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(npz, "MAX_BYTES", 10_000)
    np.savez_compressed(tmp_path / "a.npz", x=np.zeros((2, 99, 99)), y=[0, 1])
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read_data(tmp_path / "a.npz")


def test_an_object_with_photos_in_two_classes_is_one_group(tmp_path):
    names = [f"{kind}/part{n}/{kind}{n}.png" for kind in ("defect", "good") for n in range(5)]
    data = read_data(touch(tmp_path, *names))
    assert data.test is None
    assert data.train.labels.tolist() == ["defect"] * 5 + ["good"] * 5
    assert data.train.groups.tolist() == [f"part{n}" for n in range(5)] * 2

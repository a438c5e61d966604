"""Folders, CSV files and archives give each image its label, and say what they leave out."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from poolcnn import read_data
from poolcnn.data import npz

from .samples import noise


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def labels_by_name(part):
    return dict(zip((path.name for path in part.images), part.labels.tolist(), strict=True))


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


def table(tmp_path, text, encoding="utf-8"):
    touch(tmp_path, "a.png", "sub/é, b.png")
    (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    return read_data(tmp_path / "labels.csv")


@pytest.mark.parametrize(
    "text",
    [
        'path,label\na.png,007\n"sub/é, b.png",NA\n',
        "\ufeffPath;Label\r\na.png;007\r\nsub\\é, b.png;NA\r\n;\r\n",
        "class\tFile name\n007\ta.png\nNA\tsub/é, b.png",
        'My photos,,\n,,\n,path,label\n,a.png,007\n,,\n,"sub/é, b.png",NA\n',
        "sep=;\npath;label\na.png;007\nsub/é, b.png;NA\n",
        'path , label\ra.png , 007\r "sub/é, b.png", NA\r',
        'a.png,007\n"sub/é, b.png",NA\n',
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(tmp_path, text):
    data = table(tmp_path, text)
    assert labels_by_name(data.train) == {"a.png": "007", "é, b.png": "NA"}
    assert (data.train.groups, data.notes) == (None, ())


@pytest.mark.parametrize(("stored", "listed"), [("\xe9", "e\u0301"), ("e\u0301", "\xe9")])
def test_an_accent_in_a_path_may_be_joined_or_apart(tmp_path, stored, listed):
    touch(tmp_path, f"{stored}.png")
    assert table(tmp_path, f"path,label\n{listed}.png,x").train.images[0].is_file()


def test_labels_that_look_alike_are_kept_apart_and_pointed_out(tmp_path):
    data = table(tmp_path, "path,label\na.png,big cat\na.png,Big\u00a0cat\na.png,dog")
    assert len(set(data.train.labels)) == 3
    assert data.notes[0].endswith(r"['Big\xa0cat', 'big cat']")


def test_an_empty_group_links_nothing_and_other_columns_are_named(tmp_path):
    data = table(tmp_path, "path,label,group,patient\n" + "a.png,x,g,1\n" * 2 + "a.png,y\n" * 2)
    assert np.unique(data.train.groups, return_counts=True)[1].tolist() == [1, 1, 2]
    assert "patient" in data.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\na.png,x\nb.png,y", r"line 3: there is no file .*b\.png"),
        ("path,label\na.png,", "line 2: the label is empty"),
        ("path,label\na.png,x,y", "line 2: 3 cells under 2 columns"),
        ('path,label\na.png,"x\na.png,y\n', "line 3: .*quote"),
        ("path,label,label\na.png,x,y", "two columns"),
        ("path,label\n", "no rows"),
        ("where,what\na.png,x", "no header"),
        ("path,label\na.png,é", "CSV UTF-8"),
    ],
)
def test_a_faulty_table_names_the_line_and_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf"labels\.csv.*{message}"):
        table(tmp_path, text, "cp1252")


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

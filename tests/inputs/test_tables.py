"""Tables are read as spreadsheets and labelling tools write them, and lose no row."""

import csv
import io

import numpy as np
import pytest

from poolcnn import read_data
from poolcnn.classifier.data.predictions import write_predictions

from .samples import labels_by_name, touch


def table(tmp_path, text, encoding="utf-8", **columns):
    touch(tmp_path, "a.png", "sub/é, b.png")
    (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    return read_data(tmp_path / "labels.csv", **columns)


@pytest.mark.parametrize(
    "text",
    [
        'path,label\na.png,007\n"sub/é, b.png",NO\n',
        "\ufeffPath;Label\r\na.png;007\r\nsub\\é, b.png;NO\r\n;\r\n",
        "class\tFile name\n007\ta.png\nNO\tsub/é, b.png",
        'My photos,,\n,,\n,path,label\n,a.png,007\n,,\n,"sub/é, b.png",NO\n',
        "sep=;\npath;label\na.png;007\nsub/é, b.png;NO\n",
        'path , label\ra.png , 007\r "sub/é, b.png", NO\r',
        '"path" ,"label" \n"a.png" ,"007" \n"sub/é, b.png" ,"NO" ',
        'a.png,007\n"sub/é, b.png",NO\n',
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(tmp_path, text):
    data = table(tmp_path, text)
    assert labels_by_name(data.train) == {"a.png": "007", "é, b.png": "NO"}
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
        ("path,label\na.png,x\nb.png,y", r"line 3: there is no file b\.png"),
        ("path,label\na.png,", "no row has a label"),
        ("path\na.png", "no column of labels"),
        ("path,label,split\na.png,x,learn\na.png,x,test", '"train" under split'),
        ("path,label\na.png,x,y", "line 2: 3 cells under 2 columns"),
        ('path,label\na.png,"x\na.png,y\n', "line 2: a quote"),
        ('path,label,note\na.png,x,"12 inch\na.png,y,ok\n', "line 2: a quote"),
        ('path\tlabel\tnote\na.png\tx\t"\na.png\ty\t"\n', "line 2: a quote"),
        ('note,id,label\n",a,x\n",a,y\n', "line 2: a quote"),
        ("path,label\nelse/a.png,x", "line 2: there is no file else/a.png"),
        ("path,label\nC:/x/a.png,x\nC:/y/a.png,y", "line 3: .*both lead to"),
        ("path,x,y\na.png,1,0\na.png,1,1", "line 3 has a 1 for several"),
        ("id,age,site\na,3,arm", "choose one of age, site with --label"),
        ("path,label,label\na.png,x,y", "two columns"),
        ("path,label\n", "no rows"),
        ("a.png,x,y", "no header"),
        ("id,label\nb,x", "no column names image files"),
        ("path,label\na.png,é", "CSV UTF-8"),
    ],
)
def test_a_faulty_table_names_the_line_and_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf"labels\.csv.*{message}"):
        table(tmp_path, text, "cp1252")


@pytest.mark.parametrize(
    "text",
    [
        "id,label\n0,1\n1,0",
        "image_id,breed\n0.jpg,1\n1.jpg,0",
        ",name,target\n0,images/0,1.0\n1,images/1,0.0",
        ",id,label\n1,0,1.000000\n0,1,0.000000e+00",
        "file,0,1\n0.jpg,False,True\n1.jpg,True,False",
        "file,0,1\n0.jpg,,1\n1.jpg,1,",
        "filename, 0, 1, Unlabeled\n0.jpg, 0, 1, 0\n1.jpg, 1, 0, 0",
        "choice,id,image\n1,1,/data/upload/3/0a1b2c3d-0.jpg\n0,0,/data/local-files/?d=1.jpg",
        'path,label,note\nC:\\old\\images\\0.jpg,1,"two\nlines, both fine"\nimages/1.jpg,0,5" wide',
    ],
)
def test_the_image_column_is_the_one_that_names_files(tmp_path, text):
    touch(tmp_path, "images/0.jpg", "images/1.jpg")
    assert labels_by_name(table(tmp_path, text).train) == {"0.jpg": "1", "1.jpg": "0"}


def test_a_name_in_two_folders_is_told_by_its_part_or_refused(tmp_path):
    touch(tmp_path, "train/0.png", "test/0.png")
    data = table(tmp_path, "id,label,split\n0,x,test\n0,y,train")
    assert data.train.images.tolist() == [tmp_path / "train/0.png"]
    assert data.test.images.tolist() == [tmp_path / "test/0.png"]
    with pytest.raises(ValueError, match="line 2: 0 may be any of"):
        table(tmp_path, "id,label\n0,x")


def test_a_path_may_start_above_the_tables_folder(tmp_path):
    data = table(tmp_path, f"path,label\n../input/{tmp_path.name}/a.png,x")
    assert data.train.images.tolist() == [tmp_path / "a.png"]


@pytest.mark.parametrize("name", ["fold", "group"])
def test_a_column_of_part_names_is_the_split_whatever_its_name(tmp_path, name):
    data = table(tmp_path, f"path,label,{name}\na.png,x,trainval\na.png,y,test")
    assert (data.train.labels.tolist(), data.test.labels.tolist()) == (["x"], ["y"])
    assert data.train.groups is None


def test_a_test_tables_other_column_is_not_taken_for_its_labels(tmp_path):
    touch(tmp_path, "train/0.png", "test/0.png")
    (tmp_path / "train.csv").write_text("id,site,label\n0,1,1")
    (tmp_path / "test.csv").write_text("id,site\n0,1")
    assert read_data(tmp_path).test is None


def test_one_table_may_label_the_folders_of_both_parts(tmp_path):
    touch(tmp_path, "train/0.png", "test/1.png", "sample_submission.csv")
    (tmp_path / "labels.csv").write_text("id,label\n0,x\n1,y")
    data = read_data(tmp_path)
    assert (data.train.labels.tolist(), data.test.labels.tolist()) == (["x"], ["y"])


def test_folders_with_an_exported_table_each_are_no_classes(tmp_path):
    for name in "ab":
        touch(tmp_path, f"{name}/0.png")
        (tmp_path / name / "metadata.csv").write_text("file_name,label\n0.png,x")
    with pytest.raises(ValueError, match="a, b look like parts"):
        read_data(tmp_path)


@pytest.mark.parametrize(
    ("column", "cells", "labels"),
    [
        ("label", "xyx", "xyx"),
        ("label", "001", "aab"),
        ("label", "abb", "aab"),
        ("x", "123", "aab"),
    ],
)
def test_a_table_beside_folders_gives_groups_and_labels_that_cut_across(
    tmp_path, column, cells, labels
):
    touch(tmp_path, "a/0.png", "a/1.png", "b/2.png")
    rows = "".join(f"\n{at}.png,{cell},{'pqq'[at]}" for at, cell in enumerate(cells))
    (tmp_path / "info.csv").write_text(f"file,{column},patient_id{rows}")
    train = read_data(tmp_path).train
    assert (train.labels.tolist(), train.groups.tolist()) == (list(labels), list("pqq"))
    assert read_data(tmp_path, group="").train.groups is None


def test_columns_can_be_named(tmp_path):
    text = "path,label,dx,site,patient\na.png,x,u,s,1\na.png,y,v,s,2"
    train = table(tmp_path, text, label="DX", group="site").train
    assert (train.labels.tolist(), train.groups.tolist()) == (["u", "v"], ["s", "s"])
    assert table(tmp_path, text, group="").train.groups is None
    with pytest.raises(ValueError, match="no column 'kind'; choose one of label, dx"):
        table(tmp_path, text, label="kind")


@pytest.mark.parametrize("missing", ["NA", "nan", "None", "NaT", "\\N", ""])
def test_missing_values_patients_and_splits(tmp_path, missing):
    rows = ["0,?,train", "1,?,train", "0.0,p1,train", "?,p1,train", "1,p1,Training."]
    rows += ["1.0,p2,test", "0,p3,val"]
    text = "path,label,patient_id,split" + "".join(f"\na.png,{row}" for row in rows)
    data = table(tmp_path, text.replace("?", missing))
    assert (data.train.labels.tolist(), data.test.labels.tolist()) == (list("0101"), ["1"])
    assert np.unique(data.train.groups, return_counts=True)[1].tolist() == [1, 1, 2]
    assert "without a label (1): line 5 (a.png)" in data.notes[1]
    assert "line 8" in data.notes[2]


@pytest.mark.parametrize(
    ("header", "rows", "sizes"),
    [
        ("patient,lesion_id", ["p,1", "p,2", "NA,2", "q,3"], [1, 3]),
        ("Patient Nr,age", ["p,1", "p,2", "q,2"], [1, 2]),
        ("plantID,class_id", ["p,0", "p,0", "q,0", "r,0"], [1, 1, 2]),
    ],
)
def test_columns_of_specimens_link_images(tmp_path, header, rows, sizes):
    data = table(tmp_path, f"path,label,{header}" + "".join(f"\na.png,x,{row}" for row in rows))
    assert sorted(np.unique(data.train.groups, return_counts=True)[1]) == sizes


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (["train/metadata.csv", "valid/metadata.csv"], "file_name,label\n0.png,x"),
        (["train/metadata.jsonl", "valid/metadata.jsonl"], '{"file_name": "0.png", "label": "x"}'),
        (["train/train.csv", "valid/valid.csv"], "id,label\n0,x"),
        (["train.csv", "valid.csv"], "id,label\n0,x"),
    ],
)
def test_a_folder_without_classes_is_labelled_by_its_tables(tmp_path, names, text):
    touch(tmp_path, "train/0.png", "valid/0.png", "test/0.png")
    (tmp_path / "test.csv").write_text("id,size\n0,3")
    for name in names:
        (tmp_path / name).write_text(text)
    data = read_data(tmp_path)
    assert data.train.images.tolist() == [tmp_path / "train/0.png"]
    assert data.test.images.tolist() == [tmp_path / "valid/0.png"]
    assert str(tmp_path / "test/0.png") in " ".join(data.notes)


@pytest.mark.parametrize("name", ["a\r=1+1", "a\n=1+1", "\r=1+1", " =1+1", "@a"])
def test_no_name_in_predictions_starts_a_formula(name):
    file = io.StringIO()
    write_predictions(file, [(name, name, 0.5, 7)], extra=["top"])
    _, (path, label, *numbers) = csv.reader(io.StringIO(file.getvalue(), newline=""))
    assert (path.removeprefix("./"), label.removeprefix("'")) == (name, name)
    assert {path[0], label[0]} <= set("a.'")
    assert numbers == ["0.500000", "7"]

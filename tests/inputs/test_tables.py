"""Tables are read as spreadsheets and labelling tools write them, and lose no row."""

import csv
import io

import numpy as np
import openpyxl
import pytest

from poolcnn import read_data
from poolcnn.classifier.data.predictions import write_predictions

from .samples import labels_by_name, touch


def table(tmp_path, text, encoding="utf-8", **columns):
    touch(tmp_path, "a.png", "sub/é, b.png", *(f"{name}.png" for name in "cdefgh"))
    (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    return read_data(tmp_path / "labels.csv", **columns)


def with_files(rows):
    return "".join(f"\n{name}.png,{row}" for name, row in zip("acdefgh", rows, strict=False))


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
    data = table(tmp_path, "path,label\na.png,big cat\nc.png,Big\u00a0cat\nd.png,dog")
    assert len(set(data.train.labels)) == 3
    assert data.notes[0].endswith("['Big cat', 'big cat']")


def test_labels_that_no_eye_can_tell_apart_are_one_class(tmp_path):
    data = table(tmp_path, "path,label" + with_files(["\xe9 1", "e\u0301 1", "\xe9\xa01"]))
    assert data.train.labels.tolist() == ["\xe9 1"] * 3


def test_an_empty_group_links_nothing_and_other_columns_are_named(tmp_path):
    data = table(tmp_path, "path,label,group,patient\na,x,g,1\nc,x,g,1\nd,y\ne,y")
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
        ("path,label\na.png,x\nTotal,", "line 3: there is no file Total.*delete the row"),
        ("path,label\na.png,x\nc.png,x\na.png,y", r"line 4: a\.png is 'y' here and 'x' on line 2"),
        ("path,label\na,x\na,x\nc,\nd,\ne,", "row for each box, and 3 of 5 rows have no label"),
        ("path,label\na,x\nc,None\nd,None\ne,None", "None marks a missing value.*To keep them"),
        ("path,x,y\na,1,0\nc,0,1\nd,0,0\ne,0,0\nf,0,0", "3 of 5 rows have no label"),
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
    data = table(tmp_path, f"path,label,{name}\na.png,x,trainval\nc.png,y,test")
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
    text = "path,label,dx,site,patient\na.png,x,u,s,1\nc.png,y,v,s,2"
    train = table(tmp_path, text, label="DX", group="site").train
    assert (train.labels.tolist(), train.groups.tolist()) == (["u", "v"], ["s", "s"])
    assert table(tmp_path, text, group="").train.groups is None
    with pytest.raises(ValueError, match="no column 'kind'; choose one of label, dx"):
        table(tmp_path, text, label="kind")


@pytest.mark.parametrize("missing", ["NA", "nan", "None", "NaT", "\\N", ""])
def test_missing_values_patients_and_splits(tmp_path, missing):
    rows = ["0,?,train", "1,?,train", "0.0,p1,train", "?,p1,train", "1,p1,Training."]
    rows += ["1.0,p2,test", "0,p3,val"]
    text = "path,label,patient_id,split" + with_files(rows)
    data = table(tmp_path, text.replace("?", missing))
    assert (data.train.labels.tolist(), data.test.labels.tolist()) == (list("0101"), ["1"])
    assert np.unique(data.train.groups, return_counts=True)[1].tolist() == [1, 1, 2]
    assert "without a label (1): line 5 (e.png)" in data.notes[1]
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
    data = table(tmp_path, f"path,label,{header}" + with_files(f"x,{row}" for row in rows))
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


def test_a_file_with_several_boxes_of_one_class_is_read_once(tmp_path):
    data = table(tmp_path, "path,left,label\na.png,1,x\na.png,5,x\nc.png,1,y\na.png,9,x")
    assert data.train.images.tolist() == [tmp_path / "a.png", tmp_path / "c.png"]
    assert "repeat a file and its label (2): line 3" in data.notes[0]


@pytest.mark.parametrize(
    "cells",
    [
        ["x", "y", "x y"],
        ["x", "y", "y+x"],
        ["x", "y", "x|rare"],
        ["x", "big y", '"big y, x"'],
        ["['x']", "['y']", "\"['x', 'y']\""],
        ["z", "z", "x y", "y x"],
    ],
)
def test_a_cell_with_several_labels_is_named(tmp_path, cells):
    with pytest.raises(ValueError, match=r"line 4: the cell .* holds several labels"):
        table(tmp_path, "path,label" + with_files(cells))


def test_a_label_may_have_several_words(tmp_path):
    labels = ["scratch", "deep scratch", "deep dent", "tench, Tinca tinca", "n/a yet", "C++", "C"]
    data = table(tmp_path, "path,label" + with_files(f'"{label}"' for label in labels))
    assert data.train.labels.tolist() == labels


def test_a_test_part_may_lack_its_labels(tmp_path):
    data = table(tmp_path, "path,label,split" + with_files(["x,train", *[",test"] * 5]))
    assert (data.train.labels.tolist(), data.test) == (["x"], None)


def test_a_faulty_table_is_not_passed_over_for_the_folders_that_it_cuts_across(tmp_path):
    touch(tmp_path, "part_1/0.png", "part_1/1.png", "part_2/2.png")
    (tmp_path / "labels.csv").write_text("id,label\n0,x\n1,y\n2,x y")
    with pytest.raises(ValueError, match="several labels"):
        read_data(tmp_path)


@pytest.mark.parametrize(
    ("name", "train", "test"),
    [("is_valid", "False", "True"), ("isTest", "no", "yes"), ("is_training_image", "1", "0")],
)
def test_a_flag_that_names_a_part_splits(tmp_path, name, train, test):
    data = table(tmp_path, f"path,kind,{name}" + with_files([f"x,{train}", f"y,{test}"]))
    assert (data.train.labels.tolist(), data.test.labels.tolist()) == (["x"], ["y"])
    alone = table(tmp_path, f"path,{name}" + with_files([train, test]))
    assert alone.train.labels.tolist() == [train, test]


@pytest.mark.parametrize("cell", ["Img/Part_007.jpg", "img/part 7", "PART-7.png", "part_7"])
def test_a_name_that_nearly_matches_one_file_is_resolved_and_noted(tmp_path, cell):
    touch(tmp_path, "img/Part_007.JPG", "img/Part_070.JPG", "img/Part_700.JPG")
    data = table(tmp_path, f"id,label\n{cell},x")
    assert data.train.images[0].samefile(tmp_path / "img/Part_007.JPG")
    assert (tmp_path / cell).exists() or "nearly match" in data.notes[0]


@pytest.mark.parametrize(
    ("cell", "message"),
    [("7", r"any of .*007\.png, .*07\.png"), ("scratsh.png", r"but there is .*scratch\.png")],
)
def test_other_near_matches_are_pointed_out(tmp_path, cell, message):
    touch(tmp_path, "07.png", "007.png", "scratch.png")
    with pytest.raises(ValueError, match=message):
        table(tmp_path, f"path,label\n{cell},x")


def test_a_workbook_is_read_from_its_first_sheet(tmp_path):
    touch(tmp_path, "0001.png", "0002.png", "0003.png", "~$labels.xlsx")
    book = openpyxl.Workbook()
    for row in [["Line 4"], [], ["id", "label", "is_valid"], [1, 0, False], [2, "007", False]]:
        book.active.append(row)
    book.active.append([3, 1.0, True])
    book.create_sheet("Remarks")
    book.save(tmp_path / "labels.xlsx")
    data = read_data(tmp_path)
    assert labels_by_name(data.train) == {"0001.png": "0", "0002.png": "007"}
    assert labels_by_name(data.test) == {"0003.png": "1"}
    assert "Left out other sheets (1): Remarks" in data.notes
    book.create_sheet("Cover", 0).append(["Inspection", "May"])
    book.save(tmp_path / "labels.xlsx")
    with pytest.raises(ValueError, match="Only the first sheet is read, not Sheet, Remarks"):
        read_data(tmp_path)
    with pytest.raises(ValueError, match=r"empty\.xlsx: cannot read the workbook"):
        read_data(touch(tmp_path, "empty.xlsx") / "empty.xlsx")


def test_lists_with_spaces_label_their_folder(tmp_path):
    touch(tmp_path, "images/0.png", "images/1.png", "images/2.png", "README.txt")
    (tmp_path / "train_list.txt").write_text("images\\0.png 1\nimages\\1.png  0 \n")
    (tmp_path / "val_list.txt").write_text("images/2.png 1\n")
    data = read_data(tmp_path)
    assert labels_by_name(data.train) == {"0.png": "1", "1.png": "0"}
    assert labels_by_name(data.test) == {"2.png": "1"}


@pytest.mark.parametrize("part", ["", "train"])
def test_a_table_beside_a_lone_folder_labels_all_that_lies_below(tmp_path, part):
    touch(tmp_path / part, "images/p/0.png", "images/q/1.png")
    touch(tmp_path, *["test/9.png"] * bool(part))
    (tmp_path / part / "labels.csv").write_text("id,label\n0,x\n1,y")
    assert read_data(tmp_path).train.labels.tolist() == ["x", "y"]
    (tmp_path / part / "labels.csv").write_text("id,label\n0,x\n1,x|y")
    with pytest.raises(ValueError, match=r"To use the folders in .*images instead"):
        read_data(tmp_path / part)


@pytest.mark.parametrize("name", ["a\r=1+1", "a\n=1+1", "\r=1+1", " =1+1", "@a"])
def test_no_name_in_predictions_starts_a_formula(name):
    file = io.StringIO()
    write_predictions(file, [(name, name, 0.5, 7)], extra=["top"])
    _, (path, label, *numbers) = csv.reader(io.StringIO(file.getvalue(), newline=""))
    assert (path.removeprefix("./"), label.removeprefix("'")) == (name, name)
    assert {path[0], label[0]} <= set("a.'")
    assert numbers == ["0.500000", "7"]

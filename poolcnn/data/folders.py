"""Folders whose subfolders or tables label their images, with or without parts for training."""

from itertools import combinations
from pathlib import Path

import numpy as np

from .columns import UnclearLabels, Wanted
from .labelled import Data, Labelled, left_out, some
from .listing import entries, images_among, notes_on_other_files, walk
from .parts import testing_names, training_names
from .tables import read_table

Places = dict[Path, tuple[str, ...]]  # the folders above each image

_TABLE_ENDINGS = (".csv", ".tsv", ".jsonl")
_MOST_PARTS = 3


def read_folder(folder: Path, wanted: Wanted) -> Data:
    """Label each image with the subfolder that it lies in or, failing that, from tables."""
    files = list(walk(folder))
    images, notes = images_among(folder, files)
    places = _places(folder, images)
    train_name, test_names = _part_names(folder, places)
    root = folder / (train_name or "")
    train = _classes(places, train_name)
    if not train_name:
        train = {image: label for image, label in train.items() if label not in test_names}

    tables = [f for f in files if f.suffix.lower() in _TABLE_ENDINGS and f.parent in (folder, root)]
    if tables and (len(set(train.values())) < 2 or wanted != Wanted()):
        return _read_tables(folder, files, tables, test_names, wanted)
    wanted.refuse_without_table(folder)
    if not train:
        raise ValueError(
            f"{root}: the images are not in class folders; put them in one subfolder for each "
            "class, or list them with their labels in a CSV file."
        )
    classes = set(train.values())
    tests = {name: _classes(places, name) for name in test_names}
    test = next((test for test in tests.values() if classes & set(test.values())), {})
    unused = [image for image in images if image not in train and image not in test]
    notes += notes_on_other_files(files)
    notes += left_out("images in no class folder of the training part or the test part", unused)
    filled = {name for place in places.values() for name in place}
    empty = (
        [e for e in entries(root) if e.is_dir() and e.name not in filled] if root.is_dir() else []
    )
    notes += left_out("folders without images", empty)
    return Data(_labelled(train), _labelled(test) if test else None, tuple(notes))


def _places(folder: Path, images: list[Path]) -> Places:
    """The folders above each image, with the part before the class."""
    places = {image: image.parts[len(folder.parts) : -1] for image in images}
    tops = {place[0] for place in places.values() if place}
    # Unpacking an archive often doubles a folder, as in seg_train/seg_train/.
    doubled = tops - {place[0] for place in places.values() if place and place[1:2] != place[:1]}
    places = {
        i: place[1:] if place and place[0] in doubled else place for i, place in places.items()
    }
    inner = {place[1] for place in places.values() if len(place) > 1}
    train, tests = training_names(inner), testing_names(inner)
    if train and tests and inner == {*train, *tests} and not training_names(tops):  # cat/train/
        return {image: place[1::-1] + place[2:] for image, place in places.items()}
    return places


def _part_names(folder: Path, places: Places) -> tuple[str | None, list[str]]:
    """Among the top folders, the training part if there is one, and the test parts."""
    held: dict[str, set[str]] = {}
    for place in filter(None, places.values()):
        held.setdefault(place[0], set()).update(place[1:2])
    trains, tests = training_names(held), testing_names(held)
    unnamed = [name for name in held if name not in trains and name not in tests]
    pairs = combinations(held.values(), 2) if len(held) <= _MOST_PARTS else ()
    are_parts = any(first == second and len(first) > 1 for first, second in pairs)
    if len(trains) == 1:
        (train,) = trains
        alike = [name for name in unnamed if held[name] & held[train]]
        is_plain = held[train] or train.lower() in ("train", "training")
        if not unnamed or (tests and is_plain) or are_parts:
            return train, tests + alike
    elif are_parts and not trains and len(unnamed) == 1:
        return unnamed[0], tests
    elif are_parts or (trains and tests and not unnamed):
        raise ValueError(
            f"{folder}: {', '.join(held)} look like parts of one data set, but their names do not "
            "tell which is for training. Rename them to train and test, or give each as a source "
            "of its own. If they are the classes, list the images in a CSV file."
        )
    # Beside car/ and bus/, train/ is a class. So is test/, unless it holds a car/ or a bus/.
    return None, [test for test in tests if held[test] & (set(held) - set(tests))]


def _classes(places: Places, part: str | None) -> dict[Path, str]:
    prefix = (part,) if part else ()
    depth = len(prefix)
    return {i: at[depth] for i, at in places.items() if len(at) > depth and at[:depth] == prefix}


def _labelled(labels: dict[Path, str]) -> Labelled:
    return Labelled(np.array(list(labels), object), np.array(list(labels.values())))


def _read_tables(
    folder: Path, files: list[Path], tables: list[Path], test_names: list[str], wanted: Wanted
) -> Data:
    """Read a table for training, and one for testing that is beside it or in a test folder."""
    by_name = {str(table.relative_to(folder)): table for table in tables}
    chosen = training_names(by_name) or list(by_name)
    if len(chosen) > 1:
        raise ValueError(f"{folder}: there are several tables ({some(chosen)}); give one of them.")
    table = by_name[chosen[0]]
    data, used = read_table(table, wanted), [table]
    candidates = [by_name[name] for name in testing_names(by_name) if name != chosen[0]]
    candidates += [folder / name / table.name for name in test_names]
    for candidate in filter(Path.is_file, candidates if data.test is None else ()):
        try:
            other = read_table(candidate, wanted)
        except UnclearLabels:  # a competition's test images have none
            continue
        if set(other.train.labels) & set(data.train.labels):
            data = Data(data.train, other.train, data.notes + other.notes)
            used.append(candidate)
            break
    listed = {*data.train.images, *(data.test.images if data.test else ())}
    unlisted = [image for image in images_among(folder, files)[0] if image not in listed]
    notes = left_out(f"images without a label in {some(used)}", unlisted)
    notes += notes_on_other_files([file for file in files if file not in used])
    return Data(data.train, data.test, (*data.notes, *notes))

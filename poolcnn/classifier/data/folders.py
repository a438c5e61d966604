"""Folders whose subfolders or tables label their images, with or without parts for training."""

from itertools import combinations
from pathlib import Path

import numpy as np

from ...endings import is_image_name
from .cells import own_group
from .columns import Wanted
from .folder_tables import exported_parts, groups_in, overrules_folders, read_tables, tables_in
from .labelled import NORMAL_NAMES, Data, Labelled, left_out, some
from .listing import entries, images_among, notes_on_other_files, walk
from .parts import testing_names, training_names
from .subfolders import subfolder_groups
from .wrappers import Places, places_in, unwrapped

_MOST_PARTS = 3
_HOW_TO_LABEL = (
    "put them in one subfolder for each class, or list them with their labels in a CSV file."
)


def read_folder(given: Path, wanted: Wanted) -> Data:
    """Label each image with the subfolder that it lies in or, failing that, from tables."""
    files = list(walk(given))
    images, notes = images_among(given, files)
    folder = unwrapped(given, images, files)
    for lone in (folder, *folder.parents[: len(folder.parts) - len(given.parts)]):
        if lone.name == wanted.normal and not tables_in((folder,), files):
            folder = lone.parent  # it is a class, and no wrapper
    places = _places(folder, images, files)
    train_name, test_names = _part_names(
        folder, places, exported_parts(folder, files), wanted.normal
    )
    root = folder / (train_name or "")
    train = _classes(places, train_name)
    if not train_name:
        train = {image: label for image, label in train.items() if label not in test_names}

    tables, classes = tables_in((folder, root), files), set(train.values())
    has_classes = len(classes) > 1 and not (wanted.label or wanted.group)
    if tables and (not has_classes or any(overrules_folders(table, train) for table in tables)):
        try:
            data = read_tables(folder, files, images, tables, test_names, wanted)
        except ValueError as error:
            if (inner := unwrapped(folder, images, [])) == folder:
                raise
            raise ValueError(f"{error} To use the folders in {inner} instead, give that.") from None
        return Data(data.train, data.test, (*data.notes, *notes))
    wanted.refuse_without_table(folder)
    tests = [_classes(places, name) for name in test_names]
    # After training on good images alone, a test part may hold only defects.
    fallback = next(filter(None, tests), {}) if len(classes) == 1 else {}
    test = next((test for test in tests if classes & set(test.values())), fallback)
    if len(classes | set(test.values())) < 2:
        _refuse_annotations(given, files, images)
    if not train:
        raise ValueError(f"{root}: the images are not in class folders; {_HOW_TO_LABEL}")
    unused = [image for image in images if image not in train and image not in test]
    tables += tables_in(tuple(folder / name for name in test_names), files)
    groups, used, said = groups_in(tables, wanted, train | test)
    if not groups and wanted.group is None:
        groups, more = subfolder_groups(places, train, test, depth=1 + bool(train_name))
        said += more
    notes += said + notes_on_other_files([file for file in files if file not in used])
    notes += left_out("images in no class folder of the training part or the test part", unused)
    filled = {above for each in {i.parent for i in images} for above in (each, *each.parents)}
    empty = [e for e in entries(root) if e.is_dir() and e not in filled] if root.is_dir() else []
    notes += left_out("folders without images", [e for e in empty if e.is_relative_to(given)])
    return Data(_labelled(train, groups), _labelled(test, groups) if test else None, tuple(notes))


def _refuse_annotations(folder: Path, files: list[Path], images: list[Path]) -> None:
    """Raise if masks or files of boxes, in folders of their own, stand in for classes."""
    stems, holders = {image.stem for image in images}, {image.parent for image in images}
    apart = [f for f in files if f.parent not in holders and (is_image_name(f) or f.stem in stems)]
    if apart:
        kind = "masks" if any(map(is_image_name, apart)) else "annotations"
        raise ValueError(
            f"{folder}: these are photos and their {kind} ({some(apart, 1)}), as for detection or "
            f"segmentation. A classifier needs one class for each photo; {_HOW_TO_LABEL}"
        )


def _places(folder: Path, images: list[Path], files: list[Path]) -> Places:
    """The folders above each image in `folder`, with the part before the class."""
    places = places_in(folder, images, files)
    tops = {place[0] for place in places.values() if place}
    inner = {place[1] for place in places.values() if len(place) > 1}
    train, tests = training_names(inner), testing_names(inner)
    if train and tests and inner == {*train, *tests} and not training_names(tops):  # cat/train/
        return {image: place[1::-1] + place[2:] for image, place in places.items()}
    return places


def _part_names(
    folder: Path, places: Places, exported: set[str], normal: str | None
) -> tuple[str | None, list[str]]:
    """Among the top folders, the training part if there is one, and the test parts."""
    held: dict[str, set[str]] = {}
    for place in filter(None, places.values()):
        held.setdefault(place[0], set()).update(place[1:2])
    trains, tests = training_names(held), testing_names(held)
    unnamed = [name for name in held if name not in trains and name not in tests]

    def are_alike(first: str, second: str) -> bool:
        # A part may lack a class, but only a name such as `eval` can then show that it is a part.
        is_named = first not in unnamed or second not in unnamed
        same = len(held[first] & held[second]) > 1 and (is_named or held[first] == held[second])
        return same or {first, second} <= exported

    pairs = combinations(held, 2) if len(held) <= _MOST_PARTS else ()
    # No part is called good. Beside it, subfolders of equal names are specimens.
    has_normal = any(name == normal or name.lower() in NORMAL_NAMES for name in held)
    has_parts = not has_normal and any(are_alike(*pair) for pair in pairs)
    if len(trains) == 1:
        (train,) = trains
        alike = [name for name in unnamed if held[name] & held[train] or name in exported]
        is_plain = held[train] or train.lower() in ("train", "training")
        if not unnamed or (tests and is_plain) or has_parts:
            return train, tests + alike
    elif has_parts and not trains and len(unnamed) == 1:
        return unnamed[0], tests
    elif has_parts or (trains and tests and not unnamed):
        raise ValueError(
            f"{folder}: {', '.join(held)} look like parts of one data set, but their names do not "
            "tell which is for training. Rename them to train and test, or give each as a source "
            "of its own. If they are the classes, list the images in a CSV file and give that."
        )
    # Beside car/ and bus/, train/ is a class. So is test/, unless it holds a car/ or a bus/.
    return None, [test for test in tests if held[test] & (set(held) - set(tests))]


def _classes(places: Places, part: str | None) -> dict[Path, str]:
    prefix = (part,) if part else ()
    depth = len(prefix)
    return {i: at[depth] for i, at in places.items() if len(at) > depth and at[:depth] == prefix}


def _labelled(labels: dict[Path, str], groups: dict[Path, str]) -> Labelled:
    names = np.array([groups.get(i, own_group(str(i))) for i in labels]) if groups else None
    return Labelled(np.array(list(labels), object), np.array(list(labels.values())), names)

"""The tables that lie in a folder of images."""

from pathlib import Path

from .columns import UnclearLabels, Wanted
from .labelled import Data, left_out, some
from .listing import images_among, notes_on_other_files
from .parts import testing_names, training_names
from .tables import read_groups, read_table

_ENDINGS = (".csv", ".tsv", ".jsonl")
_EXPORTED = ("metadata", "_classes")  # Hugging Face and Roboflow put one in each part


def tables_in(folders: tuple[Path, ...], files: list[Path]) -> list[Path]:
    """The tables directly in these folders, without a competition's sample of a submission."""
    tables = [file for file in files if file.suffix.lower() in _ENDINGS and file.parent in folders]
    return [table for table in tables if "submission" not in table.stem.lower()]


def exported_parts(folder: Path, files: list[Path]) -> set[str]:
    """The subfolders that hold a labelling tool's table."""
    tables = (file for file in files if file.stem in _EXPORTED and file.suffix in _ENDINGS)
    return {table.parent.name for table in tables if table.parent.parent == folder}


def read_tables(
    folder: Path, files: list[Path], tables: list[Path], test_names: list[str], wanted: Wanted
) -> Data:
    """Read a table for training, and one for testing that is beside it or in a test folder."""
    by_name = {str(table.relative_to(folder)): table for table in tables}
    chosen = training_names(by_name) or list(by_name)
    if len(chosen) > 1:
        raise ValueError(f"{folder}: there are several tables ({some(chosen)}); give one of them.")
    table = by_name[chosen[0]]
    first, used = read_table(table, wanted, parts_by_folder=True), [table]
    test, notes = first.test, list(first.notes)
    candidates = [by_name[name] for name in testing_names(by_name) if name != chosen[0]]
    for name in test_names:
        inside = tables_in((folder / name,), files)
        candidates += [t for t in inside if t.name == table.name or testing_names([t.name])]
    for candidate in candidates if test is None else ():
        try:
            other = read_table(candidate, wanted)
        except UnclearLabels:  # a competition's test images have none
            continue
        shares_classes = set(other.train.labels) & set(first.train.labels)
        if shares_classes and other.label_names & first.label_names:
            test, notes, used = other.train, [*notes, *other.notes], [*used, candidate]
            break
    listed = {*first.train.images, *(test.images if test else ())}
    unlisted = [image for image in images_among(folder, files)[0] if image not in listed]
    notes += left_out(f"images without a label in {some(used)}", unlisted)
    notes += notes_on_other_files([file for file in files if file not in used])
    return Data(first.train, test, tuple(notes))


def overrules_folders(table: Path, labels: dict[Path, str]) -> bool:
    """Whether a table has a column of labels that mix within the folders and name none of them.

    The folders are then mere batches of files, such as `part_1` and `part_2`.
    """
    try:
        read = read_table(table, Wanted())
    except ValueError:  # any table may lie among class folders
        return False
    rows = zip(read.train.images, read.train.labels, strict=True)
    pairs = {(labels[image], label) for image, label in rows if image in labels}
    are_mixed = len(pairs) > len({folder for folder, _ in pairs})
    are_new = set(labels.values()).isdisjoint(read.train.labels)
    return are_mixed and are_new and "label" in read.label_names


def groups_in(
    tables: list[Path], wanted: Wanted, labels: dict[Path, str]
) -> tuple[dict[Path, str], list[Path], list[str]]:
    """The groups that tables give to the images of class folders, those tables, and notes."""
    groups: dict[Path, str] = {}
    used, notes = [], []
    for table in tables:
        try:
            found, said = read_groups(table, wanted, labels)
        except ValueError as error:  # any table may lie among class folders
            notes.append(f"No groups are taken from {error}")
            continue
        if found:
            groups |= found
            used.append(table)
            notes += [f"The folders give the labels, and {table} gives the groups.", *said]
    return groups, used, notes

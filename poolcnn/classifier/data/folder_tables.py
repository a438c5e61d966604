"""The tables that lie in a folder of images."""

from pathlib import Path

from ...endings import is_image_name
from .columns import UnclearLabels, Wanted
from .labelled import Data, left_out, some
from .listing import notes_on_other_files
from .parts import testing_names, training_names
from .tables import read_groups, read_labels, read_table

_ENDINGS = (".csv", ".tsv", ".jsonl")
_EXPORTED = ("metadata", "_classes")  # Hugging Face and Roboflow put one in each part


def tables_in(folders: tuple[Path, ...], files: list[Path]) -> list[Path]:
    """The tables directly in these folders, without a competition's sample of a submission."""
    others = (file for file in files if not is_image_name(file) and file.parent in folders)
    found = [file for file in others if "submission" not in file.stem.lower()]
    # A workbook or a list beside a CSV file is usually its source or its copy.
    return [file for file in found if file.suffix.lower() in _ENDINGS] or [
        file for file in found if file.suffix.lower() == ".xlsx" or _is_list_of_images(file)
    ]


def _is_list_of_images(file: Path) -> bool:
    """Whether a text file begins with a line such as `cat/1.jpg 0`."""
    if file.suffix.lower() != ".txt":
        return False
    with file.open(errors="replace") as lines:
        return any(is_image_name(Path(word)) for word in lines.readline(1000).split()[:-1])


def exported_parts(folder: Path, files: list[Path]) -> set[str]:
    """The subfolders that hold a labelling tool's table."""
    tables = (file for file in files if file.stem in _EXPORTED and file.suffix in _ENDINGS)
    return {table.parent.name for table in tables if table.parent.parent == folder}


def read_tables(
    folder: Path,
    files: list[Path],
    images: list[Path],
    tables: list[Path],
    test_names: list[str],
    wanted: Wanted,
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
    read = {*used, *first.train.images, *(test.images if test else ())}
    unlisted = [image for image in images if image not in read]
    notes += left_out(f"images without a label in {some(used)}", unlisted)
    notes += notes_on_other_files([file for file in files if file not in read])
    return Data(first.train, test, tuple(notes))


def overrules_folders(table: Path, labels: dict[Path, str]) -> bool:
    """Whether a table has a column of labels that mix within the folders and name none of them.

    The folders are then mere batches of files, such as `part_1` and `part_2`.
    """
    try:
        listed = read_labels(table)
    except ValueError:  # any table may lie among class folders
        return False
    pairs = {(labels[image], label) for image, label in listed if image in labels}
    are_mixed = len(pairs) > len({folder for folder, _ in pairs})
    return are_mixed and set(labels.values()).isdisjoint(label for _, label in listed)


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

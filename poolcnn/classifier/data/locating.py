"""From a cell of a table to the image file that it names."""

import functools
import re
import unicodedata
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ...endings import is_image_name
from .listing import walk
from .parts import are_same_part

# A path on another machine, or an address, of which only the end can match a file here.
_FOREIGN = re.compile(r"/|[A-Za-z][A-Za-z0-9+]*:/")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts this before a file's name


class Locator:
    """Finds the files that a table names, in its folder and below."""

    def __init__(self, table: Path) -> None:
        self.table, self.folder = table, table.parent

    def exact(self, cell: str) -> list[Path]:
        """The file whose whole path is in the cell, if there is one."""
        path = self.folder / cell.replace("\\", "/")
        try:
            return [path] if path.is_file() else []
        except OSError:  # a cell of prose can be too long for a name
            return []

    def matches(self, cell: str, part: str = "") -> list[Path]:
        """The files that a cell may name, with or without their ending or folder.

        Of several, those are preferred that lie in a folder of the row's or the table's part.
        """
        if found := self.exact(cell):
            return found
        name = _composed(cell.replace("\\", "/"))
        if _FOREIGN.match(name):
            found = self._foreign(name)
        else:
            parts = PurePosixPath(name).parts
            found = [file for file in self._named(parts) if self._fits(file, parts)]
        if len(found) < 2:
            return found
        part = part or self.table.stem
        in_part = [f for f in found if are_same_part(str(f.parent.relative_to(self.folder)), part)]
        return in_part or found

    def _fits(self, file: Path, parts: tuple[str, ...]) -> bool:
        """Whether a path is the end of the file's, or leads to it through the table's folder."""
        depth = len(file.relative_to(self.folder).parts)
        return _common_folders(file, parts) >= min(len(parts) - 1, depth)

    def _foreign(self, name: str) -> list[Path]:
        name = name.replace("?d=", "")  # Label Studio's address for a local file
        parts = PurePosixPath(_composed(unquote(name.partition("?")[0]))).parts
        found = self._named(parts) or self._named((_UPLOAD_PREFIX.sub("", parts[-1]),))
        most = max((_common_folders(file, parts) for file in found), default=0)
        return [file for file in found if _common_folders(file, parts) == most]

    def _named(self, parts: tuple[str, ...]) -> list[Path]:
        return self._by_name.get(parts[-1], []) if parts else []

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index: dict[str, list[Path]] = {}
        for file in filter(is_image_name, walk(self.folder)):
            for name in (file.name, file.stem):
                index.setdefault(_composed(name), []).append(file)
        return index


def _common_folders(file: Path, parts: tuple[str, ...]) -> int:
    """How many folders above the file, from the nearest up, are those that a cell gives."""
    pairs = zip(file.absolute().parts[-2::-1], parts[-2::-1], strict=False)
    agree = [_composed(actual) == given for actual, given in pairs]
    return [*agree, False].index(False)


def _composed(name: str) -> str:
    # macOS stores an accent apart from its letter, and a spreadsheet joins them.
    return unicodedata.normalize("NFC", name)

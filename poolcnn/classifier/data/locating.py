"""From a cell of a table to the image file that it names."""

import re
import unicodedata
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ...endings import is_image_name
from .cells import value_of
from .listing import walk
from .parts import are_same_part

Spelling = Callable[[str], str]  # gives the form in which names are compared

# A path on another machine, or an address, of which only the end can match a file here.
_FOREIGN = re.compile(r"/|[A-Za-z][A-Za-z0-9+]*:/")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio puts this before a file's name


class Locator:
    """Finds the files that a table names, in its folder and below."""

    def __init__(self, table: Path) -> None:
        self.table, self.folder = table, table.parent
        self._indices: dict[Spelling, dict[str, list[Path]]] = {}

    def exact(self, cell: str) -> list[Path]:
        """The file whose whole path is in the cell, if there is one."""
        path = self.folder / cell.replace("\\", "/")
        try:
            return [path] if path.is_file() else []
        except OSError:  # a cell of prose can be too long for a name
            return []

    def as_spelled(self, cell: str) -> list[Path]:
        """The files that a cell names, with or without their ending or folder."""
        return self.exact(cell) or self._search(cell, _composed)

    def matches(self, cell: str, part: str = "") -> list[Path]:
        """The files that a cell names or, if there are none, nearly names.

        Of several, those are preferred that lie in a folder of the row's or the table's part.
        """
        found = self.as_spelled(cell) or self._search(cell, _loose)
        if len(found) < 2:
            return found
        part = part or self.table.stem
        in_part = [f for f in found if are_same_part(str(f.parent.relative_to(self.folder)), part)]
        return in_part or found

    def most_alike(self, cell: str) -> list[Path]:
        """The files whose name is most like that in a cell, if any is close."""
        index, name = self._index(_loose), _loose(PurePosixPath(cell.replace("\\", "/")).name)
        return [file for close in get_close_matches(name, index, 1, 0.8) for file in index[close]]

    def _search(self, cell: str, spelling: Spelling) -> list[Path]:
        name = cell.replace("\\", "/")
        if is_foreign := _FOREIGN.match(name):
            name = unquote(name.replace("?d=", "").partition("?")[0])  # Label Studio writes `?d=`
        if not (parts := PurePosixPath(name).parts):
            return []
        index = self._index(spelling)
        found = index.get(spelling(parts[-1]), [])
        if is_foreign:
            found = found or index.get(spelling(_UPLOAD_PREFIX.sub("", parts[-1])), [])
        common = {file: _common_folders(file, parts, spelling) for file in found}
        if is_foreign:
            return [file for file in found if common[file] == max(common.values())]
        # A path is the end of the file's, or leads to it through the table's folder.
        depths = {file: len(file.relative_to(self.folder).parts) for file in found}
        return [file for file in found if common[file] >= min(len(parts) - 1, depths[file])]

    def _index(self, spelling: Spelling) -> dict[str, list[Path]]:
        if spelling not in self._indices:
            index = self._indices[spelling] = {}
            for file in filter(is_image_name, walk(self.folder)):
                for name in {spelling(file.name), spelling(file.stem)}:
                    index.setdefault(name, []).append(file)
        return self._indices[spelling]


def _common_folders(file: Path, parts: tuple[str, ...], spelling: Spelling) -> int:
    """How many folders above the file, from the nearest up, are those that a cell gives."""
    pairs = zip(file.absolute().parts[-2::-1], parts[-2::-1], strict=False)
    agree = [spelling(actual) == spelling(given) for actual, given in pairs]
    return [*agree, False].index(False)


def _composed(name: str) -> str:
    # macOS stores an accent apart from its letter, and a spreadsheet joins them.
    return unicodedata.normalize("NFC", name)


def _loose(name: str) -> str:
    """A name without its ending, case and leading zeros, and with one kind of gap."""
    name = Path(name).stem if is_image_name(Path(name)) else value_of(name) or name
    name = re.sub(r"[\s_-]+", " ", _composed(name).casefold())
    return re.sub(r"(?<!\d)0+(?=\d)", "", name)

"""Looking through lone folders, such as an unpacked archive's or `images` in `train/images/cat`.

A lone folder beside a table is no wrapper: the table labels whatever lies below it.
"""

from itertools import takewhile
from pathlib import Path

from .folder_tables import tables_in
from .parts import testing_names, training_names

Places = dict[Path, tuple[str, ...]]  # the folders above each image


def unwrapped(folder: Path, images: list[Path], files: list[Path]) -> Path:
    """The first folder that branches or holds a table; `folder` if it holds a single class."""
    inner, places = folder, [image.parts[len(folder.parts) : -1] for image in images]
    while not tables_in((inner,), files) and len(names := {p[0] for p in places if p}) < 2:
        deeper = [place[1:] for place in places if place]
        if 2 * len(deeper) <= len(places):  # most images lie here, not just a stray logo
            return folder
        inner, places = inner / names.pop(), deeper
    return inner


def places_in(folder: Path, images: list[Path], files: list[Path]) -> Places:
    """The folders between `folder` and each image in it, without the wrappers inside its parts."""
    depth = len(folder.parts)
    places = {i: i.parts[depth:-1] for i in images if i.parts[:depth] == folder.parts}
    below: dict[str, set[tuple[str, ...]]] = {}
    for place in filter(None, places.values()):
        below.setdefault(place[0], set()).add(place[1:])
    lone = {top: _shared_start(rests) for top, rests in below.items()}
    branches = {top: {r[len(lone[top])] for r in below[top] if r != lone[top]} for top in below}
    classes = set().union(*branches.values())  # `good` may be alone in train/, but not in test/
    parts = {*training_names(below), *testing_names(below)}
    parts = {part for part in parts if not tables_in((folder, folder / part), files)}

    def wrappers(top: str) -> int:
        names = list(takewhile(lambda name: name not in classes, lone[top]))
        leads_to_classes = branches[top] or len(names) < len(lone[top])
        return len(names) if leads_to_classes and (top in parts or top in names) else 0

    skipped = {top: wrappers(top) for top in below}
    return {i: at and (at[0], *at[1 + skipped[at[0]] :]) for i, at in places.items()}


def _shared_start(places: set[tuple[str, ...]]) -> tuple[str, ...]:
    levels = map(set, zip(*places, strict=False))
    return tuple(names.pop() for names in takewhile(lambda names: len(names) == 1, levels))

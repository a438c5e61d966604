"""The subfolders of a class as its specimens, such as one folder of photos for each part."""

from pathlib import Path

from .labelled import some
from .wrappers import Places

_ENOUGH = 5  # so that a fifth of a class can be held out


def subfolder_groups(
    places: Places, train: dict[Path, str], test: dict[Path, str], depth: int
) -> tuple[dict[Path, str], list[str]]:
    """A group for each image in a subfolder of a class that has enough of them, and notes."""
    groups: dict[Path, str] = {}
    few = []
    for labels, start in ((train, depth), (test, 2)):
        below: dict[str, Places] = {}
        for image, label in labels.items():
            below.setdefault(label, {})[image] = places[image][start:]
        for label, rests in below.items():
            for level in range(1, max(map(len, rests.values())) + 1):
                # Named without its class and part, since one object may have photos in several.
                found = {i: "/".join(at[:level]) for i, at in rests.items() if at}
                if len(set(found.values())) >= _ENOUGH:
                    groups |= found
                    break
            else:
                few += [label] * (labels is train and len(set(rests.values())) > 1)
    notes = []
    if groups:
        notes.append(
            f"The images in subfolders of one name, such as {min(groups.values())}, stay on one "
            'side of every split; --group "" turns this off.'
        )
    if few:
        notes.append(
            f"These classes have fewer than {_ENOUGH} subfolders, so a split may divide the images "
            f"of one: {some(few)}"
        )
    return groups, notes

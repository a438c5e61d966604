"""What the name of a folder, a table or a split says about the part of the data that it holds."""

import re
import unicodedata
from collections.abc import Iterable

_TRAIN = ("train", "training", "trainval")
# In the order in which they are preferred as the test part.
_TEST = ("test", "testing", "val", "valid", "validation", "eval", "evaluation", "dev", "holdout")


def training_names(names: Iterable[str]) -> list[str]:
    """The names that speak of training, such as `seg_train`. A plain `train` outranks others."""
    found = sorted({name for name in names if _words(name) & set(_TRAIN)})
    return [name for name in found if name.lower() in _TRAIN] or found


def testing_names(names: Iterable[str]) -> list[str]:
    """The names that speak of testing or validation, the preferred one first."""
    others = sorted(name for name in set(names) if not _words(name) & set(_TRAIN))
    return list(dict.fromkeys(name for word in _TEST for name in others if word in _words(name)))


def are_parts(names: Iterable[str]) -> bool:
    """Whether every name is that of a part, with one for training and one for testing."""
    parts = set(map(_part, set(names)))
    return _part("train") in parts and "" not in parts and len(parts) > 1


def are_same_part(first: str, second: str) -> bool:
    """Whether two names, such as `train.csv` and `train_images`, speak of one part."""
    return _part(first) == _part(second) != ""


def _part(name: str) -> str:
    """The first letters of the name's part, which `val`, `valid` and `validation` share."""
    word = next((word for word in (*_TRAIN, *_TEST) if word in _words(name)), "")
    return word[:3]


def _words(name: str) -> set[str]:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", unicodedata.normalize("NFKC", name))
    return {word.lower().removesuffix("set").removesuffix("data") for word in words}

"""Digests of the names of groups, by which a model knows its training specimens again.

Model files store these digests, so a change here is a change of their format.
"""

import hashlib
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from .cells import is_own_group, value_of


def group_digests(names: Iterable[Any]) -> np.ndarray:
    """uint64, sorted: those of the training images' groups. It is empty if none has a group."""
    digests = {digest for name in set(names) for digest in _digests(name, sought=False)}
    return np.array(sorted(digests), np.uint64)


def are_known(names: Iterable[Any], digests: np.ndarray) -> np.ndarray:
    """For each name, whether its group is among those that gave these digests."""
    known = set(digests.tolist())
    return np.array([not known.isdisjoint(_digests(name, sought=True)) for name in names], bool)


def _digests(name: Any, sought: bool) -> list[int]:
    """As with labels, the number 7 is "7", "7.0" and "007", but as text "7" is not "007"."""
    text = name.decode(errors="replace") if isinstance(name, bytes) else str(name)
    if name is None or is_own_group(text):
        return []
    text = unicodedata.normalize("NFC", text.strip())
    text = value_of(text) or text
    keys = [f"name {text}"]
    if text.isdecimal():  # a number seeks the texts that spell it, and a text seeks the number
        kind = "spelled" if isinstance(name, str | bytes) != sought else "number"
        keys.append(f"{kind} {text.lstrip('0')}")
    hashes = (hashlib.sha256(key.encode(errors="surrogatepass")) for key in keys)
    return [int.from_bytes(each.digest()[:8]) for each in hashes]

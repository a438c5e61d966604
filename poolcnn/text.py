"""Text for people: names that cannot act on what shows them, and the messages of errors."""

import re

# Control characters, line separators, marks that change the direction of writing, the stand-ins
# for bytes that are not text, and the two characters that XML forbids.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
    r"\ud800-\udfff\ufffe\uffff]"
)


def printable(text: object) -> str:
    """Spell out whatever in `text` a terminal or an SVG viewer would obey instead of showing."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def describe_error(error: BaseException) -> str:
    """An error's message, with the file's name in front if the system gave one."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__

"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

PathLike = str | os.PathLike[str]

_unfinished: set[Path] = set()


def check_writable(path: PathLike) -> None:
    """Raise an OSError that names `path` if `write_atomically` could not write it."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"{path}: is a folder or a device; give the name of a file")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"{path}: the file is read-only")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{path}: the folder {Path(path).parent} does not exist")
    probe = _partial_beside(target)
    try:  # Not with `tempfile`, which on Windows retries a denied access two billion times.
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise OSError(f"{path}: cannot write in that folder: {error.strerror}") from error


def write_atomically(path: PathLike, content: bytes) -> None:
    """Replace the file at `path`. If that fails or is interrupted, the old file stays whole."""
    check_writable(path)
    target = Path(path).resolve()  # write through a symbolic link, not over it
    partial = _partial_beside(target)
    _unfinished.add(partial)
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        partial.unlink(missing_ok=True)
        _unfinished.discard(partial)


def remove_unfinished() -> None:
    """Delete the files that are still being written, before the process ends abruptly."""
    for partial in list(_unfinished):
        with suppress(OSError):  # Windows cannot delete an open file
            partial.unlink()


def _partial_beside(target: Path) -> Path:
    return target.with_name(f".poolcnn-{secrets.token_hex(8)}.partial")

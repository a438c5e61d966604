"""Keeps compiled programs between processes."""

import os
import zlib
from pathlib import Path

import jax
from platformdirs import user_cache_path

_ZLIB_START, _ZSTANDARD_START = b"\x78", b"\x28\xb5\x2f\xfd"


def enable_compilation_cache() -> None:
    """Store compiled programs in the user's cache folder, unless JAX has a folder already.

    Whoever can write to that folder can run code as the user, so it is used only if it is the
    user's own, and is closed to everyone else. Without one, programs are compiled as usual.
    """
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        folder = user_cache_path("poolcnn") / "programs"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = folder.stat()
            if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o077):
                return
            _remove_damaged_entries(folder)
        except OSError:
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _remove_damaged_entries(folder: Path) -> None:
    """Check the entries that were written since the last check.

    JAX writes an entry in place and never replaces it. One that was cut short, by a full disk or a
    killed process, would otherwise cause a warning and a compilation in every later run.
    """
    stamp, next_stamp = folder / "checked", folder / f"checking-{os.getpid()}"
    last_check = stamp.stat().st_mtime_ns if stamp.exists() else 0
    next_stamp.touch()
    for entry in folder.glob("*-cache"):
        try:
            if entry.stat().st_mtime_ns >= last_check:
                _check_whole(entry.read_bytes())
        except Exception:  # zlib and Zstandard each have their own
            entry.unlink(missing_ok=True)
    next_stamp.replace(stamp)


def _check_whole(content: bytes) -> None:
    """Raise if an entry is damaged. One in a format that a later JAX brings passes unchecked."""
    if content.startswith(_ZSTANDARD_START):
        import imagecodecs

        imagecodecs.zstd_decode(content)
    elif content.startswith(_ZLIB_START) or not any(content):
        zlib.decompress(content)

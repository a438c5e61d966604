"""Keeps the kernels' machine code between processes, wherever JAX keeps its compiled programs.

Compiling the kernels took over a quarter of the time of `poolcnn predict` on one image.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import jax
from llvmlite import ir

from ...atomic import write_atomically
from .machine import compiled, description


def machine_code(name: str, write: Callable[[ir.Module], None]) -> bytes:
    """The object file of the module that `write` fills. Its name has to tell it from all others."""
    folder = jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]
    key = sha256(f"{name} {description()} {_source_digest()}".encode()).hexdigest()
    path = Path(folder, f"poolcnn-{key}.kernel") if folder else None
    with suppress(OSError):
        stored = path.read_bytes() if path else b""
        digest, code = stored[:32], stored[32:]
        if sha256(code).digest() == digest:  # damaged code would crash the process
            return code

    module = ir.Module()
    write(module)
    code = compiled(module)
    if path:
        with suppress(OSError):
            write_atomically(path, sha256(code).digest() + code)
    return code


@cache
def _source_digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return sha256(b"".join(map(Path.read_bytes, files))).hexdigest()

import doctest
import re
from importlib import import_module
from pathlib import Path

import jax
import numpy as np
import pytest

import poolcnn
import theory

ROOT = Path(__file__).parent.parent


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if examples(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with jax.numpy_rank_promotion("allow"):  # as in a reader's session
        exec(compile("\n".join(examples(page)), page.name, "exec"), {})


SOURCES = [path for package in ("poolcnn", "theory") for path in ROOT.glob(f"{package}/**/*.py")]
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(SOURCES)
    if ">>>" in path.read_text("utf-8")
]


@pytest.mark.parametrize("module", MODULES)
def test_a_docstrings_examples_print_what_it_shows(module):
    imported = {"jax": jax, "np": np, "poolcnn": poolcnn, "theory": theory}
    failed, attempted = doctest.testmod(import_module(module), globs=imported)
    assert attempted
    assert not failed

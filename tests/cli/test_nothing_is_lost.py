"""Ctrl-C always ends a command, and a closed pipe never does before its work is saved."""

import os
import subprocess
import sys
import tempfile
import textwrap
from types import SimpleNamespace

import pytest

from poolcnn.atomic import check_writable

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


@pytest.fixture
def command(tmp_path, request):
    """Runs statements as a command does, in a folder whose `model` holds "old"."""
    (tmp_path / "model").write_text("old")
    start = (
        "import gc, os, signal\n"
        "from poolcnn.atomic import write_atomically\n"
        "from poolcnn.cli.terminal import note, one_line_errors\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with one_line_errors():\n"
    )

    def run(statements, **options):
        script = start + textwrap.indent(f"{statements}\nwrite_atomically('model', b'new')", " ")
        environment = os.environ | {"PYTHONPATH": str(request.config.rootpath)}
        arguments = [sys.executable, "-c", script]
        status = subprocess.run(arguments, cwd=tmp_path, env=environment, **options).returncode
        return status, {file.name: file.read_text() for file in tmp_path.iterdir()}

    return run


@pytest.mark.parametrize(
    "statements",
    [
        "gc.callbacks.append(lambda *_: signal.raise_signal(signal.SIGINT)); gc.collect()",
        "os.fsync = lambda _: signal.raise_signal(signal.SIGINT)",
    ],
    ids=["in a callback of the garbage collector", "while saving"],
)
def test_ctrl_c_leaves_the_old_model_and_nothing_else(command, statements):
    assert command(statements) == (130, {"model": "old"})


def test_the_work_goes_on_when_nobody_reads_the_notes(command):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as closed:
        assert command("note('one'); note('two')", stderr=closed) == (0, {"model": "new"})


def test_the_work_goes_on_when_a_pipe_fails_as_on_windows(command):
    statements = (
        "import builtins\n"
        "def fail(*_, **__): raise OSError(22, 'Invalid argument')\n"
        "builtins.print = fail; note('one')"
    )
    assert command(statements) == (0, {"model": "new"})


def test_a_folder_that_denies_access_is_tried_once(tmp_path, monkeypatch):
    attempts = []

    def deny(path, *_):
        attempts.append(path)
        assert len(attempts) == 1
        raise PermissionError(13, "Access is denied")

    # On Windows, `tempfile` takes a denied access for a name that is in use.
    monkeypatch.setattr(tempfile, "_os", SimpleNamespace(**vars(os) | {"name": "nt", "open": deny}))
    monkeypatch.setattr(os, "open", deny)
    with pytest.raises(OSError, match="model: cannot write in that folder: Access is denied"):
        check_writable(tmp_path / "model")

"""Ctrl-C always ends a command, and a closed pipe never does before its work is saved."""

import os
import subprocess
import sys
import textwrap

import pytest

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

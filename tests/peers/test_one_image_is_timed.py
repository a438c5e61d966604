import re
from pathlib import Path

import onnxruntime
import pytest
from PIL import Image

from benchmarks import frames

from ..large.plates import plates

MODEL = Path(__file__).parents[1] / "inputs/version_2/scaled.safetensors"


@pytest.fixture
def arguments(tmp_path):
    Image.fromarray(plates(["dot"])[0][0]).save(tmp_path / "dot.png")
    return ["--quick", "--frames", "1", "--model", str(MODEL), str(tmp_path / "dot.png")]


def test_a_frame_and_a_photo_each_get_a_row(arguments, tmp_path, capsys):
    (tmp_path / "poolcnn.py").write_text("raise SystemExit('it has a newer format')")
    frames.main([*arguments, "--photos", "1", "--against", str(tmp_path)])
    frame, photo = re.findall(r"^\| scaled \| (.*) \|$", capsys.readouterr().out, re.MULTILINE)
    assert re.fullmatch(r"72×96×1 \| \S+( \| \S+ \(\S+×\)){2}", frame)
    assert re.fullmatch(rf"{frames.MISSING} \| [\d.]+", photo)


def test_an_export_that_disagrees_is_not_timed(arguments, monkeypatch):
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *_: [[[2.0, -1.0]]])
    with pytest.raises(SystemExit, match="disagree"):
        frames.main(arguments)

import subprocess
import sys

import onnx
import pytest
from typer.testing import CliRunner

from theory.cli import app

from .builders import assert_same, model, pooling, whole_numbers

HALVE = "kernel_shape=[2,2], strides=[2,2]"


def network(shape="1,2,8,8"):
    body = f"{{ p = MaxPool<{HALVE}>(x) f = Flatten(p) y = Gemm(f, w) }}"
    return model(f"(float[{shape}] x) => (float[?,3] y) {body}", w=(32, 3))


def rewrite(path, *options, output="out.onnx"):
    arguments = ["rewrite", path, "--to", "subsample", "-o", path.parent / output, *options]
    return CliRunner().invoke(app, list(map(str, arguments)))


def assert_refused(path, message, *options, **named):
    def contents():
        files = (file for file in path.parent.iterdir() if file.is_file())
        return {file: file.stat().st_mtime_ns for file in files}

    before = contents()
    result = rewrite(path, *options, **named)
    assert (result.exit_code, result.stderr.count("\n"), result.stdout) == (1, 1, "")
    assert message in result.stderr
    assert contents() == before


@pytest.fixture
def path(tmp_path):
    (tmp_path / "models").mkdir()
    return tmp_path / "models" / "model.onnx"


def save_with_external_data(path, location="weights.bin"):
    onnx.save(network(), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    stub = onnx.load(path, load_external_data=False)
    stub.graph.initializer[0].external_data[0].value = location
    path.write_bytes(stub.SerializeToString())


def test_it_prints_the_sizes_and_imports_no_jax(path):
    onnx.save(network(), path)
    program = "import sys; sys.modules['jax'] = None; import theory.__main__"
    arguments = ["rewrite", path, "--to", "subsample", "-o", path.with_name("out.onnx")]
    printed = subprocess.check_output([sys.executable, "-c", program, *arguments], text=True)
    rows = {line[:13].strip(): line[13:].split() for line in printed.splitlines()}
    assert rows["Max-poolings"] == ["1", "0"]
    assert rows["Linear layers"] == ["1", "3"]
    assert rows["ReLU layers"] == ["0", "2"]
    assert rows["ReLUs"] == ["0", str(32 * 9)]
    assert rows["Weights"] == ["96", str((12 + 6) + (36 + 6) + 3 * 96)]
    assert "outputs differ by" in printed
    assert_same(network(), onnx.load(path.with_name("out.onnx")), x=whole_numbers((1, 2, 8, 8)))


def test_external_data_is_read_and_the_result_is_one_file(path):
    save_with_external_data(path)
    assert_refused(path, "is a file of this model", output="weights.bin")
    assert rewrite(path).exit_code == 0
    path.with_name("weights.bin").unlink()
    assert_same(network(), onnx.load(path.with_name("out.onnx")), x=whole_numbers((1, 2, 8, 8)))
    assert_refused(path, "'weights.bin' is missing")


@pytest.mark.parametrize("how", ["relative", "absolute", "link"])
def test_external_data_outside_the_models_folder_is_not_read(path, tmp_path, how):
    outside = tmp_path / "weights.bin"
    locations = {"relative": "../weights.bin", "absolute": str(outside), "link": "weights.bin"}
    save_with_external_data(path, locations[how])
    path.with_name("weights.bin").rename(outside)
    if how == "link":
        path.with_name("weights.bin").symlink_to(outside)
    assert_refused(path, "outside the model's folder")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no graph"),
        (b"PK\x03\x04 a PyTorch checkpoint", "not an ONNX file"),
        (network().SerializeToString()[:200], "cut short"),
        (model("(float[2] x) => (float[2] y) { y = Relu(z) }"), "not a valid ONNX model"),
        (model("(float[2] x) => (float[2] y) { y = local.Own(x) }"), "cannot load the model"),
        (pooling("kernel_shape=[20,20]"), "has a negative size"),
        (pooling(HALVE, "1,2,100000,100000"), "the limit is"),
        (model("(float[9] x) => (float[9] y) { n = Sub(x, x) y = Div(n, n) }"), "gives NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line(path, content, message):
    path.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
    assert_refused(path, message)


def test_an_oversized_model_is_refused(path, monkeypatch):
    save_with_external_data(path)
    monkeypatch.setattr("theory.graphs.files.LARGEST_MODEL", path.stat().st_size + 100)
    assert_refused(path, "the model takes")
    monkeypatch.undo()
    onnx.save(pooling(HALVE, "1,20000,2,2"), path)
    assert_refused(path, "the rewritten model takes 8.9 GiB", "--dense-filters")


def test_a_symbolic_size_that_the_model_restricts_can_be_given(path):
    onnx.save(network("N,2,H,W"), path)
    assert_refused(path, "--input-shape")
    assert_refused(path, "has no input 'images'", "--input-shape", "images=1x2x8x8")
    assert_refused(path, "has the shape (any, 2, any, any)", "--input-shape", "x=1x3x8x8")
    assert_refused(path, "give a name and sizes", "--input-shape", "8")
    assert "counted at x=5x2x8x9" in rewrite(path, "--input-shape", "x=5x2x8x9").stdout


def test_options_that_do_not_apply_are_refused(path):
    onnx.save(network(), path)
    assert_refused(path, "ask for late-subsample", "--dense-map")
    assert_refused(path, "leave out --construction", "--construction", "paper")
    assert_refused(path.with_suffix(".safetensors"), "*.onnx", "--dense-filters")

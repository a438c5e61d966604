"""A small file can ask for any amount of time or memory. The rewrite refuses it in a line."""

import signal
import threading

import onnx
import onnxruntime
import pytest
from onnx import parser

import theory

from .builders import model
from .test_the_command_reads_and_writes_files import assert_refused

LOOP = """(float[1,1,4,4] x) => (float[1,1,4,4] y) {
    always = Constant<value = bool {1}>()
    y = Loop("", always, x) <body = b (int64 i, bool go, float[1,1,4,4] v)
                                   => (bool on, float[1,1,4,4] w) {
        on = Identity(go)
        w = Neg(v)
    }>
}"""


def test_a_loop_that_never_ends_is_stopped(tmp_path):
    onnx.save(model(LOOP), tmp_path / "a.onnx")
    before = set(threading.enumerate())
    assert_refused(tmp_path / "a.onnx", "takes more than 0.01 s", "--time-limit", "0.01")
    assert set(threading.enumerate()) <= before


def test_ctrl_c_is_heard_while_the_model_runs(monkeypatch):
    run = onnxruntime.InferenceSession.run

    def interrupted(*arguments):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        return run(*arguments)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            theory.rewrite_onnx(model(LOOP), "subsample")
    finally:
        signal.signal(signal.SIGINT, previous)


def test_a_size_that_is_computed_from_the_input_cannot_take_all_memory(tmp_path):
    body = """(float[1] x) => (float[1] y) {
        zero = Sub(x, x)
        many = Constant<value = float[1] {1.2e9}>()
        size = Add(zero, many)
        shape = Cast<to = 7>(size)
        wide = Expand(x, shape)
        y = ReduceSum(wide)
    }"""
    onnx.save(model(body), tmp_path / "a.onnx")
    assert_refused(tmp_path / "a.onnx", "more memory than the limit of 4 GiB")


@pytest.mark.parametrize(("last", "message"), [("Neg", "functions expand"), ("local.F0", "itself")])
def test_functions_that_multiply_are_not_written_out(tmp_path, last, message):
    nested = model("(float[1] x) => (float[1] y) { y = local.F0(x) }")
    for level, call in enumerate([*(f"local.F{below}" for below in range(1, 18)), last]):
        header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
        body = f"F{level} (a) => (c) {{ b = {call}(a) c = {call}(b) }}"
        nested.functions.append(parser.parse_function(header + body))
    onnx.save(nested, tmp_path / "a.onnx")
    assert_refused(tmp_path / "a.onnx", message)

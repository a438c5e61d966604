"""Lets XLA call a kernel, and shares a call's tasks among XLA's threads.

This file alone knows XLA's foreign function interface, `xla/ffi/api/c_api.h` in jaxlib. Offsets are
in bytes.

A call's first operand is its program, of int32: the number of tasks; how many floats to clear at
the start of each result; where in the program each task's pieces begin, and where the last end;
and then the pieces. A kernel takes the list of the other buffers, and a task's beginning and end.
"""

import re
import sys
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Lock

import jax
from llvmlite import ir

from .code import INT, WORD, Code, Value, Variable
from .machine import loaded
from .store import machine_code

# The structures are laid out as below from version 0.3 on. A minor version only appends to them.
_MAJOR, _FIRST_MINOR = 0, 3

_FRAME = {"extension": 8, "api": 16, "context": 24, "operands": 56, "results": 96, "future": 168}
_LIST_ITEMS, _BUFFER_DATA = 16, 24  # after a list's length; within a buffer
_EXTENSION_TYPE, _METADATA_QUERY, _EXTENSION_METADATA, _METADATA_VERSION = 8, 1, 24, 24
_API = {"destroy_error": 64, "schedule": 136, "threads": 144, "new_future": 152, "complete": 160}

# What the threads of one call share. It outlives the call until the last of them has looked at it.
_JOB = {"waiting": 0, "unfinished": 8, "users": 16, "kernel": 24, "api": 32, "future": 40}
_JOB_PROGRAM, MOST_BUFFERS = 48, 12

_DISPATCHER = "poolcnn_dispatch"
_lock, _registered = Lock(), set[str]()


@cache
def interface_version() -> int | None:
    """The minor version of XLA's interface. None, with a warning, if the kernels cannot use it."""
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h")
    text = header.read_bytes() if header.is_file() else b""
    found = re.search(rb"API_MAJOR (\d+).*?API_MINOR (\d+)", text, re.DOTALL)
    if sys.maxsize < 2**32:
        cause = "they need a 64-bit Python"
    elif not found:
        cause = f"the version of XLA's call interface is not stated in {header}"
    elif int(found[1]) != _MAJOR or int(found[2]) < _FIRST_MINOR:
        cause = (
            f"this jaxlib has version {int(found[1])}.{int(found[2])} of XLA's call interface, and "
            f"they need {_MAJOR}.x from {_MAJOR}.{_FIRST_MINOR} on; upgrade poolcnn and jax"
        )
    else:
        return int(found[2])
    warnings.warn(
        f"poolcnn's CPU kernels are unavailable, so networks run many times slower: {cause}.",
        stacklevel=1,
    )
    return None


def register(name: str, write_kernel: Callable[[Code], None]) -> None:
    """Compile a kernel and make it XLA's call target `name`, unless that has been done."""

    def write(module: ir.Module) -> None:
        kernel = Code(module, f"{name}_kernel", 3)
        write_kernel(kernel)
        kernel.leave()
        handler = Code(module, name, 1)
        _call_by_name(handler, _DISPATCHER, *handler.arguments, Value(handler, kernel.address))
        handler.leave()

    with _lock:
        if not _registered:
            _load(_DISPATCHER, _write_dispatcher)
        if name not in _registered:
            jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(_load(name, write)), "cpu")


def _load(name: str, write: Callable[[ir.Module], None]) -> int:
    address = loaded(machine_code(f"{name} {interface_version()}", write), name)
    _registered.add(name)
    return address


def _write_dispatcher(module: ir.Module) -> None:
    """The function (frame, kernel) through which every call goes."""
    worker, code = Code(module, "poolcnn_work", 1), Code(module, _DISPATCHER, 2)
    _work(worker)
    frame, kernel = code.arguments
    _answer_version_query(code, frame)

    buffers = code.scratch(1 + MOST_BUFFERS)
    operands = _list_buffers(code, frame + _FRAME["operands"], buffers)
    results = _list_buffers(code, frame + _FRAME["results"], buffers + operands * 8)
    program = code.load(buffers)
    tasks = code.load_int(program)
    for result in code.repeat(results):
        data = code.load(buffers + (operands + result) * 8)
        _call_by_name(code, "memset", data, code.constant(0), code.load_int(program + 4) * 4)

    with code.when(tasks > 1):
        _share(code, frame, kernel, buffers, Value(code, worker.address))
    _run_tasks(code, kernel, buffers, code.constant(0), tasks)
    code.leave()


def _answer_version_query(code: Code, frame: Value) -> None:
    """XLA calls a new target once, with no buffers, to ask which interface it was written for."""
    extension = code.load(frame + _FRAME["extension"])
    with code.when(extension > 0):  # noqa: SIM117 - the inner test reads what the outer one found
        with code.when(code.load_int(extension + _EXTENSION_TYPE).equals(_METADATA_QUERY)):
            version = code.load(extension + _EXTENSION_METADATA) + _METADATA_VERSION
            for index, number in enumerate((_MAJOR, interface_version(), 0)):  # 0: no traits
                code.store(version + 4 * index, code.constant(number, INT))
            code.leave()


def _list_buffers(code: Code, listed: Value, addresses: Value) -> Value:
    count = code.load(listed)
    for index in code.repeat(count):
        buffer = code.load(code.load(listed + _LIST_ITEMS) + index * 8)
        code.store(addresses + index * 8, code.load(buffer + _BUFFER_DATA))
    return count


def _run_tasks(code: Code, kernel: Value, buffers: Value, first: Value, end: Value) -> None:
    program = code.load(buffers)
    limits = (program + code.load_int(program + 8 + task * 4) * 4 for task in (first, end))
    code.call(kernel, buffers + 8, *limits)


def _share(code: Code, frame: Value, kernel: Value, buffers: Value, work: Value) -> None:
    """If XLA has threads, work on the tasks with them, and return a future in place of waiting."""
    api, context = (code.load(frame + _FRAME[name]) for name in ("api", "context"))
    count = code.scratch(1)
    code.store(count, code.constant(1))
    _call_api(code, api, "threads", context, count)
    tasks, threads = code.load_int(code.load(buffers)), code.load(count)
    threads = code.where(tasks < threads, tasks, threads)
    with code.when(threads > 1):
        job = _call_by_name(code, "malloc", code.constant(_JOB_PROGRAM + 8 * (1 + MOST_BUFFERS)))
        with code.when(job > 0):
            future = code.load(_call_api(code, api, "new_future", code.constant(0))[1])
            fields = tasks, tasks, threads, kernel, api, future
            for offset, value in zip(_JOB.values(), fields, strict=True):
                code.store(job + offset, value)
            for offset in range(0, 8 * (1 + MOST_BUFFERS), 8):
                code.store(job + _JOB_PROGRAM + offset, code.load(buffers + offset))
            for _ in code.repeat(threads - 1):
                failed, _ = _call_api(code, api, "schedule", context, work, job)
                with code.when(failed):
                    code.call(work, job)
            code.call(work, job)
            code.store(frame + _FRAME["future"], future)
            code.leave()


def _work(code: Code) -> None:
    """Take tasks until none is left. Whoever finishes the last one tells XLA."""
    (job,) = code.arguments
    kernel, api, future = (code.load(job + _JOB[name]) for name in ("kernel", "api", "future"))
    # A thread that comes late must not touch the buffers, which XLA may have freed. So tasks are
    # counted in the job alone: `waiting` goes down as they begin, and `unfinished` as they end.
    task = Variable(code.constant(0))

    def take() -> Value:
        task.value = code.atomic_add(job + _JOB["waiting"], -1) - 1
        return task.value > -1

    for _ in code.while_(take):
        _run_tasks(code, kernel, job + _JOB_PROGRAM, task.value, task.value + 1)
        with code.when(code.atomic_add(job + _JOB["unfinished"], -1).equals(1)):
            _call_api(code, api, "complete", future)
    with code.when(code.atomic_add(job + _JOB["users"], -1).equals(1)):
        _call_by_name(code, "free", job)
    code.leave()


def _call_api(code: Code, api: Value, name: str, *fields: Value) -> tuple[Value, Value]:
    """Call one of XLA's functions. Returns whether it failed, and the address of its fields."""

    def call(name: str, *fields: Value) -> tuple[Value, Value]:
        # Every structure of arguments begins with its size and an extension.
        words = code.constant(8 * (2 + len(fields))), code.constant(0), *fields
        arguments = code.scratch(len(words))
        for index, word in enumerate(words):
            code.store(arguments + 8 * index, word)
        return code.call(code.load(api + _API[name]), arguments), arguments + 16

    error, written = call(name, *fields)
    with code.when(error > 0):
        call("destroy_error", error)
    return error > 0, written


def _call_by_name(code: Code, name: str, *arguments: Value) -> Value:
    function = ir.Function(
        code.function.module, ir.FunctionType(WORD, [WORD] * len(arguments)), name
    )
    return Value(code, code.builder.call(function, [argument.raw for argument in arguments]))

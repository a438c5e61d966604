"""This processor's vectors, and the compiler for it."""

from functools import cache
from typing import NamedTuple

import llvmlite
from llvmlite import binding, ir


class Vectors(NamedTuple):
    """How many float32 numbers a vector register holds, and how many registers there are."""

    lanes: int
    registers: int


AVX512, AVX, NEON, SSE = Vectors(16, 32), Vectors(8, 16), Vectors(4, 32), Vectors(4, 16)


@cache
def vectors() -> Vectors:
    """The vectors of this processor."""
    if binding.get_process_triple().startswith(("aarch64", "arm64")):
        return NEON
    features = _features().split(",")
    return AVX512 if "+avx512f" in features else AVX if "+avx" in features else SSE


def lanes_for(length: int) -> int:
    """The widest vector, a power of two, that fits into an axis of this length."""
    return min(vectors().lanes, 1 << (length.bit_length() - 1))


def description() -> str:
    """What machine code depends on, beside its source."""
    processor = binding.get_process_triple(), binding.get_host_cpu_name(), _features()
    return " ".join([llvmlite.__version__, *processor])


def compiled(module: ir.Module) -> bytes:
    """A module's machine code, as an object file."""
    machine, _ = _compiler()
    parsed = binding.parse_assembly(str(module))
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    parsed.verify()
    # The kernels come vectorised and unrolled, so they need only a cheap clean-up.
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_aggressive_dce_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    options = binding.create_pipeline_tuning_options(speed_level=1)
    passes.run(parsed, binding.create_pass_builder(machine, options))
    return machine.emit_object(parsed)


def loaded(object_file: bytes, name: str) -> int:
    """Load machine code for good, and return the address of its function `name`."""
    _, engine = _compiler()
    engine.add_object_file(binding.ObjectFileRef.from_data(object_file))
    engine.finalize_object()
    return engine.get_function_address(name)


@cache
def _compiler() -> tuple[binding.TargetMachine, binding.ExecutionEngine]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(), features=_features(), opt=2, jit=True
    )
    return machine, binding.create_mcjit_compiler(binding.parse_assembly(""), machine)


def _features() -> str:
    try:
        return binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system, and then goes by the CPU's name
        return ""

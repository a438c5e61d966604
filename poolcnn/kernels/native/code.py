"""Writes LLVM functions in ordinary Python.

Arithmetic on a `Value` emits an instruction. The body of `for _ in code.repeat(n)` runs once in
Python and becomes a loop in the machine code, while a plain Python loop is unrolled. Addresses are
64-bit integers. The vectors are LLVM's portable ones, so one source serves every processor.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from llvmlite import ir

WORD, INT, FLOAT, POINTER = ir.IntType(64), ir.IntType(32), ir.FloatType(), ir.PointerType()


def _arithmetic(on_integers: str, on_floats: str) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        emit = getattr(self.code.builder, on_floats if self.is_float else on_integers)
        return Value(self.code, emit(self.raw, self.like(other).raw))

    return apply


def _comparison(symbol: str) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        builder = self.code.builder
        emit = builder.fcmp_ordered if self.is_float else builder.icmp_signed
        return Value(self.code, emit(symbol, self.raw, self.like(other).raw))

    return apply


class Value:
    """A number or a vector of numbers in the function that is being written."""

    def __init__(self, code: "Code", raw: Any) -> None:
        self.code, self.raw = code, raw
        self.is_float = getattr(raw.type, "element", raw.type) == FLOAT

    def like(self, other: Any) -> "Value":
        """`other`, or a Python number as a constant of this value's type."""
        return other if isinstance(other, Value) else self.code.constant(other, self.raw.type)

    __add__, __sub__ = _arithmetic("add", "fadd"), _arithmetic("sub", "fsub")
    __mul__, __truediv__ = _arithmetic("mul", "fmul"), _arithmetic("sdiv", "fdiv")
    __or__, __and__ = _arithmetic("or_", ""), _arithmetic("and_", "")
    __lt__, __gt__, equals = _comparison("<"), _comparison(">"), _comparison("==")

    def __rtruediv__(self, other: float) -> "Value":
        return self.like(other) / self


class Variable:
    """A value that a loop can change. It ends up in a register."""

    def __init__(self, first: Value) -> None:
        self.code, self.type = first.code, first.raw.type
        with self.code.builder.goto_entry_block():
            self.slot = self.code.builder.alloca(self.type)
        self.value = first

    @property
    def value(self) -> Value:
        return Value(self.code, self.code.builder.load(self.slot, typ=self.type))

    @value.setter
    def value(self, new: Value) -> None:
        self.code.builder.store(new.raw, self.slot)


class Code:
    """A function of 64-bit arguments that returns 0, as it is being written."""

    def __init__(self, module: ir.Module, name: str, arguments: int) -> None:
        self.function = ir.Function(module, ir.FunctionType(WORD, [WORD] * arguments), name)
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self.arguments = [Value(self, argument) for argument in self.function.args]
        # The entry block holds only the variables' slots.
        body = self.function.append_basic_block()
        self.builder.branch(body)
        self.builder.position_at_end(body)

    def leave(self) -> None:
        """Return from the function."""
        self.builder.ret(WORD(0))

    def constant(self, value: Any, kind: ir.Type = WORD) -> Value:
        """A number, the same number in every lane of a vector, or a list of lanes."""
        return Value(self, ir.Constant(kind, value))

    # Control flow

    def when(self, condition: Value) -> AbstractContextManager:
        """The `with` block runs only if the condition holds."""
        return self.builder.if_then(condition.raw)

    def while_(self, condition: Callable[[], Value]) -> Iterator[None]:
        """A loop that asks `condition` before each round."""
        test, body, end = (self.function.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(condition().raw, body, end)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test)
        self.builder.position_at_end(end)

    def repeat(self, count: Value) -> Iterator[Value]:
        """A loop over 0 … count − 1."""
        index = Variable(count.like(0))
        for _ in self.while_(lambda: index.value < count):
            yield index.value
            index.value += 1

    def call(self, function: Value, *arguments: Value) -> Value:
        """Call the function at an address. Its result is read as 64 bits."""
        signature = ir.FunctionType(WORD, [WORD] * len(arguments))
        callee = self.builder.inttoptr(function.raw, signature.as_pointer())
        return Value(self, self.builder.call(callee, [word.raw for word in arguments]))

    @property
    def address(self) -> Any:
        """This function's address, as a raw constant that other functions of its module can use."""
        return self.function.ptrtoint(WORD)

    # Memory

    def load(self, address: Value, kind: ir.Type = WORD) -> Value:
        """Read a value of this type."""
        return Value(self, self.builder.load(self._pointer(address), typ=kind, align=4))

    def load_int(self, address: Value) -> Value:
        """Read a 32-bit integer, and widen it to 64 bits."""
        return Value(self, self.builder.sext(self.load(address, INT).raw, WORD))

    def store(self, address: Value, value: Value) -> None:
        """Write a value."""
        self.builder.store(value.raw, self._pointer(address), align=4)

    def prefetch(self, address: Value) -> None:
        """Ask for memory ahead of its use. This reads nothing, so any address will do."""
        signature = ir.FunctionType(ir.VoidType(), [POINTER, INT, INT, INT])
        to_second_cache = INT(0), INT(2), INT(1)
        function = self._declared("llvm.prefetch.p0", signature)
        self.builder.call(function, [self._pointer(address), *to_second_cache])

    def scratch(self, words: int) -> Value:
        """The address of this many words on the stack."""
        with self.builder.goto_entry_block():
            slot = self.builder.alloca(WORD, words)
        return Value(self, self.builder.ptrtoint(slot, WORD))

    def atomic_add(self, address: Value, amount: int) -> Value:
        """Add to a word that other threads add to as well, and return what it was."""
        pointer = self._pointer(address)
        return Value(self, self.builder.atomic_rmw("add", pointer, WORD(amount), "acq_rel"))

    def _pointer(self, address: Value) -> Any:
        return self.builder.inttoptr(address.raw, POINTER)

    # Numbers and vectors. `where`, `sqrt` and `isnan` are named as in NumPy, so that one formula
    # serves both a kernel and its portable lowering.

    def where(self, condition: Value, yes: Any, no: Any) -> Value:
        """Choose lane by lane."""
        model = yes if isinstance(yes, Value) else no
        return Value(
            self, self.builder.select(condition.raw, *(model.like(x).raw for x in (yes, no)))
        )

    def sqrt(self, x: Value) -> Value:
        """The square root of each lane."""
        return self._intrinsic("sqrt", x.raw.type, x)

    def isnan(self, x: Value) -> Value:
        """Which lanes are NaN."""
        return Value(self, self.builder.fcmp_unordered("uno", x.raw, x.raw))

    def multiply_add(self, a: Value, b: Value, total: Value) -> Value:
        """a·b + total, as one instruction where the processor has it."""
        return self._intrinsic("fmuladd", a.raw.type, a, b, total)

    def convert(self, word: Value, kind: ir.Type) -> Value:
        """A 64-bit integer as an INT or a FLOAT."""
        emit = self.builder.sitofp if kind == FLOAT else self.builder.trunc
        return Value(self, emit(word.raw, kind))

    def broadcast(self, number: Value, lanes: int) -> Value:
        """A vector with this number in every lane."""
        empty = ir.Constant(ir.VectorType(number.raw.type, lanes), ir.Undefined)
        first = Value(self, self.builder.insert_element(empty, number.raw, INT(0)))
        return self.shuffle(first, first, [0] * lanes)

    def shuffle(self, a: Value, b: Value, lanes: Sequence[int]) -> Value:
        """The chosen lanes of a followed by b."""
        choice = ir.Constant(ir.VectorType(INT, len(lanes)), list(lanes))
        return Value(self, self.builder.shuffle_vector(a.raw, b.raw, choice))

    def sum_of_lanes(self, x: Value) -> Value:
        """The sum of a vector's lanes, by halving."""
        while (half := x.raw.type.count // 2) > 0:
            x = self.shuffle(x, x, range(half)) + self.shuffle(x, x, range(half, 2 * half))
        return Value(self, self.builder.extract_element(x.raw, INT(0)))

    def _intrinsic(self, name: str, kind: Any, *operands: Value) -> Value:
        signature = ir.FunctionType(kind, [kind] * len(operands))
        function = self._declared(f"llvm.{name}.v{kind.count}f32", signature)
        return Value(self, self.builder.call(function, [operand.raw for operand in operands]))

    def _declared(self, name: str, signature: ir.FunctionType) -> Any:
        module = self.function.module
        return module.globals.get(name) or ir.Function(module, signature, name)

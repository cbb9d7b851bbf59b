"""LLVM IR written as Python: values with operators, and structured control flow."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

from llvmlite import ir

Type: TypeAlias = Any
"""A type of `llvmlite.ir`."""

I1, I8, I16, I32, I64 = (ir.IntType(width) for width in (1, 8, 16, 32, 64))
F16, F32, F64 = ir.HalfType(), ir.FloatType(), ir.DoubleType()
PTR, VOID = ir.PointerType(), ir.VoidType()
WORD = 8
"""The bytes in an index and in a pointer."""

_FOLDS: dict[str, Callable[[int, int], int]] = {
    "add": int.__add__,
    "sub": int.__sub__,
    "mul": int.__mul__,
    "and": int.__and__,
    "or": int.__or__,
    "xor": int.__xor__,
    "udiv": lambda a, b: a // (b or 1),
    "eq": int.__eq__,
    "ne": int.__ne__,
    "slt": int.__lt__,
    "sle": int.__le__,
    "sgt": int.__gt__,
    "sge": int.__ge__,
    "ult": lambda a, b: a % 2**64 < b % 2**64,
    "ule": lambda a, b: a % 2**64 <= b % 2**64,
}
_IDENTITIES = {"add": 0, "sub": 0, "mul": 1, "udiv": 1, "and": -1, "or": 0, "xor": 0}
_ABSORBING = {"mul": 0, "and": 0, "or": -1}


def element_of(type: Type) -> Type:
    return type.element if isinstance(type, ir.VectorType) else type


def shaped_like(type: Type, element: Type) -> Type:
    """`element`, with as many lanes as `type` has."""
    return ir.VectorType(element, type.count) if isinstance(type, ir.VectorType) else element


def bits_in(element: Type) -> int:
    return {F16: 16, F32: 32, F64: 64, PTR: 64}.get(element) or element.width


def _operator(integer: str, float: str = "", swapped: bool = False) -> _Operator:
    def apply(self: Value, other: Operand) -> Value:
        left, right = (self.like(other), self) if swapped else (self, other)
        return left.binary(float if self.is_float else integer, right)

    return apply


def _comparison(integer: str, float: str = "") -> _Operator:
    return lambda self, other: self.compare(float if self.is_float else integer, other)


@dataclass(eq=False, slots=True)
class Value:
    """A number, a pointer or a 1-D vector. Operators take integers as signed, and fold them."""

    builder: Builder
    ll: Any
    constant: int | None = None
    """The value of an integer, or of each lane, if it is known. True is -1."""

    __add__, __radd__ = _operator("add", "fadd"), _operator("add", "fadd")
    __sub__, __rsub__ = _operator("sub", "fsub"), _operator("sub", "fsub", swapped=True)
    __mul__, __rmul__ = _operator("mul", "fmul"), _operator("mul", "fmul")
    __truediv__, __rtruediv__ = _operator("sdiv", "fdiv"), _operator("sdiv", "fdiv", swapped=True)
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("ashr")
    __lt__, __le__ = _comparison("slt", "olt"), _comparison("sle", "ole")
    __gt__, __ge__ = _comparison("sgt", "ogt"), _comparison("sge", "oge")
    eq, ne = _comparison("eq", "oeq"), _comparison("ne", "une")

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return self.builder.instruction("fneg", self.type, self) if self.is_float else 0 - self

    def __abs__(self) -> Value:
        return self.intrinsic("fabs") if self.is_float else (self < 0).select(-self, self)

    @property
    def type(self) -> Type:
        return self.ll.type

    @property
    def element(self) -> Type:
        return element_of(self.ll.type)

    @property
    def lanes(self) -> int:
        """0 for a scalar."""
        return self.type.count if isinstance(self.type, ir.VectorType) else 0

    @property
    def is_literal(self) -> bool:
        """Whether it belongs to no function, so that any may use it."""
        return isinstance(self.ll, ir.Constant)

    @property
    def is_float(self) -> bool:
        return self.element in (F32, F64)

    def like(self, other: Operand) -> Value:
        """A number as a constant of this type, or a scalar in each of this vector's lanes."""
        if not isinstance(other, Value):
            return self.builder.constant(other, self.type)
        return other.splat(self.lanes) if self.lanes and not other.lanes else other

    def binary(self, opcode: str, other: Operand) -> Value:
        left, right = self, self.like(other)
        left = right.like(left)
        a, b = left.constant, right.constant
        if a is not None and b is not None and opcode in _FOLDS:
            return left.like(_FOLDS[opcode](*left._unsigned(a, b)))
        if a is not None and opcode in _IDENTITIES and opcode not in ("sub", "udiv"):
            left, right, b = right, left, a
        if b is not None and b == _IDENTITIES.get(opcode):
            return left
        if b is not None and b == _ABSORBING.get(opcode):
            return right
        return self.builder.instruction(opcode, left.type, left, right)

    def _unsigned(self, *numbers: int) -> list[int]:
        return [number % (1 << self.element.width) for number in numbers]

    def compare(self, predicate: str, other: Operand) -> Value:
        right, builder = self.like(other), self.builder
        if self.constant is not None and right.constant is not None and predicate in _FOLDS:
            holds = _FOLDS[predicate](self.constant, right.constant)
            return builder.constant(holds, shaped_like(right.type, I1))
        if self.ll is right.ll and predicate == "eq":
            return builder.constant(True, shaped_like(self.type, I1))
        opcode = f"{'fcmp' if self.is_float else 'icmp'} {predicate}"
        return builder.instruction(opcode, shaped_like(right.type, I1), right.like(self), right)

    def select(self, then: Operand, otherwise: Operand) -> Value:
        model = next((x for x in (then, otherwise) if isinstance(x, Value)), self.builder.index(0))
        a, b = (self.like(model.like(x)) for x in (then, otherwise))
        if self.constant is not None:
            return a if self.constant else b
        return self.builder.wrap(self.builder.ir.select(self.ll, a.ll, b.ll))

    def min(self, other: Operand) -> Value:
        return self._extreme("smin", min, other)

    def max(self, other: Operand) -> Value:
        return self._extreme("smax", max, other)

    def _extreme(self, name: str, pick: Callable[[int, int], int], other: Operand) -> Value:
        other = self.like(other)
        if self.constant is None or other.constant is None:
            return self.intrinsic(name, other)
        return other.like(pick(self.constant, other.constant))

    def intrinsic(self, name: str, *others: Operand) -> Value:
        """Call an `llvm.*` function whose result has this type."""
        return self.builder.call(f"llvm.{name}", self.type, self, *map(self.like, others))

    def cast(self, opcode: str, element: Type) -> Value:
        """Convert each lane."""
        type = shaped_like(self.type, element)
        if self.constant is not None and opcode in ("sext", "zext", "trunc"):
            (bits,) = self._unsigned(self.constant)
            return self.builder.constant(bits if opcode == "zext" else self.constant, type)
        if type == self.type:
            return self
        return self.builder.wrap(getattr(self.builder.ir, opcode)(self.ll, type))

    def resize(self, element: Type, *, signed: bool = True) -> Value:
        """Extend or truncate an integer."""
        is_wider = element.width > self.element.width
        return self.cast(("sext" if signed else "zext") if is_wider else "trunc", element)

    def bits(self) -> Value:
        return self.cast("bitcast", ir.IntType(bits_in(self.element)))

    def freeze(self) -> Value:
        """Turn poison, on which no check could branch, into some fixed value."""
        return self.builder.instruction("freeze", self.type, self)

    # Vectors

    def splat(self, lanes: int) -> Value:
        type = ir.VectorType(self.type, lanes)
        if self.is_literal:
            return Value(self.builder, _Literal(type, f"splat ({self.ll})"), self.constant)
        return self.builder.poison(type).with_lane(0, self).shuffle([0] * lanes)

    def lane(self, position: int | Value) -> Value:
        if self.constant is not None:
            return self.builder.constant(self.constant, self.element)
        builder = self.builder
        return builder.wrap(builder.ir.extract_element(self.ll, builder.index(position).ll))

    def with_lane(self, position: int | Value, element: Value) -> Value:
        at = self.builder.index(position)
        return self.builder.wrap(self.builder.ir.insert_element(self.ll, element.ll, at.ll))

    def shuffle(self, lanes: Sequence[int], other: Value | None = None) -> Value:
        """These lanes of this vector followed by `other`."""
        if list(lanes) == list(range(self.lanes)):
            return self
        mask = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
        return self.builder.wrap(self.builder.ir.shuffle_vector(self.ll, (other or self).ll, mask))

    def any(self) -> Value:
        if self.constant is not None or not self.lanes:
            return self.lane(0) if self.lanes else self
        return self.builder.call("llvm.vector.reduce.or", I1, self)

    # Pointers

    def offset(self, count: int | Value, element: Type = I8, *, inbounds: bool = False) -> Value:
        """The address `count` elements on, or a vector of addresses for a vector of counts."""
        count = self.builder.index(count)
        if count.constant == 0 and not count.lanes:
            return self
        address = self.builder.ir.gep(self.ll, [count.ll], inbounds, source_etype=element)
        address.type = shaped_like(count.type, PTR)
        return self.builder.wrap(address)

    def load(self, type: Type, align: int | None = None) -> Value:
        return self.builder.wrap(self.builder.ir.load(self.ll, align=align, typ=type))

    def store(self, value: Value, align: int | None = None) -> Value:
        return self.builder.wrap(self.builder.ir.store(value.ll, self.ll, align))

    def load_atomic(self) -> Value:
        return self.builder.wrap(self.builder.ir.load_atomic(self.ll, "seq_cst", WORD, typ=I64))

    def update_atomic(self, opcode: str, operand: int | Value) -> Value:
        """Combine into a word, and give what it held."""
        word = self.builder.index(operand)
        return self.builder.wrap(self.builder.ir.atomic_rmw(opcode, self.ll, word.ll, "seq_cst"))

    def compare_and_swap(self, old: int | Value, new: int | Value) -> Value:
        """Whether the word held `old`, and so now holds `new`."""
        builder = self.builder
        pair = builder.ir.cmpxchg(self.ll, builder.index(old).ll, builder.index(new).ll, "seq_cst")
        return builder.wrap(builder.ir.extract_value(pair, 1))


Operand: TypeAlias = Value | int | float
_Operator: TypeAlias = Callable[[Value, Operand], Value]


class _Literal(ir.Constant):
    """A constant that llvmlite has no form for, or only a long one."""

    def __init__(self, type: Type, text: str) -> None:
        self.type, self.constant = type, text

    def _get_reference(self) -> str:
        return self.constant


@dataclass(frozen=True)
class _Callee:
    """A function pointer, in the form in which llvmlite calls it."""

    function_type: Type
    get_reference: Callable[[], str]


@dataclass(frozen=True)
class Variable:
    """A stack slot, which LLVM turns into a register and phi nodes."""

    address: Value
    type: Type

    def get(self) -> Value:
        return self.address.load(self.type)

    def set(self, value: Value) -> None:
        self.address.store(value)


class Builder:
    """Appends to one LLVM function."""

    def __init__(self, module: Any, name: str, result: Type, parameters: Sequence[Type]) -> None:
        self.module = module
        self.function = _declare(module, name, result, parameters)
        self.function.attributes.add("nounwind")
        # Or else LLVM spills vectors unaligned, and one across two pages slows a loop threefold.
        self.function.attributes.alignstack = 64
        self.arguments = [self.wrap(argument) for argument in self.function.args]
        self._frame = ir.IRBuilder(self.function.append_basic_block())
        self.ir: Any = ir.IRBuilder(self.block())
        self._frame.position_before(self._frame.branch(self.ir.block))

    def wrap(self, ll: Any) -> Value:
        return Value(self, ll)

    def constant(self, number: int | float, type: Type) -> Value:
        if isinstance(type, ir.VectorType):
            return self.constant(number, type.element).splat(type.count)
        if not isinstance(type, ir.IntType):
            return self.wrap(ir.Constant(type, None if type == PTR else float(number)))
        half = 1 << type.width - 1
        signed = (int(number) + half) % (2 * half) - half
        return Value(self, ir.Constant(type, signed), signed)

    def index(self, value: int | Value) -> Value:
        return value if isinstance(value, Value) else self.constant(value, I64)

    def integers(self, numbers: Sequence[int], element: Type = I64) -> Value:
        """A constant vector."""
        type = ir.VectorType(element, len(numbers))
        if len(set(numbers)) == 1:
            return self.constant(numbers[0], type)
        return self.wrap(ir.Constant(type, [self.constant(n, element).ll for n in numbers]))

    def poison(self, type: Type) -> Value:
        return self.wrap(_Literal(type, "poison"))

    def all(self, conditions: Iterable[Value]) -> Value:
        result = self.constant(True, I1)
        for condition in conditions:
            result &= condition
        return result

    def any(self, conditions: Iterable[Value]) -> Value:
        return ~self.all(~condition for condition in conditions)

    def instruction(self, opcode: str, type: Type, *operands: Value) -> Value:
        """An instruction whose operands have one type."""
        instruction = _Instruction(self.ir.block, type, opcode, [each.ll for each in operands])
        self.ir._insert(instruction)  # pyright: ignore[reportPrivateUsage]
        return self.wrap(instruction)

    def address_of(self, symbol: Any) -> Value:
        return self.wrap(_Literal(PTR, symbol.get_reference()))

    def call(self, callee: str | Value, result: Type, *arguments: int | Value) -> Value:
        """Call a pointer, or a function by name, which is declared as it is used."""
        values = [self.index(argument) for argument in arguments]
        types = [value.type for value in values]
        if isinstance(callee, Value):
            function = _Callee(ir.FunctionType(result, types), callee.ll.get_reference)
        else:
            if callee.startswith("llvm."):  # LLVM renames an overload to its proper name.
                callee += "".join(f".{_mangle(type)}" for type in (result, *types))
            function = _declare(self.module, callee, result, types)
        return self.wrap(self.ir.call(function, [value.ll for value in values]))

    def call_variadic(self, name: str, fixed: Sequence[Value], others: Sequence[Value]) -> None:
        """Call a function of the `printf` family."""
        type = ir.FunctionType(I32, [value.type for value in fixed], var_arg=True)
        function = self.module.globals.get(name) or ir.Function(self.module, type, name)
        self.ir.call(function, [value.ll for value in (*fixed, *others)])

    def string(self, text: str) -> Value:
        return self.address_of(
            define_bytes(self.module, f"s{len(self.module.globals)}", f"{text}\0".encode())
        )

    def stack(self, element: Type, count: int = 1, align: int | None = None) -> Value:
        """Memory in the function's frame."""
        slot: Any = self._frame.alloca(element if count == 1 else ir.ArrayType(element, count))
        slot.type, slot.align = PTR, align
        return self.wrap(slot)

    def variable(self, initial: Value) -> Variable:
        variable = Variable(self.stack(initial.type), initial.type)
        variable.set(initial)
        return variable

    # Control flow

    def block(self) -> Any:
        return self.function.append_basic_block()

    def move_to(self, block: Any) -> None:
        self.ir.position_at_end(block)

    def jump(self, block: Any) -> Any:
        return None if self.ir.block.is_terminated else self.ir.branch(block)

    def branch(self, condition: Value, then: Any, otherwise: Any, likely: bool = False) -> None:
        branch = self.ir.cbranch(condition.ll, then, otherwise)
        if likely:
            branch.set_weights([2000, 1])

    def leave(self, result: Value | None = None) -> None:
        self.ir.ret(result.ll) if result else self.ir.ret_void()

    @contextmanager
    def when(self, condition: Value, *, rare: bool = False) -> Generator[None]:
        with self.ir.if_then(condition.ll, likely=False if rare else None):
            yield

    @contextmanager
    def loop(self, may_unroll: bool = True) -> Generator[Callable[[Value], None]]:
        """Repeat the body. It gets a function that leaves the loop unless a condition holds."""
        head, end = self.block(), self.block()

        def continue_if(condition: Value) -> None:
            self.branch(condition, rest := self.block(), end)
            self.move_to(rest)

        self.jump(head)
        self.move_to(head)
        yield continue_if
        if (latch := self.jump(head)) and not may_unroll:
            hints = ir.MDValue(self.module, [], name=str(len(self.module.metadata)))
            hints.operands = hints, self.module.add_metadata(["llvm.loop.unroll.disable"])
            latch.set_metadata("llvm.loop", hints)
        self.move_to(end)

    @contextmanager
    def count(
        self, stop: Value, start: int | Value = 0, may_unroll: bool = True
    ) -> Generator[Value]:
        """Run the body for each unsigned number from `start` up to `stop`."""
        counter = self.variable(self.index(start))
        with self.loop(may_unroll) as continue_if:
            continue_if((current := counter.get()).compare("ult", stop))
            yield current
            counter.set(self.instruction("add nuw", I64, current, self.index(1)))


class _Instruction(ir.Instruction):
    """llvmlite spells the result's type, where a comparison needs that of the operands."""

    def descr(self, buf: list[str]) -> None:
        operands = ", ".join(operand.get_reference() for operand in self.operands)
        buf.append(f"{' '.join([self.opname, *self.flags])} {self.operands[0].type} {operands}\n")


def _declare(module: Any, name: str, result: Type, parameters: Sequence[Type]) -> Any:
    known = module.globals.get(name)
    return known or ir.Function(module, ir.FunctionType(result, parameters), name)


def define_global(module: Any, name: str, initializer: Any, linkage: str = "internal") -> Any:
    variable: Any = ir.GlobalVariable(module, initializer.type, name)
    variable.initializer, variable.linkage = initializer, linkage
    return variable


def define_bytes(module: Any, name: str, data: bytes) -> Any:
    type = ir.ArrayType(I8, len(data))
    return define_global(module, name, ir.Constant(type, bytearray(data) if any(data) else None))


def _mangle(type: Type) -> str:
    if isinstance(type, ir.VectorType):
        return f"v{type.count}{type.element.intrinsic_name}"
    return "void" if type == VOID else type.intrinsic_name

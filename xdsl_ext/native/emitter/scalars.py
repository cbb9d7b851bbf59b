"""One row for each op of `arith`, `math` and `index`. It serves numbers and vectors alike."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, IntegerAttr, VectorType
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation
from xdsl.utils.type import get_element_type_or_self

from xdsl_ext.calling.constants import literal
from xdsl_ext.dialects import index
from xdsl_ext.dialects.llvm import EQUIVALENTS
from xdsl_ext.native.builder import F32, F64, I1, I64, Builder, Value
from xdsl_ext.native.emitter import arithmetic, elementary
from xdsl_ext.native.emitter.arithmetic import from_library, round_to, widen
from xdsl_ext.native.emitter.core import Emitter, rule
from xdsl_ext.native.emitter.masks import mask_rows
from xdsl_ext.native.emitter.values import (
    Native,
    Vector,
    from_memory,
    number_type,
    row_length,
    stored_type,
    vector_shape,
)

Formula: TypeAlias = Callable[..., Any]
"""From a `Value` for each operand to one for the result, or to a tuple of them."""
Meaning: TypeAlias = Callable[[Operation, Emitter], Formula]

_FAST_MATH = ("reassoc", "contract", "arcp", "nsz", "afn")
"""`nnan` and `ninf` are left out, since a check must not branch on the poison that they make."""


def _plain(formula: Formula) -> Meaning:
    return lambda op, e: formula


def _instruction(opcode: str) -> Meaning:
    return _plain(lambda a, b: a.binary(opcode, b))


def _intrinsic(name: str) -> Meaning:
    return _plain(lambda x, *others: x.intrinsic(name, *others))


def _shift(opcode: str) -> Meaning:
    return _plain(lambda a, b: a.binary(opcode, b).freeze())


def _division(formula: Formula) -> Meaning:
    def divide(e: Emitter, a: Value, b: Value) -> Value:
        e.require(~b.eq(0).any(), "divides by zero")
        return formula(a, b)

    return lambda op, e: partial(divide, e)


def _integer_power(op: Operation, e: Emitter) -> Formula:
    def power(base: Value, exponent: Value) -> Value:
        e.require(~(base.eq(0) & (exponent < 0)).any(), "divides by zero")
        return arithmetic.integer_power(base, exponent)

    return power


def _comparison(predicates: Sequence[str]) -> Meaning:
    return lambda op, e: lambda a, b: a.compare(predicates[_choice(op, "predicate")], b)


def _choice(op: Operation, name: str) -> int:
    choice = op.properties.get(name)
    return choice.value.data if isinstance(choice, IntegerAttr) else 0


def _resize(signed: bool) -> Meaning:
    return lambda op, e: lambda x: x.resize(number_type(op.result_types[0]), signed=signed)


def _to_float(opcode: str) -> Meaning:
    def meaning(op: Operation, e: Emitter) -> Formula:
        return lambda x: x.cast(opcode, F32 if number_type(op.result_types[0]) == F32 else F64)

    return meaning


def _to_integer(opcode: str) -> Meaning:
    return lambda op, e: lambda x: x.cast(opcode, number_type(op.result_types[0])).freeze()


def _truncation(op: Operation, e: Emitter) -> Formula:
    return lambda x: arithmetic.round_in_mode(x, op.result_types[0], _choice(op, "roundingmode"))


def _scaling(formula: Formula) -> Meaning:
    """Only the exponent of the scale counts, as an `f8E8M0FNU` holds it."""

    def meaning(op: Operation, e: Emitter) -> Formula:
        def scaled(x: Value, scale: Value) -> Value:
            biased = (scale.cast("fptrunc", F32).bits() >> 23 & 0xFF).resize(I64)
            power = (biased + (1023 - 127) << 52).cast("bitcast", F64)
            result = formula(x.cast("fpext", F64), biased.eq(0xFF).select(math.nan, power))
            return _truncation(op, e)(result)

        return scaled

    return meaning


def _count_zeros(name: str) -> Meaning:
    return lambda op, e: lambda x: e.b.call(f"llvm.{name}", x.type, x, e.b.constant(False, I1))


def _is_normal(op: Operation, e: Emitter) -> Formula:
    exponents = {"f16": -14, "f64": -1022}
    least = 2.0 ** exponents.get(get_element_type_or_self(op.operand_types[0]).name, -126)
    return lambda x: (abs(x) >= least) & (abs(x) < math.inf)


def _fma(op: Operation, e: Emitter) -> Formula:
    return partial(arithmetic.fused_multiply_add, type=op.result_types[0])


_ARITH: dict[str, Meaning] = {
    **{f"{name}i": _instruction(name) for name in ("add", "sub", "mul", "and", "or", "xor")},
    **{f"{name}f": _instruction(f"f{name}") for name in ("add", "sub", "mul", "div", "rem")},
    **{f"{pick}{sign}i": _intrinsic(sign + pick) for pick in ("min", "max") for sign in "su"},
    "divsi": _division(arithmetic.truncating_divide),
    "divui": _division(lambda a, b: a.binary("udiv", b)),
    "ceildivsi": _division(arithmetic.ceiling_divide),
    "ceildivui": _division(arithmetic.unsigned_ceiling_divide),
    "floordivsi": _division(arithmetic.floor_divide),
    "remsi": _division(arithmetic.remainder),
    "remui": _division(lambda a, b: a.binary("urem", b)),
    "shli": _shift("shl"),
    "shrsi": _shift("ashr"),
    "shrui": _shift("lshr"),
    "addui_extended": _plain(lambda a, b: (a + b, (a + b).compare("ult", a))),
    "mulsi_extended": _plain(partial(arithmetic.full_product, signed=True)),
    "mului_extended": _plain(partial(arithmetic.full_product, signed=False)),
    "negf": _plain(operator.neg),
    "maximumf": _intrinsic("maximum"),
    "minimumf": _intrinsic("minimum"),
    "maxnumf": _intrinsic("maxnum"),
    "minnumf": _intrinsic("minnum"),
    "cmpi": _comparison(arith.CMPI_COMPARISON_OPERATIONS),
    "cmpf": _comparison(arith.CMPF_COMPARISON_OPERATIONS),
    **dict.fromkeys(("extsi", "trunci", "index_cast"), _resize(signed=True)),
    **dict.fromkeys(("extui", "index_castui"), _resize(signed=False)),
    **{name: _to_float(name) for name in ("sitofp", "uitofp")},
    **{name: _to_integer(name) for name in ("fptosi", "fptoui")},
    "extf": _plain(lambda x: x),
    "truncf": _truncation,
    "scaling_extf": _scaling(operator.mul),
    "scaling_truncf": _scaling(operator.truediv),
}

_IN_LIBRARY = """
    acos acosh asin asinh atan atan2 atanh cbrt cosh erfc exp2 expm1 log10 log1p log2 sinh tan
"""
_IN_LLVM = "ceil copysign ctpop floor round roundeven sqrt trunc"

_MATH: dict[str, Meaning] = {
    **{name: _plain(partial(from_library, name)) for name in _IN_LIBRARY.split()},
    **{name: _intrinsic(name) for name in _IN_LLVM.split()},
    **{
        name: _plain(getattr(elementary, name))
        for name in ("cos", "erf", "exp", "log", "sin", "tanh")
    },
    **{name: _count_zeros(name) for name in ("ctlz", "cttz")},
    "absf": _plain(abs),
    "absi": _plain(abs),
    "clampf": _plain(lambda x, low, high: x.intrinsic("minimum", high).intrinsic("maximum", low)),
    "fma": _fma,
    "fpowi": _plain(arithmetic.float_power),
    "ipowi": _integer_power,
    "isfinite": _plain(lambda x: abs(x) < math.inf),
    "isinf": _plain(lambda x: abs(x).eq(math.inf)),
    "isnan": _plain(lambda x: x.ne(x)),
    "isnormal": _is_normal,
    "powf": _plain(elementary.pow),
    "rsqrt": _plain(lambda x: 1 / x.intrinsic("sqrt")),
    "sincos": _plain(lambda x: (elementary.sin(x), elementary.cos(x))),
}

_SIGNED_OR_NOT = ("min", "max", "div", "ceildiv", "rem", "shr")

_INDEX: dict[str, Meaning] = {
    **{name: _ARITH[f"{name}i"] for name in ("add", "sub", "mul", "and", "or", "xor", "shl")},
    **{name + sign: _ARITH[f"{name}{sign}i"] for name in _SIGNED_OR_NOT for sign in "su"},
    "floordivs": _ARITH["floordivsi"],
    "casts": _ARITH["index_cast"],
    "castu": _ARITH["index_castui"],
    "sizeof": lambda op, e: lambda: e.b.index(64),
}

_MEANINGS: dict[str, Meaning] = {
    **{f"arith.{name}": meaning for name, meaning in _ARITH.items()},
    **{f"math.{name}": meaning for name, meaning in _MATH.items()},
    **{f"index.{name}": meaning for name, meaning in _INDEX.items()},
    "vector.fma": _fma,
}
_MEANINGS.update({name: _MEANINGS[equivalent] for name, equivalent in EQUIVALENTS.items()})


def _formula(op: Operation, e: Emitter) -> Callable[..., list[Value]]:
    """The op on one number or one row of each operand, with narrow floats widened meanwhile."""
    compute = _MEANINGS[op.name](op, e)
    is_basic = isinstance(op, arith.AddfOp | arith.SubfOp | arith.MulfOp | arith.DivfOp)
    allowed = op.fastmath.data if is_basic else ()
    flags = [flag for flag in _FAST_MATH if FastMathFlag(flag) in allowed]

    def store(result: Value, type: Attribute) -> Value:
        if flags:
            result.ll.flags = flags
        return round_to(result, type) if result.is_float else result

    def formula(*operands: Value) -> list[Value]:
        results = compute(*map(widen, operands, op.operand_types))
        return [*map(store, results if len(op.results) > 1 else [results], op.result_types)]

    return formula


def lanewise(formula: Callable[..., Sequence[Value]], *operands: Native) -> Sequence[Native]:
    """Apply a formula to numbers, or to each row of vectors. Equal rows are computed once."""
    shapes = [operand.shape for operand in operands if isinstance(operand, Vector)]
    if not shapes:
        return formula(*operands)
    count = math.prod(shapes[0][:-1])
    rows = [*zip(*(each.rows if isinstance(each, Vector) else [each] * count for each in operands))]
    computed = {row: formula(*row) for row in dict.fromkeys(rows)}
    return [Vector(shapes[0], column) for column in zip(*map(computed.__getitem__, rows))]


@rule(*_MEANINGS)
def elementwise(op: Operation, e: Emitter) -> Sequence[Native]:
    return lanewise(_formula(op, e), *(e[operand] for operand in op.operands))


def combiner(e: Emitter, name: str, type: Attribute) -> Callable[..., Value]:
    """The function of a kind of reduction or atomic update, or of `fma`, on numbers or rows."""
    element = get_element_type_or_self(type)
    if name == "assign":
        return lambda _, new: new
    if name in ("add", "mul", "and", "or", "xor"):
        name += "f" if isinstance(element, AnyFloat) else "i"
    meaning = _MATH["fma"] if name == "fma" else _ARITH.get(name) or _ARITH[f"{name}i"]
    model = arith.AddfOp.create(result_types=[element])
    compute = meaning(model, e)

    def combine(*operands: Value) -> Value:
        result = compute(*(widen(operand, element) for operand in operands))
        return round_to(result, element) if result.is_float else result

    return combine


@rule("index.cmp")
def compare_indices(op: index.CmpOp, e: Emitter) -> Value:
    return e.scalar(op.lhs).compare(op.pred.data, e.scalar(op.rhs))


@rule("arith.bitcast")
def bitcast(op: arith.BitcastOp, e: Emitter) -> Sequence[Native]:
    return lanewise(lambda x: [x.cast("bitcast", number_type(op.result.type))], e[op.input])


@rule("arith.select")
def select(op: arith.SelectOp, e: Emitter) -> Native:
    condition, type = e[op.cond], op.result.type
    if isinstance(condition, Vector):
        mask = mask_rows(e, op.cond)
        return lanewise(lambda c, a, b: [c.select(a, b)], mask, e[op.lhs], e[op.rhs])[0]
    sides = (e.flatten([e[operand]], [type]) for operand in (op.lhs, op.rhs))
    return e.assemble(type, map(e.scalar(op.cond).select, *sides))


@rule("arith.constant", "index.constant", "index.bool.constant")
def constant(op: Operation, e: Emitter) -> Native:
    type = op.results[0].type
    numbers = np.asarray(literal(op.properties["value"], e.program.lowered.stand_ins))
    if not isinstance(type, VectorType):
        return _constant(e.b, numbers.reshape(1), type).lane(0)
    shape = vector_shape(type)
    rows = numbers.reshape(-1, row_length(shape))
    distinct = {row.tobytes(): row for row in rows}
    built = {key: _constant(e.b, row, type) for key, row in distinct.items()}
    return Vector(shape, [built[row.tobytes()] for row in rows])


def _constant(b: Builder, row: Any, type: Attribute) -> Value:
    """From its bits, so that a NaN keeps its payload."""
    bits = np.ascontiguousarray(row).view(f"i{row.itemsize}").tolist()
    stored = b.integers(bits, ir.IntType(8 * row.itemsize))
    return from_memory(stored.cast("bitcast", stored_type(type)), type)

"""One row for each scalar op: how it reads its operands, and what it computes."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from xdsl.dialects.arith import CMPI_COMPARISON_OPERATIONS
from xdsl.dialects.builtin import IntegerAttr, TensorType, VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, result_def, var_operand_def

from xdsl_ext.calling.constants import literal
from xdsl_ext.calling.dtypes import dtype_of, is_number
from xdsl_ext.calling.errors import Fault
from xdsl_ext.dialects import index, llvm
from xdsl_ext.execution.core.scalars import floats, integers
from xdsl_ext.execution.core.scalars.encoding import (
    Function,
    Numbers,
    Reading,
    anywhere,
    as_double,
    as_signed,
    as_stored,
    as_unsigned,
    reinterpreting,
    spare_bits,
    storing,
    unchanged,
    where,
    width_of,
)
from xdsl_ext.execution.core.scalars.error_function import erf, erfc

Meaning: TypeAlias = Callable[[Operation], Function]


def _reading(op: Operation, read: Reading, formula: Function) -> Function:
    readers = [read(type) for type in op.operand_types]
    if all(reader is unchanged for reader in readers):
        return formula
    return lambda *values: formula(*[read(x) for read, x in zip(readers, values)])


def _row(read: Reading, formula: Function) -> Meaning:
    """Read, compute and store. Where nothing needs converting, that is `formula`."""

    def meaning(op: Operation) -> Function:
        compute = _reading(op, read, formula)
        stores = [storing(type) for type in op.result_types]
        if len(stores) > 1:
            return lambda *values: tuple(store(x) for store, x in zip(stores, compute(*values)))
        (type,), (store,) = op.result_types, stores
        dtype = dtype_of(type)
        with np.errstate(all="ignore"):
            sample = compute(*(dtype_of(t).type(1) for t in op.operand_types))
        if sample.dtype == dtype and (dtype == np.bool_ or not spare_bits(type)):
            return compute
        return lambda *values: store(compute(*values))

    return meaning


_plain = partial(_row, as_stored)
_signed = partial(_row, as_signed)
_unsigned = partial(_row, as_unsigned)


def _sized(read: Reading, formula: Function) -> Meaning:
    """A row whose formula takes the operands' width first."""
    return lambda op: _row(read, partial(formula, width_of(op.operand_types[0])))(op)


def _cast(read: Reading) -> Meaning:
    return lambda op: _reading(op, read, storing(op.result_types[0]))


def _division(read: Reading, formula: Function) -> Meaning:
    def divide(a: Numbers, b: Numbers) -> Numbers:
        if anywhere(b == 0):
            raise Fault("divides by zero")
        return formula(a, b)

    return _row(read, divide)


def _chosen(name: str, cases: Sequence[Meaning]) -> Meaning:
    """The case that an enumeration property selects, the first if it is absent."""

    def meaning(op: Operation) -> Function:
        choice = op.properties.get(name)
        return cases[choice.value.data if isinstance(choice, IntegerAttr) else 0](op)

    return meaning


def _index_comparison(op: Operation) -> Function:
    assert isinstance(op, index.CmpOp)
    return _INTEGER_PREDICATES[CMPI_COMPARISON_OPERATIONS.index(op.pred.data)](op)


def _constant(op: Operation) -> Function:
    assert isinstance(op, index.ConstantOp | index.BoolConstantOp)
    value = literal(op.value)
    return lambda: value


def _select(op: Operation) -> Function:
    type = op.result_types[0]
    if is_number(type) or isinstance(type, TensorType | VectorType):
        return where
    return lambda condition, a, b: a if condition else b


def _bitcast(op: Operation) -> Function:
    return reinterpreting(op.operand_types[0], op.result_types[0])


def _rounding(moves: Function) -> Meaning:
    return lambda op: partial(floats.narrow, dtype_of(op.result_types[0]), moves)


def _scaling(formula: Function, conversion: Meaning) -> Meaning:
    """Only the exponent of a scale counts."""

    def meaning(op: Operation) -> Function:
        convert = conversion(op)
        return lambda x, scale: convert(formula(as_double(x), floats.leading_power(scale)))

    return meaning


def _negated(formula: Function) -> Function:
    return lambda a, b: ~formula(a, b)


_ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)
_INTEGER_PREDICATES = (
    _plain(operator.eq),
    _plain(operator.ne),
    *map(_signed, _ORDERINGS),
    *map(_unsigned, _ORDERINGS),
)
_ORDERED: tuple[Function, ...] = (
    lambda a, b: (a < b) & False,
    operator.eq,
    operator.gt,
    operator.ge,
    operator.lt,
    operator.le,
    lambda a, b: (a < b) | (a > b),
    lambda a, b: (a == a) & (b == b),
)
# ueq, ugt, uge, ult, ule, une, uno, true deny one, ole, olt, oge, ogt, oeq, ord, false.
_UNORDERED = tuple(_negated(_ORDERED[n]) for n in (6, 5, 4, 3, 2, 1, 7, 0))
_ROUNDING_MODES = (
    _cast(as_stored),  # to_nearest_even
    _rounding(lambda x, nearest, other: other < nearest),  # downward
    _rounding(lambda x, nearest, other: other > nearest),  # upward
    _rounding(lambda x, nearest, other: abs(other) < abs(nearest)),  # toward_zero
    _rounding(  # to_nearest_away
        lambda x, nearest, other: (x - nearest == other - x) & (abs(other) > abs(x))
    ),
)
_TRUNCATION = _chosen("roundingmode", _ROUNDING_MODES)

_ARITH: dict[str, Meaning] = {
    "addi": _signed(operator.add),
    "subi": _signed(operator.sub),
    "muli": _signed(operator.mul),
    "divsi": _division(as_signed, integers.truncating_divide),
    "divui": _division(as_unsigned, operator.floordiv),
    "ceildivsi": _division(as_signed, integers.ceiling_divide),
    "ceildivui": _division(as_unsigned, integers.ceiling_divide),
    "floordivsi": _division(as_signed, operator.floordiv),
    "remsi": _division(as_signed, np.fmod),
    "remui": _division(as_unsigned, operator.mod),
    "maxsi": _signed(np.maximum),
    "maxui": _unsigned(np.maximum),
    "minsi": _signed(np.minimum),
    "minui": _unsigned(np.minimum),
    "andi": _plain(operator.and_),
    "ori": _plain(operator.or_),
    "xori": _plain(operator.xor),
    "shli": _signed(operator.lshift),
    "shrsi": _signed(operator.rshift),
    "shrui": _unsigned(operator.rshift),
    "addui_extended": _sized(as_unsigned, integers.add_with_carry),
    "mulsi_extended": _sized(as_signed, integers.full_product),
    "mului_extended": _sized(as_unsigned, integers.full_product),
    "addf": _plain(operator.add),
    "subf": _plain(operator.sub),
    "mulf": _plain(operator.mul),
    "divf": _plain(operator.truediv),
    "remf": _plain(np.fmod),
    "negf": _plain(operator.neg),
    "maximumf": _plain(floats.maximum),
    "minimumf": _plain(floats.minimum),
    "maxnumf": _plain(np.fmax),
    "minnumf": _plain(np.fmin),
    "cmpi": _chosen("predicate", _INTEGER_PREDICATES),
    "cmpf": _chosen("predicate", [*map(_plain, _ORDERED + _UNORDERED)]),
    "select": _select,
    "bitcast": _bitcast,
    "extsi": _cast(as_signed),
    "extui": _cast(as_unsigned),
    "trunci": _cast(as_stored),
    "index_cast": _cast(as_signed),
    "index_castui": _cast(as_unsigned),
    "sitofp": _cast(as_signed),
    "uitofp": _cast(as_unsigned),
    "fptosi": _cast(as_stored),
    "fptoui": _plain(np.uint64),
    "extf": _cast(as_stored),
    "truncf": _TRUNCATION,
    "scaling_extf": _scaling(operator.mul, _cast(as_stored)),
    "scaling_truncf": _scaling(operator.truediv, _TRUNCATION),
}

_AS_IN_NUMPY = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh exp exp2 expm1
    floor isfinite isinf isnan log log10 log1p log2 sin sinh sqrt tan tanh trunc
"""
_MATH: dict[str, Meaning] = {
    **{name: _plain(getattr(np, name)) for name in _AS_IN_NUMPY.split()},
    "absf": _plain(np.abs),
    "absi": _signed(np.abs),
    "clampf": _plain(floats.clamp),
    "ctlz": _sized(as_unsigned, integers.leading_zeros),
    "cttz": _sized(as_unsigned, integers.trailing_zeros),
    "ctpop": _unsigned(np.bitwise_count),
    "erf": _plain(erf),
    "erfc": _plain(erfc),
    "fma": _plain(floats.fused_multiply_add),
    "fpowi": _signed(floats.integer_power),
    "ipowi": _signed(integers.power),
    "isnormal": _plain(floats.is_normal),
    "powf": _plain(floats.power),
    "round": _plain(floats.round_half_away),
    "roundeven": _plain(np.rint),
    "rsqrt": _plain(floats.reciprocal_root),
    "sincos": _plain(lambda x: (np.sin(x), np.cos(x))),
}

_SIGNED_OR_NOT = ("min", "max", "div", "ceildiv", "rem", "shr")
_INDEX: dict[str, Meaning] = {
    **{name: _ARITH[f"{name}i"] for name in ("add", "sub", "mul", "and", "or", "xor", "shl")},
    **{name + sign: _ARITH[f"{name}{sign}i"] for name in _SIGNED_OR_NOT for sign in "su"},
    "floordivs": _ARITH["floordivsi"],
    "casts": _ARITH["index_cast"],
    "castu": _ARITH["index_castui"],
    "cmp": _index_comparison,
    "constant": _constant,
    "bool.constant": _constant,
    "sizeof": lambda op: lambda: np.int64(width_of(op.result_types[0])),
}


@irdl_op_definition
class CustomOp(IRDLOperation):
    """A scalar op whose meaning is a Python function. Like the others, it may be given arrays.

    It is for callers that instrument a program before they run it, and has no syntax.
    """

    name = "execution.custom"
    arguments = var_operand_def()
    result = result_def()

    def __init__(self, function: Function, arguments: Sequence[SSAValue], type: Attribute):
        super().__init__(operands=[arguments], result_types=[type])
        self.function = function


MEANINGS: dict[str, Meaning] = {
    f"{dialect}.{name}": meaning
    for dialect, table in (("arith", _ARITH), ("math", _MATH), ("index", _INDEX))
    for name, meaning in table.items()
}
MEANINGS.update({name: MEANINGS[equivalent] for name, equivalent in llvm.EQUIVALENTS.items()})
MEANINGS[CustomOp.name] = operator.attrgetter("function")


def scalar_function(op: Operation) -> Function | None:
    """What `op` computes, or None if it is not a scalar op.

    The function takes NumPy scalars, or arrays that broadcast, of the operands'
    dtypes. It returns one value, or a tuple if the op has several results, and never
    an array that it was given. Call it with NumPy's floating-point warnings off.
    """
    meaning = MEANINGS.get(op.name)
    return meaning(op) if meaning else None

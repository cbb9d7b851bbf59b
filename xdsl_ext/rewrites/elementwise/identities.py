"""Arithmetic that gives back an operand, so that a body may turn out to be a copy."""

from math import inf

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.utils.hints import isa

from xdsl_ext.dialects.linalg import IndexOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.rewrites.elementwise.constants import scalar_constant

# The right operand that changes nothing, signed zeros and NaNs included.
_NEUTRAL: dict[str, float] = {
    "arith.addf": -0.0,
    "arith.subf": 0.0,
    "arith.maximumf": -inf,
    "arith.minimumf": inf,
    "arith.andi": -1,
    **dict.fromkeys(("arith.mulf", "arith.divf"), 1.0),
    **dict.fromkeys(("arith.muli", "arith.divsi", "arith.divui"), 1),
    **dict.fromkeys(("arith.addi", "arith.subi", "arith.ori", "arith.xori"), 0),
    **dict.fromkeys(("arith.shli", "arith.shrsi", "arith.shrui"), 0),
}
_ABSORBING = {"arith.muli": 0, "arith.andi": 0, "arith.ori": -1}
_IDEMPOTENT = {"arith.andi", "arith.ori"} | {
    f"arith.{extreme}{kind}" for extreme in ("max", "min") for kind in ("imumf", "numf", "si", "ui")
}
_COMMUTATIVE = _IDEMPOTENT | {"arith.addf", "arith.mulf", "arith.addi", "arith.muli", "arith.xori"}
_UNDOES = {
    "arith.bitcast": ("arith.bitcast",),
    "arith.negf": ("arith.negf",),
    "arith.truncf": ("arith.extf",),
    "arith.trunci": ("arith.extsi", "arith.extui"),
}
# `outer(inner(a, b), b)` is `a`, for integers.
_CANCELS = {"arith.addi": "arith.subi", "arith.subi": "arith.addi", "arith.xori": "arith.xori"}


def fold_identity(op: Operation, rewriter: PatternRewriter) -> None:
    value = _operand_given_back(op) or _cancelled(op)
    if value is not None and value is not op.results[0]:
        rewriter.replace(op, (), [value])
    elif _is_zero(op) and isa(type := op.results[0].type, IntegerType | IndexType):
        rewriter.replace(op, arith.ConstantOp(IntegerAttr(0, type)))


def _is_zero(op: Operation) -> bool:
    if isinstance(op, IndexOp) and (model := Structured.of(op.parent_op() or op)):
        return model.static_extents[op.dim.value.data] == 1
    return op.name in ("arith.subi", "arith.xori") and op.operands[0] is op.operands[1]


def _operand_given_back(op: Operation) -> SSAValue | None:
    if isinstance(op, arith.SelectOp):
        if (condition := scalar_constant(op.cond)) is not None:
            return op.lhs if condition.value.data else op.rhs
        return op.lhs if op.lhs is op.rhs else None
    if op.name in _UNDOES:
        inner = op.operands[0].owner
        if isinstance(inner, Operation) and inner.name in _UNDOES[op.name]:
            return inner.operands[0] if inner.operand_types == op.result_types else None
    if op.name in _IDEMPOTENT and op.operands[0] is op.operands[1]:
        return op.operands[0]
    for left, right in _orders(op) if op.name in _NEUTRAL else ():
        if (constant := scalar_constant(right)) is not None:
            for table, operand in ((_NEUTRAL, left), (_ABSORBING, right)):
                if repr(constant.value.data) == repr(table.get(op.name)):  # `==` confuses zeros.
                    return operand
    return None


def _cancelled(op: Operation) -> SSAValue | None:
    for value, other in _orders(op) if op.name in _CANCELS else ():
        if isinstance(inner := value.owner, Operation) and inner.name == _CANCELS[op.name]:
            for kept, removed in _orders(inner):
                if removed is other:
                    return kept
    return None


def _orders(op: Operation) -> list[tuple[SSAValue, SSAValue]]:
    left, right = op.operands
    return [(left, right), (right, left)] if op.name in _COMMUTATIVE else [(left, right)]

"""Invariants of xDSL's `arith` ops."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, i1
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.type import get_element_type_or_self, have_compatible_shape

from xdsl_ext.compat.directives import with_element_type
from xdsl_ext.compat.verbatim import VerbatimAttr

_PREDICATES = {
    "arith.cmpi": arith.CMPI_COMPARISON_OPERATIONS,
    "arith.cmpf": arith.CMPF_COMPARISON_OPERATIONS,
}


def check(op: Operation) -> None:
    match op:
        case arith.CmpiOp() | arith.CmpfOp():
            if not 0 <= op.predicate.value.data < len(_PREDICATES[op.name]):
                raise VerifyException("has an unknown predicate")
            if op.lhs.type != op.rhs.type or op.result.type != with_element_type(op.lhs.type, i1):
                raise VerifyException("expects operands of one type, and a result of their shape")
        case arith.ConstantOp() if isinstance(value := op.properties["value"], VerbatimAttr):
            if not value.text.data.startswith("sparse"):
                raise VerifyException("value must be an integer, float, or elements attribute")
        case arith.SelectOp() if op.cond.type not in (i1, with_element_type(op.result.type, i1)):
            raise VerifyException("expected condition type to have the same shape as the result")
        case _ if len(op.operands) == len(op.results) == 1 and not _is_valid_cast(op):
            raise VerifyException(
                f"operand type '{op.operand_types[0]}' and result type '{op.result_types[0]}' "
                "are cast incompatible"
            )
        case _:
            pass


def _is_valid_cast(op: Operation) -> bool:
    before, after = *op.operand_types, *op.result_types
    if isinstance(op, arith.ExtFOp | arith.TruncFOp):
        narrow, wide = (before, after) if isinstance(op, arith.ExtFOp) else (after, before)
        narrow, wide = get_element_type_or_self(narrow), get_element_type_or_self(wide)
        assert isinstance(narrow, AnyFloat)
        assert isinstance(wide, AnyFloat)
        if narrow.bitwidth >= wide.bitwidth:
            return False
    return have_compatible_shape(before, after)

"""Folding: replacing an op by a constant, or by a value that exists already."""

import operator
from collections.abc import Callable

from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.traits import Commutative, ConstantLike
from xdsl.transforms.canonicalization_patterns.utils import const_evaluate_operand
from xdsl.utils.comparisons import to_signed, to_unsigned

from xdsl_ext.analysis.indices import read
from xdsl_ext.dialects.mixed import Slice


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_SIGNED: dict[str, Callable[..., int]] = {
    "arith.addi": operator.add,
    "arith.andi": operator.and_,
    "arith.ceildivsi": lambda a, b: -(-a // b),
    "arith.divsi": _quotient,
    "arith.extsi": int,
    "arith.floordivsi": operator.floordiv,
    "arith.index_cast": int,
    "arith.maxsi": max,
    "arith.minsi": min,
    "arith.muli": operator.mul,
    "arith.ori": operator.or_,
    "arith.remsi": lambda a, b: a - b * _quotient(a, b),
    "arith.subi": operator.sub,
    "arith.trunci": int,
    "arith.xori": operator.xor,
}
_UNSIGNED: dict[str, Callable[..., int]] = {
    "arith.ceildivui": lambda a, b: -(-a // b),
    "arith.divui": operator.floordiv,
    "arith.extui": int,
    "arith.maxui": max,
    "arith.minui": min,
    "arith.remui": operator.mod,
}
_ORDER = (operator.lt, operator.le, operator.gt, operator.ge)
_PREDICATES = (operator.eq, operator.ne, *_ORDER, *_ORDER)
_FIRST_UNSIGNED_PREDICATE = 6
_INDEX_OPS = {"affine.apply", "affine.max", "affine.min", "memref.dim", "tensor.dim"}
_CASTS = {"memref.cast", "tensor.cast"}


def _width(type: Attribute) -> int:
    return type.bitwidth if isinstance(type, IntegerType) else 64


def _fold_integers(op: Operation) -> int | None:
    if isinstance(op, arith.CmpiOp):
        number = op.predicate.value.data
        function, is_signed = _PREDICATES[number], number < _FIRST_UNSIGNED_PREDICATE
    else:
        function, is_signed = _SIGNED.get(op.name) or _UNSIGNED.get(op.name), op.name in _SIGNED
    constants = [c for value in op.operands if (c := const_evaluate_operand(value)) is not None]
    if function is None or len(constants) != len(op.operands):
        return None
    convert = to_signed if is_signed else to_unsigned
    try:
        return int(function(*(convert(c, _width(op.operands[0].type)) for c in constants)))
    except ZeroDivisionError:
        return None


def _is_whole(op: tensor.ExtractSliceOp | tensor.InsertSliceOp) -> bool:
    box = Slice.of(op)
    is_static = all(isinstance(size, int) for size in box.sizes)
    is_plain = all(read(o).static == 0 for o in box.offsets) and all(s == 1 for s in box.strides)
    return is_static and is_plain and op.source.type == op.result.type


def _fold(op: Operation) -> int | SSAValue | None:
    if op.name in _INDEX_OPS:
        index = read(op.results[0])
        atom = index.atom
        return atom if isinstance(atom, SSAValue) and atom is not op.results[0] else index.static
    if op.name in _CASTS:
        return op.operands[0] if op.operand_types == op.result_types else None
    if isinstance(op, tensor.ExtractSliceOp | tensor.InsertSliceOp):
        return op.source if _is_whole(op) else None
    return _fold_integers(op)


class Fold(RewritePattern):
    """Folds integer arithmetic, sizes and idle casts, and puts constant operands on the right."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        folded = _fold(op)
        if isinstance(folded, SSAValue):
            rewriter.replace(op, (), [folded])
        elif folded is not None:
            type = op.results[0].type
            assert isinstance(type, IntegerType | IndexType)
            value = to_signed(folded % 2 ** _width(type), _width(type))
            rewriter.replace(op, arith.ConstantOp(IntegerAttr(value, type)))
        elif op.get_trait(Commutative) and list(map(_is_constant, op.operands)) == [True, False]:
            op.operands = op.operands[::-1]
            rewriter.notify_op_modified(op)


def _is_constant(value: SSAValue) -> bool:
    owner = value.owner
    return isinstance(owner, Operation) and owner.has_trait(
        ConstantLike, value_if_unregistered=False
    )

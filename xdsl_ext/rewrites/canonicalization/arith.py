"""The patterns of the `arith` dialect. None changes a bit of a result, whatever flags allow."""

from xdsl.dialects import arith
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.dialects.arith.floats import is_lossless
from xdsl_ext.dialects.arith.integers import BINARY
from xdsl_ext.dialects.folding import constant_like, constant_of, integer_of, width_of
from xdsl_ext.rewrites.canonicalization.editing import update
from xdsl_ext.rewrites.canonicalization.patterns import canonical
from xdsl_ext.rewrites.cleanup.greedy import materialize

_COMMUTATIVE = [op_type for op_type, binary in BINARY.items() if binary.commutes]


@canonical(*_COMMUTATIVE)
def constant_to_the_right(op: Operation, rewriter: PatternRewriter) -> None:
    left, right = op.operands
    if constant_of(left) is not None and constant_of(right) is None:
        update(op, rewriter, [right, left])


@canonical(*_COMMUTATIVE)
def merge_constants(op: Operation, rewriter: PatternRewriter) -> None:
    """`(x + a) + b` is `x + (a + b)`. All the integer ops that commute also associate."""
    inner, binary = op.operands[0].owner, BINARY[type(op)]
    if not isinstance(inner, type(op)):
        return
    a, b = integer_of(inner.operands[1]), integer_of(op.operands[1])
    if a is None or b is None:
        return
    modulus = 1 << width_of(result_type := op.result_types[0])
    number = binary.compute(a % modulus, b % modulus) if binary.unsigned else binary.compute(a, b)
    if constant := materialize(constant_like(result_type, [number]), result_type):
        # The new op has no overflow flags, since it may overflow where these two did not.
        merged = type(op).create(
            operands=[inner.operands[0], constant.result], result_types=[result_type]
        )
        rewriter.replace(op, [constant, merged])


@canonical(arith.ExtSIOp, arith.ExtUIOp, arith.ExtFOp)
def extension_of_extension(op: Operation, rewriter: PatternRewriter) -> None:
    inner = op.operands[0].owner
    if isinstance(inner, type(op)) and (is_lossless(inner) or not isinstance(op, arith.ExtFOp)):
        update(op, rewriter, inner.operands)


@canonical(arith.TruncIOp)
def truncation_of_cast(op: arith.TruncIOp, rewriter: PatternRewriter) -> None:
    inner = op.input.owner
    if isinstance(inner, arith.ExtSIOp | arith.ExtUIOp | arith.TruncIOp):
        narrows = width_of(inner.input.type) > width_of(op.result.type)
        kind = arith.TruncIOp if narrows else type(inner)
        rewriter.replace(op, kind.create(operands=inner.operands, result_types=op.result_types))


@canonical(arith.SelectOp)
def select_of_select(op: arith.SelectOp, rewriter: PatternRewriter) -> None:
    """A choice that the same condition has made need not be made again."""
    operands = list(op.operands)
    for side in (1, 2):
        if isinstance(inner := operands[side].owner, arith.SelectOp) and inner.cond is op.cond:
            operands[side] = inner.operands[side]
    if operands != list(op.operands):
        update(op, rewriter, operands)

"""Which ops may move to another block, where they may run more often or less."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr
from xdsl.ir import Operation
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineConstantExpr
from xdsl.traits import HasParent, IsTerminator, SymbolOpInterface

from xdsl_ext.analysis.effects import is_pure

_DIVISIONS = ("div", "rem", "ceildiv", "floordiv", "ipowi")  # A negative power divides.
_FLOAT_DIVISIONS = {"arith.divf", "arith.remf"}
_TOTAL_DIALECTS = {"affine", "arith", "complex", "index", "math"}
_TOTAL_OPS = {"scf.if", "tensor.from_elements", "tensor.rank", "vector.broadcast"}


def belongs_to_parent(op: Operation) -> bool:
    """Whether the op around `op` is a part of its meaning."""
    return (
        op.name == "linalg.index"
        or op.has_trait(HasParent, value_if_unregistered=False)
        or has_fixed_body(op.parent_op())
    )


def has_fixed_body(op: Operation | None) -> bool:
    """Whether the region of `op` describes it, rather than holds ops that are run in turn."""
    return op is not None and op.name in ("scf.forall.in_parallel", "vector.mask")


def is_movable(op: Operation) -> bool:
    """Whether `op` means the same in any block that can see its operands."""
    is_bound = op.has_trait(IsTerminator) or op.has_trait(SymbolOpInterface)
    return is_pure(op) and not is_bound and not belongs_to_parent(op)


def is_speculatable(op: Operation) -> bool:
    """Whether a movable op is defined on all operands, so that it may run where it did not."""
    return all(map(_is_total, op.walk()))


def _is_total(op: Operation) -> bool:
    dialect, _, name = op.name.partition(".")
    if name.startswith(_DIVISIONS) and op.name not in _FLOAT_DIVISIONS:
        divisor = op.operands[-1].owner
        value = divisor.value if isinstance(divisor, arith.ConstantOp) else None
        return isinstance(value, IntegerAttr) and value.value.data > 0
    if dialect == "affine":
        map = op.properties.get("map")
        return isinstance(map, AffineMapAttr) and not _may_divide_by_zero(map)
    if op.name == "tensor.empty":
        return not op.operands
    return dialect in _TOTAL_DIALECTS or op.name in _TOTAL_OPS or op.has_trait(IsTerminator)


def _may_divide_by_zero(map: AffineMapAttr) -> bool:
    return any(
        isinstance(part, AffineBinaryOpExpr)
        and part.kind not in (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul)
        and not (isinstance(part.rhs, AffineConstantExpr) and part.rhs.value > 0)
        for result in map.data.results
        for part in result.dfs()
    )

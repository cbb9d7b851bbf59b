"""The affine ops that compute indices, and which values a map may be applied to."""

import operator
from collections.abc import Callable, Sequence

from xdsl.dialects import affine
from xdsl.dialects.builtin import (
    AffineMapAttr,
    BoolAttr,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    UnitAttr,
    i64,
)
from xdsl.interfaces import HasFolderInterface
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSet,
    AffineSymExpr,
)
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import NoMemoryEffect, Pure, is_side_effect_free
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xdsl_ext.compat.amend import amend
from xdsl_ext.dialects.affine.syntax import AppliedMap, input_count
from xdsl_ext.dialects.folding import Folded, Folder, integer_of, wrap
from xdsl_ext.dialects.interfaces import attach, invariant
from xdsl_ext.dialects.mixed import InParentheses, Markers, Mixed, join, split, verify_list
from xdsl_ext.dialects.traits import APPLIES_MAP

_INDEXING = ("affine.apply", "affine.delinearize_index", "affine.linearize_index")

_PURE_WITHOUT_TRAIT = ("affine.min", "arith.extsi", "arith.remui")


def verify_inputs(applied: AffineMap | AffineSet, inputs: Sequence[SSAValue]) -> None:
    if len(inputs) != input_count(applied):
        raise VerifyException("expects as many subscripts as affine map inputs")
    if not all(map(_is_dimension, inputs[: applied.num_dims])):
        raise VerifyException("operand cannot be used as a dimension id")
    if not all(map(_is_symbol, inputs[applied.num_dims :])):
        raise VerifyException("operand cannot be used as a symbol")


def _is_dimension(value: SSAValue) -> bool:
    """Whether `value` is an affine function of the indices of affine loops and of symbols."""
    pending, seen = [value], {value}
    while pending:
        owner = (value := pending.pop()).owner
        if isinstance(owner, Block):
            if isinstance(owner.parent_op(), affine.ForOp | affine.ParallelOp):
                continue
        elif owner.name in _INDEXING:
            pending += {*owner.operands} - seen
            seen.update(owner.operands)
            continue
        if not _is_symbol(value):
            return False
    return True


def _is_symbol(value: SSAValue) -> bool:
    """Whether `value` is defined outside all control flow, or computed purely from such values."""
    pending, seen = [value], {value}
    while pending:
        owner = pending.pop().owner
        if _starts_scope(owner.parent_op()):
            continue
        if isinstance(owner, Block) or owner.regions:
            return False
        if owner.name not in ("memref.dim", "tensor.dim"):
            if not (owner.name in _PURE_WITHOUT_TRAIT or is_side_effect_free(owner)):
                return False
            pending += {*owner.operands} - seen
            seen.update(owner.operands)
    return True


def _starts_scope(op: Operation | None) -> bool:
    """Any op but a known loop or branch may, as a function does, start a new set of symbols."""
    return op is None or op.name == "scf.scope" or op.dialect_name() not in ("affine", "scf")


_OPERATIONS: dict[AffineBinaryOpKind, Callable[[int, int], int]] = {
    AffineBinaryOpKind.Add: operator.add,
    AffineBinaryOpKind.Mul: operator.mul,
    AffineBinaryOpKind.Mod: operator.mod,
    AffineBinaryOpKind.FloorDiv: operator.floordiv,
    AffineBinaryOpKind.CeilDiv: lambda a, b: -(-a // b),
}


def _evaluate(expr: AffineExpr, dims: Sequence[int], symbols: Sequence[int]) -> int | None:
    """The value, with each step wrapped at 64 bits. None if a divisor is not positive."""
    if not isinstance(expr, AffineBinaryOpExpr):
        return wrap(expr.eval(dims, symbols))
    left, right = _evaluate(expr.lhs, dims, symbols), _evaluate(expr.rhs, dims, symbols)
    divides = expr.kind not in (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul)
    if left is None or right is None or (divides and right <= 0):
        return None
    return wrap(_OPERATIONS[expr.kind](left, right))


def _integers(values: Sequence[Mixed]) -> list[int] | None:
    numbers = [number for value in values if (number := integer_of(value)) is not None]
    return numbers if len(numbers) == len(values) else None


def map_folder(pick: Callable[[Sequence[int]], int]) -> Folder:
    """The folder of an op that picks one among the results of its map."""

    def fold(op: affine.ApplyOp | affine.MinOp) -> Folded:
        map, numbers = op.map.data, _integers(op.operands)
        if len(map.results) == 1 and isinstance(
            only := map.results[0], AffineDimExpr | AffineSymExpr
        ):
            return op.operands[only.position + map.num_dims * isinstance(only, AffineSymExpr)]
        if numbers is None:
            return None
        dims, symbols = numbers[: map.num_dims], numbers[map.num_dims :]
        results = [n for expr in map.results if (n := _evaluate(expr, dims, symbols)) is not None]
        return IntegerAttr(pick(results), IndexType()) if len(results) == len(map.results) else None

    return Folder(fold)


@amend(affine.ApplyOp)
class Apply:
    """xDSL drops its attributes."""

    assembly_format = "custom<AppliedMap>($map, $mapOperands) attr-dict"
    custom_directives = (AppliedMap,)


@amend(affine.MinOp)
class Min:
    """xDSL has no custom syntax for it."""

    assembly_format = "custom<AppliedMap>($map, $arguments) attr-dict"
    custom_directives = (AppliedMap,)


@invariant(affine.MinOp)
def verify_min(op: affine.MinOp) -> None:
    if not op.map.data.results:
        raise VerifyException("affine map expect at least one result")


attach((affine.ApplyOp, affine.MinOp), NoMemoryEffect(), APPLIES_MAP, map_folder(min))


@irdl_op_definition
class MaxOp(IRDLOperation):
    """The greatest result of a map."""

    name = "affine.max"

    arguments = var_operand_def(IndexType)
    map = prop_def(AffineMapAttr)
    result = result_def(IndexType)

    traits = traits_def(NoMemoryEffect(), APPLIES_MAP, map_folder(max))

    assembly_format = "custom<AppliedMap>($map, $arguments) attr-dict"
    custom_directives = (AppliedMap,)

    def __init__(self, map_operands: Sequence[SSAValue], affine_map: AffineMapAttr):
        super().__init__(
            operands=[map_operands], properties={"map": affine_map}, result_types=[IndexType()]
        )

    def verify_(self) -> None:
        if len(self.arguments) != input_count(self.map.data):
            raise VerifyException(
                "operand count and affine map dimension and symbol count must match"
            )
        if not self.map.data.results:
            raise VerifyException("affine map expect at least one result")


def _verify_basis(static: Markers, dynamic: Sequence[SSAValue], digits: int) -> None:
    verify_list("basis", len(static), static, dynamic)
    if digits - len(static) not in (0, 1):
        raise VerifyException("needs a basis element for each index except possibly the first")


@irdl_op_definition
class LinearizeIndexOp(IRDLOperation, HasFolderInterface):
    """The number whose digits are `multi_index`, in the mixed radix `basis`.

    The basis may leave out the bound of the first digit. `disjoint` promises that each digit is
    within its bound.
    """

    name = "affine.linearize_index"

    multi_index = var_operand_def(IndexType)
    dynamic_basis = var_operand_def(IndexType)
    static_basis = prop_def(DenseArrayBase.constr(i64))
    disjoint = opt_prop_def(UnitAttr)
    linear_index = result_def(IndexType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Pure())

    assembly_format = """
        (`disjoint` $disjoint^)? ` ` `[` $multi_index `]`
        `by` custom<InParentheses>($dynamic_basis, $static_basis) attr-dict `:` type($linear_index)
    """
    custom_directives = (InParentheses,)

    def __init__(
        self, multi_index: Sequence[SSAValue], basis: Sequence[Mixed], *, disjoint: bool = False
    ):
        static, dynamic = split(basis)
        super().__init__(
            operands=[multi_index, dynamic],
            properties={"static_basis": static, "disjoint": UnitAttr() if disjoint else None},
            result_types=[IndexType()],
        )

    def __post_init__(self) -> None:
        if isa(written := self.properties.get("disjoint"), BoolAttr):  # MLIR's generic form
            self.disjoint = UnitAttr() if written else None
        super().__post_init__()

    @property
    def basis(self) -> tuple[Mixed, ...]:
        return join(self.static_basis, self.dynamic_basis)

    def fold(self) -> Sequence[SSAValue | Attribute] | None:
        if not self.multi_index:
            return None
        if len(self.multi_index) == 1:
            return self.multi_index
        inverse = self.multi_index[0].owner
        if (
            isinstance(inverse, DelinearizeIndexOp)
            and radices(inverse) == radices(self)
            and tuple(inverse.results) == tuple(self.multi_index)
        ):
            return [inverse.linear_index]
        digits, bounds = _integers(self.multi_index), _integers(radices(self))
        if digits is None or bounds is None:
            return None
        total = digits[0]
        for digit, radix in zip(digits[1:], bounds, strict=True):
            total = total * radix + digit
        return [IntegerAttr(wrap(total), IndexType())]

    def verify_(self) -> None:
        _verify_basis(self.static_basis, self.dynamic_basis, len(self.multi_index))


@irdl_op_definition
class DelinearizeIndexOp(IRDLOperation, HasFolderInterface):
    """The digits of a number in the mixed radix `basis`, which may leave out the first bound."""

    name = "affine.delinearize_index"

    linear_index = operand_def(IndexType)
    dynamic_basis = var_operand_def(IndexType)
    static_basis = prop_def(DenseArrayBase.constr(i64))
    multi_index = var_result_def(IndexType)

    traits = traits_def(NoMemoryEffect())

    assembly_format = """
        $linear_index `into` custom<InParentheses>($dynamic_basis, $static_basis)
        attr-dict `:` type($multi_index)
    """
    custom_directives = (InParentheses,)

    def __init__(
        self, linear_index: SSAValue, basis: Sequence[Mixed], *, has_outer_bound: bool = True
    ):
        static, dynamic = split(basis)
        super().__init__(
            operands=[linear_index, dynamic],
            properties={"static_basis": static},
            result_types=[[IndexType()] * (len(basis) + (not has_outer_bound))],
        )

    @property
    def basis(self) -> tuple[Mixed, ...]:
        return join(self.static_basis, self.dynamic_basis)

    def fold(self) -> Sequence[SSAValue | Attribute] | None:
        if len(self.multi_index) == 1:
            return [self.linear_index]
        inverse = self.linear_index.owner
        if (
            isinstance(inverse, LinearizeIndexOp)
            and inverse.disjoint
            and radices(inverse) == radices(self)
            and len(inverse.multi_index) == len(self.results)
        ):
            return inverse.multi_index
        digits, bounds = _integers([self.linear_index]), _integers(radices(self))
        if digits is None or bounds is None or not all(radix > 0 for radix in bounds):
            return None
        for radix in reversed(bounds):
            digits[:1] = divmod(digits[0], radix)
        return [IntegerAttr(digit, IndexType()) for digit in digits] if self.results else None

    def verify_(self) -> None:
        _verify_basis(self.static_basis, self.dynamic_basis, len(self.multi_index))
        if any(isinstance(bound, int) and bound <= 0 for bound in self.basis):
            raise VerifyException("no basis element may be statically non-positive")


def radices(op: LinearizeIndexOp | DelinearizeIndexOp) -> tuple[Mixed, ...]:
    """The basis without the bound of the first digit, which is optional and only a promise."""
    return op.basis[len(op.basis) - len(op.multi_index) + 1 :]

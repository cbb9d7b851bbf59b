"""The affine ops that compute indices."""

from collections.abc import Sequence

from xdsl.dialects.builtin import AffineMapAttr, BoolAttr, DenseArrayBase, IndexType, UnitAttr, i64
from xdsl.ir import SSAValue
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
from xdsl.traits import NoMemoryEffect, Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xdsl_ext.compat.affine_syntax import AppliedMap, input_count
from xdsl_ext.dialects.mixed import InParentheses, Markers, Mixed, join, split, verify_list
from xdsl_ext.dialects.traits import APPLIES_MAP


@irdl_op_definition
class MaxOp(IRDLOperation):
    """The greatest result of a map."""

    name = "affine.max"

    arguments = var_operand_def(IndexType)
    map = prop_def(AffineMapAttr)
    result = result_def(IndexType)

    traits = traits_def(NoMemoryEffect(), APPLIES_MAP)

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
class LinearizeIndexOp(IRDLOperation):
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

    def verify_(self) -> None:
        _verify_basis(self.static_basis, self.dynamic_basis, len(self.multi_index))


@irdl_op_definition
class DelinearizeIndexOp(IRDLOperation):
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

    def verify_(self) -> None:
        _verify_basis(self.static_basis, self.dynamic_basis, len(self.multi_index))
        if any(isinstance(bound, int) and bound <= 0 for bound in self.basis):
            raise VerifyException("no basis element may be statically non-positive")

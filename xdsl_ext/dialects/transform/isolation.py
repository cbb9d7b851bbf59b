"""Transform ops that try changes on an isolated part of the payload, and can take them back."""

from collections.abc import Sequence
from enum import IntEnum

from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.irdl import (
    operand_def,
    opt_operand_def,
    opt_prop_def,
    region_def,
    traits_def,
    var_region_def,
    var_result_def,
)
from xdsl.traits import IsolatedFromAbove
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.interfaces import PartlyIsolated
from xdsl_ext.dialects.transform.base import ChangesPayload, Consumes, TransformOp, transform_op
from xdsl_ext.dialects.transform.regions import Bodies, RootedOp, verify_yields_results
from xdsl_ext.dialects.transform.syntax import Case, CaseOf
from xdsl_ext.dialects.transform.types import AnyHandle, Kind, OpHandle, kind_of

_MISMATCH = "expects terminator operands to have the same type as results of the operation"


@transform_op
class AlternativesOp(RootedOp):
    """Runs its regions on the ops of `scope`, in turn, until one succeeds.

    What a region changed before a silenceable failure is undone. Consumes `scope`, and returns what
    the successful region yields. Fails silenceably if all regions fail, and definitely if an op of
    `scope` is not isolated from above or holds the schedule.
    """

    name = "transform.alternatives"

    scope = opt_operand_def(OpHandle)
    res = var_result_def(OpHandle)
    alternatives = var_region_def("single_block")

    traits = traits_def(Consumes("scope"), IsolatedFromAbove())

    assembly_format = (
        "($scope^ `:` type($scope))? (`->` type($res)^)? attr-dict-with-keyword "
        "custom<Bodies>($alternatives)"
    )
    custom_directives = (Bodies,)

    def __init__(
        self,
        scope: SSAValue | None,
        alternatives: Sequence[Region],
        result_types: Sequence[Attribute] = (),
    ):
        super().__init__(operands=[scope], result_types=[result_types], regions=[alternatives])

    def verify_(self) -> None:
        self.verify_arguments()
        verify_yields_results(self, _MISMATCH)


class _SeesOnlyParams(PartlyIsolated):
    """A handle from outside could reach payload beyond the scope. A parameter holds none."""

    def admits(self, value: SSAValue) -> bool:
        return kind_of(value.type) is Kind.PARAM


class Side(IntEnum):
    before = 1
    after = 2


@transform_op
class AsScopeOp(TransformOp):
    """Runs its body on a temporary `scf.scope` that holds the ops of `what`, in that order.

    The scope stands `before` or `after` the one op of a second handle. Without one, the ops must be
    neighbours, and it stands in their place. If the body succeeds the scope is inlined; if not, the
    payload is put back as it was. The body sees the parameters around it, but no other handles.

    Consumes `what`, and returns what the body yields, which follows the inlined ops. Fails
    silenceably if the body does; if `what` is empty, or lists a terminator, a part of its parent
    such as `linalg.index`, or an op with its ancestor; and if the order or the place would put a
    use before its definition or move an op across a conflicting memory effect. Fails definitely if
    `what` holds the schedule.
    """

    name = "transform.as_scope"

    where = opt_prop_def(CaseOf(Side))
    what = operand_def(OpHandle)
    where_op = opt_operand_def(OpHandle)
    res = var_result_def(AnyHandle)
    body = region_def("single_block")

    traits = traits_def(Consumes("what"), ChangesPayload(), _SeesOnlyParams())

    assembly_format = (
        "$what (custom<Case>($where) $where_op^)? `:` functional-type(operands, results) "
        "attr-dict-with-keyword custom<Bodies>($body)"
    )
    custom_directives = (Case, Bodies)

    def __init__(
        self,
        what: SSAValue,
        body: Region,
        result_types: Sequence[Attribute] = (),
        *,
        where: tuple[Side, SSAValue] | None = None,
    ):
        super().__init__(
            operands=[what, where[1] if where else None],
            result_types=[result_types],
            properties={"where": IntegerAttr(where[0].value, i32) if where else None},
            regions=[body],
        )

    def verify_(self) -> None:
        if (self.where is None) != (self.where_op is None):
            raise VerifyException("expects 'before' or 'after' and their handle to come together")
        if [kind_of(type) for type in self.body.block.arg_types] != [Kind.OP]:
            raise VerifyException("expects its body to take one op handle")
        verify_yields_results(self, _MISMATCH)

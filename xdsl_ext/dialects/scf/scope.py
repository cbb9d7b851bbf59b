"""`scf.scope`: a piece of a function that can be transformed on its own."""

from collections.abc import Sequence

from xdsl.dialects.scf import YieldOp
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import (
    IsolatedFromAbove,
    RecursivelySpeculatable,
    RecursiveMemoryEffect,
    SingleBlockImplicitTerminator,
)
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.diagnostics import InvalidOp, op_error
from xdsl_ext.dialects.interfaces import RunsOneRegion
from xdsl_ext.dialects.syntax import Body


class _Isolated(IsolatedFromAbove):
    """`IsolatedFromAbove`, with the error at the op that reaches outside."""

    def verify(self, op: Operation) -> None:
        for user in op.regions[0].walk():
            if any(value.owner is op or not op.is_ancestor(value.owner) for value in user.operands):
                error = op_error(user, "using value defined outside the region")
                raise InvalidOp(error.note(op, "required by region isolation constraints"))


@irdl_op_definition
class ScopeOp(IRDLOperation):
    """Runs its block once on its operands, and returns what the block yields.

    The block sees no other value from outside. MLIR 22 has no such op: `inline-scopes` removes it.
    """

    name = "scf.scope"

    inputs = var_operand_def()
    res = var_result_def()
    body = region_def("single_block")

    traits = traits_def(
        _Isolated(),
        SingleBlockImplicitTerminator(YieldOp),
        RecursiveMemoryEffect(),
        RecursivelySpeculatable(),
        RunsOneRegion("inputs"),
    )

    assembly_format = "$inputs attr-dict `:` functional-type($inputs, $res) custom<Body>($body)"
    custom_directives = (Body,)

    def __init__(self, inputs: Sequence[SSAValue], result_types: Sequence[Attribute], body: Region):
        super().__init__(operands=[inputs], result_types=[result_types], regions=[body])

    def verify_(self) -> None:
        block = self.body.block
        if block.arg_types != self.inputs.types:
            raise VerifyException(
                "expects block arguments to have the same type as operands of the operation"
            )
        terminator = block.ops.last
        if terminator is not None and terminator.operand_types != self.result_types:
            message = (
                "expects terminator operands to have the same type as results of the operation"
            )
            raise InvalidOp(op_error(self, message).note(terminator, "terminator"))

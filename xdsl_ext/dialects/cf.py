"""xDSL's `cf`, as amended."""

from xdsl.dialects import cf
from xdsl.dialects.builtin import DenseArrayBase, i32
from xdsl.irdl import opt_prop_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.compat.amend import amend
from xdsl_ext.dialects.interfaces import attach, invariant


@amend(cf.ConditionalBranchOp)
class ConditionalBranch:
    """xDSL's has no branch weights."""

    branch_weights = opt_prop_def(DenseArrayBase.constr(i32))

    assembly_format = """
        $cond (`weights` `(` $branch_weights^ `)`)?
        `,` $then_block (`(` $then_arguments^ `:` type($then_arguments) `)`)?
        `,` $else_block (`(` $else_arguments^ `:` type($else_arguments) `)`)? attr-dict
    """


@invariant(cf.BranchOp, cf.ConditionalBranchOp, cf.SwitchOp)
def verify_successors(op: cf.BranchOp | cf.ConditionalBranchOp | cf.SwitchOp) -> None:
    match op:
        case cf.BranchOp():
            passed = [op.arguments]
        case cf.ConditionalBranchOp():
            passed = [op.then_arguments, op.else_arguments]
        case cf.SwitchOp():
            passed = [op.default_operands, *op.case_operand]
    for number, (block, values) in enumerate(zip(op.successors, passed)):
        if block.arg_types != tuple(value.type for value in values):
            raise VerifyException(f"type mismatch for the arguments of successor #{number}")


attach((cf.BranchOp, cf.ConditionalBranchOp), Pure())

DIALECT = cf.Cf

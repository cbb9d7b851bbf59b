"""xDSL's `cf.cond_br` has no branch weights."""

from xdsl.dialects import cf
from xdsl.dialects.builtin import DenseArrayBase, i32
from xdsl.irdl import opt_prop_def

from xdsl_ext.compat.amend import amend


@amend(cf.ConditionalBranchOp)
class ConditionalBranch:
    branch_weights = opt_prop_def(DenseArrayBase.constr(i32))

    assembly_format = """
        $cond (`weights` `(` $branch_weights^ `)`)?
        `,` $then_block (`(` $then_arguments^ `:` type($then_arguments) `)`)?
        `,` $else_block (`(` $else_arguments^ `:` type($else_arguments) `)`)? attr-dict
    """

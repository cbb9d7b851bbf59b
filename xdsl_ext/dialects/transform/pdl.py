"""Transform ops that find payload ops with PDL patterns."""

from collections.abc import Collection

from xdsl.dialects import pdl
from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.irdl import operand_def, opt_operand_def, prop_def, region_def, result_def, traits_def
from xdsl.traits import NoTerminator, SymbolTable
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.diagnostics import InvalidOp, op_error
from xdsl_ext.dialects.transform.base import TransformOp, transform_op
from xdsl_ext.dialects.transform.regions import RootedOp, ancestors, consumed_through
from xdsl_ext.dialects.transform.types import ANY_OP, OpHandle


@transform_op
class WithPDLPatternsOp(RootedOp):
    """Holds PDL patterns and one sequence, in which `pdl_match` can name them; runs the sequence.

    Consumes `root` if the sequence does, returns nothing, and fails if the sequence fails.
    """

    name = "transform.with_pdl_patterns"

    root = opt_operand_def(OpHandle)
    body = region_def("single_block")

    traits = traits_def(NoTerminator(), SymbolTable())

    assembly_format = "($root^ `:` type($root))? attr-dict-with-keyword $body"

    def __init__(self, root: SSAValue | None, body: Region):
        super().__init__(operands=[root], regions=[body])

    def consumed_operands(self) -> Collection[SSAValue]:
        return consumed_through(self.operands, self.body)

    def verify_(self) -> None:
        self.verify_arguments()
        others = [op for op in self.body.ops if not isinstance(op, pdl.PatternOp)]
        for op in others:
            if not isinstance(op, RootedOp):
                found = op_error(
                    self, "expects only pattern and top-level transform ops in its body"
                )
                raise InvalidOp(found.note(op, "offending op"))
            if op is not others[0]:
                found = op_error(self, "expects only one non-pattern op in its body")
                found = found.note(others[0], "first non-pattern op")
                raise InvalidOp(found.note(op, "second non-pattern op"))
        for op in ancestors(self):
            if isinstance(op, WithPDLPatternsOp):
                raise InvalidOp(op_error(self, "cannot be nested").note(op, "parent operation"))
        if not others:
            raise VerifyException("expects at least one non-pattern op")


@transform_op
class PDLMatchOp(TransformOp):
    """Finds the ops in `root`, itself included, at which a pattern of `with_pdl_patterns` matches.

    The pattern ends in `pdl.rewrite %op with "transform.dialect"`, and describes `%op` and the ops
    that define its operands. Consumes nothing, and returns the matches in post-order. Fails
    definitely if there is no such pattern.
    """

    name = "transform.pdl_match"

    pattern_name = prop_def(SymbolRefAttr)
    root = operand_def(OpHandle)
    matched = result_def(OpHandle)

    assembly_format = "$pattern_name `in` $root attr-dict `:` functional-type(operands, results)"

    def __init__(self, root: SSAValue, pattern_name: str, result_type: Attribute = ANY_OP):
        super().__init__(
            operands=[root],
            result_types=[result_type],
            properties={"pattern_name": SymbolRefAttr(pattern_name)},
        )

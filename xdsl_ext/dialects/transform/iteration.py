"""Transform ops that run others once for each entry of a handle."""

from collections.abc import Collection, Sequence

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.irdl import opt_prop_def, region_def, var_operand_def, var_result_def
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.transform.base import TransformOp, transform_op
from xdsl_ext.dialects.transform.regions import Bodies, consumed_through, terminator_of
from xdsl_ext.dialects.transform.syntax import flag
from xdsl_ext.dialects.transform.types import AnyHandle


@transform_op
class ForeachOp(TransformOp):
    """Runs its body once for each position in its operands, on the entries at that position.

    Consumes the operands that its body consumes, and returns what all iterations yield, joined. An
    entry that an earlier iteration erased is skipped. Fails silenceably if the operands differ in
    length, unless `with_zip_shortest` is given, and stops at the first failure of its body.
    """

    name = "transform.foreach"

    with_zip_shortest = opt_prop_def(UnitAttr)
    targets = var_operand_def(AnyHandle)
    res = var_result_def(AnyHandle)
    body = region_def("single_block")

    assembly_format = (
        "$targets (`with_zip_shortest` $with_zip_shortest^)? `:` type($targets) "
        "(`->` type($res)^)? custom<Bodies>($body) attr-dict"
    )
    custom_directives = (Bodies,)

    def __init__(
        self,
        targets: Sequence[SSAValue],
        body: Region,
        result_types: Sequence[Attribute] = (),
        *,
        with_zip_shortest: bool = False,
    ):
        super().__init__(
            operands=[targets],
            result_types=[result_types],
            properties={"with_zip_shortest": flag(with_zip_shortest)},
            regions=[body],
        )

    def consumed_operands(self) -> Collection[SSAValue]:
        return consumed_through(self.operands, self.body)

    def verify_(self) -> None:
        block = self.body.block
        yielded = terminator_of(block).operand_types
        if len(self.targets) != len(block.args):
            raise VerifyException(
                "expects the same number of targets as the body has block arguments"
            )
        if self.operand_types != block.arg_types:
            raise VerifyException(
                "expects co-indexed targets and the body's block arguments to have the same "
                "op/value/param type"
            )
        if len(self.res) != len(yielded):
            raise VerifyException(
                "expects the same number of results as the yield terminator has operands"
            )
        if self.result_types != yielded:
            raise VerifyException(
                "expects co-indexed results and yield operands to have the same op/value/param type"
            )

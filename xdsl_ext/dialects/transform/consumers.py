"""Transform ops that fuse the user of a loop's result into the loop."""

from collections.abc import Sequence

from xdsl.dialects.builtin import I32, IntegerAttr, i32
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.transform.base import (
    AllowsAliases,
    ChangesPayload,
    Consumes,
    TransformOp,
    transform_op,
)
from xdsl_ext.dialects.transform.sizes import SlicesSignature
from xdsl_ext.dialects.transform.syntax import SIGNATURE
from xdsl_ext.dialects.transform.types import ANY_OP, OpHandle


@transform_op
class FuseConsumerOp(TransformOp):
    """Computes the users of a loop's results inside it, on each tile as soon as that is final.

    The loop is an `scf.forall`, or the outermost of a nest of `scf.for`. It gains the results of
    each consumer. MLIR has this only as `transform.test.fuse_consumer`.

    Consumes `consumer` and only reads `loop`, whose handles stay valid. Returns the new ops and the
    loop. Fails silenceably at the first consumer that
    [cannot be fused](tiling.md#when-a-consumer-can-be-fused), and definitely unless there is
    exactly one loop.
    """

    name = "transform.structured.fuse_consumer"

    consumer = operand_def(OpHandle)
    loop = operand_def(OpHandle)
    fused_consumer = result_def(OpHandle)
    new_loop = result_def(OpHandle)

    traits = traits_def(Consumes("consumer"), ChangesPayload())

    assembly_format = "$consumer `into` $loop" + SIGNATURE

    def __init__(self, consumer: SSAValue, loop: SSAValue):
        super().__init__(operands=[consumer, loop], result_types=[ANY_OP, ANY_OP])


@transform_op
class TestFuseConsumerOp(TransformOp):
    """`structured.fuse_consumer` as MLIR spells it, with the loops of a nest from the outermost.

    Consumes all its operands, and returns the new ops and each loop. Fails as that op does.
    """

    name = "transform.test.fuse_consumer"

    consumer = operand_def(OpHandle)
    loops = var_operand_def(OpHandle)
    fused_consumer = result_def(OpHandle)
    result_loops = var_result_def(OpHandle)

    traits = traits_def(Consumes("consumer", "loops"), ChangesPayload(), AllowsAliases())

    assembly_format = "$consumer `into` `(` $loops `)`" + SIGNATURE

    def __init__(self, consumer: SSAValue, loops: Sequence[SSAValue]):
        super().__init__(operands=[consumer, loops], result_types=[ANY_OP, [ANY_OP] * len(loops)])

    def verify_(self) -> None:
        if not 0 < len(self.loops) == len(self.result_loops):
            raise VerifyException("expected at least one loop, and a result for each")


@transform_op
class TestFuseConsumerUsingSliceOp(TransformOp):
    """`structured.fuse_consumer` for the first users of what the inserts `slices` put together.

    It fuses `num_consumer_to_fuse` of them, one by default, into the first of `loops`.

    Consumes all its operands. Returns an empty handle, where MLIR has the old consumers that it
    leaves dead, and the new ops. Fails as that op does, and silenceably if there is no such user.
    """

    name = "transform.test.fuse_consumer_using_slice"

    num_consumer_to_fuse = prop_def(IntegerAttr[I32], default_value=IntegerAttr(1, i32))
    slices = var_operand_def(OpHandle)
    loops = var_operand_def(OpHandle)
    consumer = result_def(OpHandle)
    fused_consumer = result_def(OpHandle)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    traits = traits_def(Consumes("slices", "loops"), ChangesPayload(), AllowsAliases())

    assembly_format = (
        "$slices `in` `(` $loops `)` (`num_consumer_to_fuse` `=` $num_consumer_to_fuse^)? "
        "attr-dict `:` custom<SlicesSignature>(type($slices), type($loops), type(results))"
    )
    custom_directives = (SlicesSignature,)

    def __init__(self, slices: Sequence[SSAValue], loops: Sequence[SSAValue], count: int = 1):
        super().__init__(
            operands=[slices, loops],
            result_types=[ANY_OP, ANY_OP],
            properties={"num_consumer_to_fuse": IntegerAttr(count, i32)},
        )

    def verify_(self) -> None:
        if not (self.slices and self.loops):
            raise VerifyException("expected at least one slice and one loop")

"""Transform ops on loops."""

from xdsl.dialects.builtin import I64, BoolAttr, IntegerAttr, StringAttr, i64
from xdsl.dialects.transform import OperationType
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, prop_def, result_def, traits_def, var_result_def
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.transform.base import ChangesPayload, Consumes, TransformOp, transform_op
from xdsl_ext.dialects.transform.syntax import SIGNATURE
from xdsl_ext.dialects.transform.types import ANY_OP, OpHandle

_FALSE = BoolAttr.from_bool(False)


class _UnrollingOp(TransformOp):
    target = operand_def(OpHandle)
    factor = prop_def(IntegerAttr[I64])

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target attr-dict `:` type($target)"

    def __init__(self, target: SSAValue, factor: int):
        super().__init__(operands=[target], properties={"factor": IntegerAttr(int(factor), i64)})

    def verify_(self) -> None:
        if self.factor.value.data <= 0:
            raise VerifyException("attribute 'factor' failed to satisfy constraint: positive")


@transform_op
class UnrollOp(_UnrollingOp):
    """Repeats the body of each `scf.for` or `affine.for` `factor` times.

    Iterations that do not fill a group run in a second loop, and a loop that is left with one
    iteration is replaced by its body.

    Consumes `target`, and returns nothing. Fails silenceably, with no loop changed, on any other
    op, on an `affine.for` that has fewer iterations than `factor` or several bounds on one side,
    and if the body would pass 100,000 ops.
    """

    name = "transform.loop.unroll"


@transform_op
class UnrollAndJamOp(_UnrollingOp):
    """Unrolls each `scf.for` or `affine.for` so that the copies of its body share inner loops.

    Iterations that do not fill a group run in a second loop. No sum changes its order.

    Consumes `target`, and returns nothing. Fails silenceably on each loop that `loop.unroll`
    refuses, that holds a loop whose range changes with the iteration, or in which
    [an iteration could overtake one that it depends on](loops.md#unroll-and-jam).
    """

    name = "transform.loop.unroll_and_jam"


@transform_op
class CoalesceOp(TransformOp):
    """Runs perfectly nested `scf.for` or `affine.for` loops as one, in the same order.

    Among the loops that start at a target, each band is coalesced in which no range depends on
    another loop, and each loop hands its carried values straight to the next.

    Consumes `target`, and returns the outermost loops. Fails silenceably on each target that has no
    such band.
    """

    name = "transform.loop.coalesce"

    target = operand_def(OpHandle)
    transformed = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue):
        super().__init__(operands=[target], result_types=[ANY_OP])


@transform_op
class PeelOp(TransformOp):
    """Gives the last, partial step of each `scf.for` its own loop; with `peel_front`, the first.

    Tiles in the main loop then have their full size. `fail_if_already_divisible` has no effect.

    Consumes `target`, and returns the main loops and the peeled ones. Fails silenceably, with no
    loop changed, if the step is known to divide the range, or with `peel_front` to span it.
    """

    name = "transform.loop.peel"

    target = operand_def(OpHandle)
    peel_front = prop_def(BoolAttr, default_value=_FALSE)
    fail_if_already_divisible = prop_def(BoolAttr, default_value=_FALSE)
    peeled_loop = result_def(OpHandle)
    remainder_loop = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue, *, peel_front: bool = False):
        """`target` has the type `!transform.op<"scf.for">`."""
        super().__init__(
            operands=[target],
            result_types=[target.type, target.type],
            properties={"peel_front": BoolAttr.from_bool(peel_front)},
        )

    def verify_(self) -> None:
        if self.target.type != OperationType("scf.for"):
            raise VerifyException(
                "operand #0 must be Transform IR handle to scf.for operations, "
                f"but got '{self.target.type}'"
            )


@transform_op
class PromoteIfOneIterationOp(TransformOp):
    """Replaces each loop that is known to run once by its body.

    Consumes `target`, and returns nothing. Fails silenceably, with no loop changed, if a target is
    not a loop.
    """

    name = "transform.loop.promote_if_one_iteration"

    target = operand_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target attr-dict `:` type($target)"

    def __init__(self, target: SSAValue):
        super().__init__(operands=[target])


@transform_op
class ForallToForOp(TransformOp):
    """Turns an `scf.forall` into a nest of `scf.for`, which carries its shared outputs.

    Consumes `target`, and returns each loop from the outermost. Fails silenceably unless `target`
    is one `scf.forall` with as many induction variables as the op has results.
    """

    name = "transform.loop.forall_to_for"

    target = operand_def(OpHandle)
    transformed = var_result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue, rank: int):
        super().__init__(operands=[target], result_types=[[ANY_OP] * rank])


class _ConversionOp(TransformOp):
    target = operand_def(OpHandle)
    transformed = var_result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue):
        super().__init__(operands=[target], result_types=[[ANY_OP]])


@transform_op
class ForallToParallelOp(_ConversionOp):
    """Turns an `scf.forall` into an `scf.parallel`, which keeps its `mapping`.

    Consumes `target`, and returns the new loop. Fails silenceably unless `target` is one
    `scf.forall` without shared outputs, as it is after bufferisation, and the op has one result.
    """

    name = "transform.loop.forall_to_parallel"


@transform_op
class ParallelForToNestedForsOp(_ConversionOp):
    """Turns an `scf.parallel` into a nest of `scf.for`, which carries its reductions.

    Consumes `target`, and returns the outermost loop. Fails silenceably unless `target` is one
    `scf.parallel`, and the op has one result.
    """

    name = "transform.loop.parallel_for_to_nested_fors"


@transform_op
class FuseSiblingOp(TransformOp):
    """Moves the loop `target` to the loop `source` in the same block, and runs both as one.

    Consumes both handles, and returns the new loop, whose results are those of `target` first.
    Fails silenceably unless they are two `scf.for` or two `scf.forall` with equal ranges and
    mappings, `target` can move there, and no iteration of one may depend on a different iteration
    of the other. Fails definitely unless each handle lists one op.
    """

    name = "transform.loop.fuse_sibling"

    target = operand_def(OpHandle)
    source = operand_def(OpHandle)
    fused_loop = result_def(OpHandle)

    traits = traits_def(Consumes("target", "source"), ChangesPayload())

    assembly_format = "$target `into` $source" + SIGNATURE

    def __init__(self, target: SSAValue, source: SSAValue):
        super().__init__(operands=[target, source], result_types=[ANY_OP])


@transform_op
class OutlineOp(TransformOp):
    """Moves each loop into a new function, and calls that in its place.

    The function is named `func_name`, with a number added if the name is taken.

    Consumes `target`, and returns the functions and the calls. Fails silenceably, with nothing
    moved, if a target does not have exactly one region or is not inside a function.
    """

    name = "transform.loop.outline"

    target = operand_def(OpHandle)
    func_name = prop_def(StringAttr)
    function = result_def(OpHandle)
    call = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue, func_name: str):
        super().__init__(
            operands=[target],
            result_types=[ANY_OP, ANY_OP],
            properties={"func_name": StringAttr(func_name)},
        )

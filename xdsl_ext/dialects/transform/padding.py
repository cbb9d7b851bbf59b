"""Transform ops that give structured ops padded or copied operands."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import (
    I64,
    ArrayAttr,
    BoolAttr,
    IntegerAttr,
    StringAttr,
    UnitAttr,
    i64,
)
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    VarConstraint,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.mixed import Mixed, split
from xdsl_ext.dialects.transform.base import (
    ChangesPayload,
    Consumes,
    TargetedOp,
    TransformOp,
    transform_op,
)
from xdsl_ext.dialects.transform.cleanup import PatternsOp
from xdsl_ext.dialects.transform.packing import entries, verify_permutation
from xdsl_ext.dialects.transform.sizes import listed, verify_listed
from xdsl_ext.dialects.transform.syntax import INTEGERS, SIGNATURE, flag, integers
from xdsl_ext.dialects.transform.types import ANY_OP, OpHandle, OpHandleOrParam, ValueHandle

_Numbers = ArrayAttr[IntegerAttr[I64]]
_COPIES = "bufferization.materialize_in_destination", "linalg.copy", "none"
_TRANSPOSE = "(`,` `transpose` `by` $transpose^)?"


def _numbers(values: Sequence[int]) -> Attribute | None:
    return ArrayAttr(IntegerAttr(int(value), i64) for value in values) if values else None


def _constants(values: Sequence[float | str | Attribute]) -> Attribute | None:
    constants = [x if isinstance(x, Attribute) else StringAttr(str(x)) for x in values]
    return ArrayAttr(constants) if values else None


def _space(space: int | Attribute | None) -> Attribute | None:
    return IntegerAttr(space, i64) if isinstance(space, int) else space


def numbers_in(array: ArrayAttr[IntegerAttr[I64]] | ArrayAttr[BoolAttr] | None) -> list[int]:
    return [entry.value.data for entry in array or ()]


@transform_op
class PadOp(TransformOp):
    """Pads the operands of each structured op, so that the loops `padding_dimensions` get longer.

    Each such loop gets the static bound of its length, rounded up to its `pad_to_multiple_of`. With
    `use_prescribed_tensor_shapes`, a dynamic length is itself rounded up. `padding_values` has a
    constant, or the text of one, for each operand; one that is left out or `#ub.poison` is chosen
    to be neutral. A pad whose operand has a 1 in `nofold_flags` stays even if it adds nothing.
    `copy_back_op` takes each result to the old init. `transpose_paddings` has no effect.

    Consumes `target`, and returns the new ops, the pads and the copies. Fails silenceably, with
    nothing changed, if a target is not a structured op on tensors or a loop has no bound. So it
    does unless the values are neutral: the added iterations must not fail or change the result.
    """

    name = "transform.structured.pad"

    target = operand_def(OpHandle)
    pad_to_multiple_of = var_operand_def(OpHandleOrParam)
    padding_values = opt_prop_def(ArrayAttr)
    padding_dimensions = opt_prop_def(_Numbers)
    static_pad_to_multiple_of = opt_prop_def(INTEGERS)
    nofold_flags = opt_prop_def(_Numbers)
    transpose_paddings = opt_prop_def(ArrayAttr[_Numbers])
    copy_back_op = prop_def(StringAttr, default_value=StringAttr(_COPIES[0]))
    use_prescribed_tensor_shapes = opt_prop_def(UnitAttr)
    padded = result_def(OpHandle)
    pad = result_def(OpHandle)
    copy = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = (
        "$target (`pad_to_multiple_of` "
        "custom<DynamicIndexList>($pad_to_multiple_of, $static_pad_to_multiple_of)^)? "
        "(`use_prescribed_tensor_shapes` $use_prescribed_tensor_shapes^)?" + SIGNATURE
    )
    custom_directives = (DynamicIndexList,)

    def __init__(
        self,
        target: SSAValue,
        loops: Sequence[int],
        *,
        multiples: Sequence[Mixed] = (),
        values: Sequence[float | str | Attribute] = (),
        nofold: Sequence[bool] = (),
        copy_back: str = _COPIES[0],
        dynamic: bool = False,
    ):
        """`dynamic` is `use_prescribed_tensor_shapes`. A number takes its operand's type."""
        static, handles = split(multiples)
        super().__init__(
            operands=[target, handles],
            result_types=[ANY_OP] * 3,
            properties={
                "padding_values": _constants(values),
                "padding_dimensions": _numbers(loops),
                "static_pad_to_multiple_of": static if multiples else None,
                "nofold_flags": _numbers(nofold),
                "copy_back_op": StringAttr(copy_back),
                "use_prescribed_tensor_shapes": flag(dynamic),
            },
        )

    @property
    def multiples(self) -> Sequence[Mixed]:
        return listed(self.static_pad_to_multiple_of, self.pad_to_multiple_of)

    def verify_(self) -> None:
        verify_listed("multiple", self.static_pad_to_multiple_of, self.pad_to_multiple_of)
        flags, loops = numbers_in(self.nofold_flags), numbers_in(self.padding_dimensions)
        if not {*flags} <= {0, 1}:
            raise VerifyException(f"expects nofold_flags to contain booleans (0/1), found {flags}")
        if min(loops, default=0) < 0:
            raise VerifyException(
                f"expects padding_dimensions to contain positive integers, found {loops}"
            )
        if self.multiples and len(self.multiples) != len(loops):
            raise VerifyException("expects as many multiples as padding_dimensions")
        for order in map(numbers_in, self.transpose_paddings or ()):
            if sorted(order) != list(range(len(order))):
                raise VerifyException(
                    f"expects transpose_paddings to be a permutation, found {order}"
                )
        if self.copy_back_op.data not in _COPIES:
            raise VerifyException("invalid copy_back_op")


@transform_op
class PadTilingInterfaceOp(TransformOp):
    """Pads the operands of each structured op, so that its loops have the `padding_sizes`.

    With `pad_to_multiple_of`, a length is rounded up to a multiple of its size. A size of 0, or
    none, leaves a loop alone, and no loop gets shorter. `padding_values` is as for `pad`.

    Consumes `target`, and returns the new ops and the pads. Fails silenceably, with nothing
    changed, if a target is not a structured op on tensors or the values are not neutral.
    """

    name = "transform.structured.pad_tiling_interface"

    target = operand_def(OpHandle)
    padding_sizes = var_operand_def(OpHandleOrParam)
    padding_values = opt_prop_def(ArrayAttr)
    static_padding_sizes = opt_prop_def(INTEGERS)
    pad_to_multiple_of = opt_prop_def(UnitAttr)
    padded = result_def(OpHandle)
    pad = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = (
        "$target `to` (`padding_sizes` "
        "custom<DynamicIndexList>($padding_sizes, $static_padding_sizes)^)? "
        "(`pad_to_multiple_of` $pad_to_multiple_of^)?" + SIGNATURE
    )
    custom_directives = (DynamicIndexList,)

    def __init__(
        self,
        target: SSAValue,
        sizes: Sequence[Mixed],
        *,
        multiples: bool = False,
        values: Sequence[float | str | Attribute] = (),
    ):
        """`multiples` is `pad_to_multiple_of`. A number takes its operand's type."""
        static, handles = split(sizes)
        super().__init__(
            operands=[target, handles],
            result_types=[ANY_OP] * 2,
            properties={
                "padding_values": _constants(values),
                "static_padding_sizes": static if sizes else None,
                "pad_to_multiple_of": flag(multiples),
            },
        )

    @property
    def sizes(self) -> Sequence[Mixed]:
        return listed(self.static_padding_sizes, self.padding_sizes)

    def verify_(self) -> None:
        verify_listed("size", self.static_padding_sizes, self.padding_sizes)


@transform_op
class HoistPadOp(TransformOp):
    """Computes each `tensor.pad` before up to `num_loops` of the `scf.for` directly around it.

    New loops store the pad's value for each iteration that it differs in, transposed if that is
    asked for, and the old loops take slices of that tensor. They run only where the old ones do.
    The pad of an accumulator leaves one loop, which then carries it padded.

    Consumes `target`, and returns the new pads. Fails silenceably on a pad that is in no loop, or
    that depends on memory or on another value that the loops update.
    """

    name = "transform.structured.hoist_pad"

    target = operand_def(OpHandle)
    num_loops = prop_def(IntegerAttr[I64])
    transpose = opt_prop_def(INTEGERS)
    transformed = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = f"$target `by` $num_loops `loops` {_TRANSPOSE}" + SIGNATURE

    def __init__(self, target: SSAValue, loops: int, *, transpose: Sequence[int] = ()):
        super().__init__(
            operands=[target],
            result_types=[ANY_OP],
            properties={"num_loops": IntegerAttr(loops, i64), "transpose": integers(transpose)},
        )

    def verify_(self) -> None:
        verify_permutation("transpose", entries(self.transpose))


@transform_op
class BuildPackingLoopNestOp(TransformOp):
    """Builds before `loop` the nest that `hoist_pad` would, and leaves the pad where it is.

    Consumes nothing, and returns the outermost new loop, or the new pad if it needs no loop. Fails
    definitely unless the handles have one pad and one loop around it, and silenceably where
    `hoist_pad` does.
    """

    name = "transform.structured.hoist_pad.build_packing_loop_nest"

    target = operand_def(OpHandle)
    loop = operand_def(OpHandle)
    transpose = opt_prop_def(INTEGERS)
    packing_loop = result_def(OpHandle)

    traits = traits_def(ChangesPayload())

    assembly_format = f"$target `above` $loop {_TRANSPOSE}" + SIGNATURE

    def __init__(self, target: SSAValue, loop: SSAValue, *, transpose: Sequence[int] = ()):
        super().__init__(
            operands=[target, loop],
            result_types=[ANY_OP],
            properties={"transpose": integers(transpose)},
        )

    def verify_(self) -> None:
        verify_permutation("transpose", entries(self.transpose))


@transform_op
class PromoteOp(TransformOp):
    """Copies the subviews that a structured op takes to dense buffers, and its outputs back.

    `operands_to_promote` lists the operands, by default all. A buffer has the static bounds of the
    sizes, unless `use_original_subview_size`. For the operands that `use_full_tile_buffers` or
    `use_full_tiles_by_default` names, the op gets the whole buffer, padded with a neutral value.
    `use_alloca`, `alignment` and `memory_space` say how the buffers are allocated.

    Consumes `target`, and returns the same ops. Fails silenceably on an op that has no subview to
    promote, that writes what may overlap a promoted operand, or for which no padding is neutral.
    Fails definitely if there is a `mapping`.
    """

    name = "transform.structured.promote"

    target = operand_def(OpHandle)
    operands_to_promote = opt_prop_def(_Numbers)
    use_full_tile_buffers = opt_prop_def(ArrayAttr[BoolAttr])
    use_full_tiles_by_default = opt_prop_def(UnitAttr)
    use_original_subview_size = opt_prop_def(UnitAttr)
    use_alloca = opt_prop_def(UnitAttr)
    memory_space = opt_prop_def()
    mapping = opt_prop_def(ArrayAttr)
    alignment = opt_prop_def(IntegerAttr[I64])
    transformed = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(
        self,
        target: SSAValue,
        operands: Sequence[int] = (),
        *,
        full_tiles: bool | Sequence[bool] = False,
        original_size: bool = False,
        alloca: bool = False,
        alignment: int | None = None,
        memory_space: int | Attribute | None = None,
    ):
        each = () if isinstance(full_tiles, bool) else full_tiles
        super().__init__(
            operands=[target],
            result_types=[ANY_OP],
            properties={
                "operands_to_promote": _numbers(operands),
                "use_full_tile_buffers": ArrayAttr(map(BoolAttr.from_bool, each)) if each else None,
                "use_full_tiles_by_default": flag(full_tiles is True),
                "use_original_subview_size": flag(original_size),
                "use_alloca": flag(alloca),
                "memory_space": _space(memory_space),
                "alignment": None if alignment is None else IntegerAttr(alignment, i64),
            },
        )

    def verify_(self) -> None:
        if self.alignment and ((n := self.alignment.value.data) <= 0 or n & (n - 1)):
            raise VerifyException("expects the alignment to be a power of two")


@transform_op
class PromoteTensorOp(TransformOp):
    """Gives the users of each tensor a `bufferization.alloc_tensor`, in `memory_space` if given.

    The elements are copied there, unless every user overwrites them all.

    Consumes nothing, and returns the new tensors. Fails silenceably, with nothing changed, if a
    value is not a ranked tensor.
    """

    name = "transform.structured.promote_tensor"

    HANDLE: ClassVar = VarConstraint("HANDLE", ValueHandle)

    tensor = operand_def(HANDLE)
    memory_space = opt_prop_def()
    promoted = result_def(HANDLE)

    traits = traits_def(ChangesPayload())

    assembly_format = "(`to` $memory_space^)? $tensor attr-dict `:` type($tensor)"

    def __init__(self, tensor: SSAValue, memory_space: int | Attribute | None = None):
        super().__init__(
            operands=[tensor],
            result_types=[tensor.type],
            properties={"memory_space": _space(memory_space)},
        )


@transform_op
class ConvertConv2DToImg2ColOp(TransformOp):
    """Copies the windows of each convolution into a matrix, and multiplies that by the filter.

    The convolution may have any rank, layout, strides and dilations. Its sums keep their order.

    Consumes `target`, and returns the ops that copy the windows and those that give the results.
    Fails silenceably on an op that is not a convolution on tensors of static shapes.
    """

    name = "transform.structured.convert_conv2d_to_img2col"

    target = operand_def(OpHandle)
    img2col_tensor = result_def(OpHandle)
    transformed = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue):
        super().__init__(operands=[target], result_types=[ANY_OP, ANY_OP])


@transform_op
class RewriteInDestinationPassingStyleOp(TransformOp):
    """Writes each `tensor.pad`, `generate` or `from_elements` as updates of a `tensor.empty`.

    Consumes `target`, and returns the ops that give the results. An op that has a destination
    stays. Fails silenceably on any other op, and on a pad whose body may fail.
    """

    name = "transform.structured.rewrite_in_destination_passing_style"

    target = operand_def(OpHandle)
    transformed = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue):
        super().__init__(operands=[target], result_types=[ANY_OP])


@transform_op
class SimplifyMinMaxAffineOpsOp(TargetedOp):
    """Drops from each `affine.min` and `affine.max` the results that never decide it.

    It knows the ranges of loops and what divides their bounds. Consumes `target`, and returns
    nothing. Fails definitely on any other op, and silenceably if there are ops and none changes.
    """

    name = "transform.affine.simplify_min_max_affine_ops"

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target attr-dict `:` type($target)"


@transform_op
class DecomposePadPatternsOp(PatternsOp):
    """In `apply_patterns`, writes `tensor.pad` as `rewrite_in_destination_passing_style` does.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.linalg.decompose_pad"

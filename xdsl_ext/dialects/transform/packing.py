"""Transform ops that pack the operands of structured ops, and that fold or lower packs."""

from collections.abc import Sequence

from xdsl.dialects.builtin import BoolAttr, DenseArrayBase, i64
from xdsl.dialects.transform import OperationType
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import SSAValue
from xdsl.irdl import (
    ParsePropInAttrDict,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.mixed import Markers, Mixed, split
from xdsl_ext.dialects.transform.base import ChangesPayload, Consumes, TransformOp, transform_op
from xdsl_ext.dialects.transform.cleanup import PatternsOp
from xdsl_ext.dialects.transform.sizes import listed, verify_listed
from xdsl_ext.dialects.transform.syntax import INTEGERS, SIGNATURE, integers
from xdsl_ext.dialects.transform.types import ANY_OP, OpHandle, OpHandleOrParam

_TRUE = BoolAttr.from_bool(True)


def entries(array: Markers | None) -> Sequence[int]:
    return array.get_values() if array else ()


def verify_permutation(name: str, order: Sequence[int]) -> None:
    if sorted(order) != list(range(len(order))):
        raise VerifyException(f"{name} is not a valid permutation")


@transform_op
class PackOp(TransformOp):
    """Cuts each loop of a structured op into tiles, and stores its operands tile by tile.

    Each operand that a cut loop indexes gets a `linalg.pack`, and each such result a
    `linalg.unpack`. The op becomes a `linalg.generic` whose last loops run through a tile. A size
    is an integer, or a handle to one parameter or to one op that gives an index. 0 leaves a loop
    whole. Partial tiles are padded with values that are neutral for the body.

    Consumes `target`, and returns the generic op. Fails silenceably, with nothing changed, unless
    the target is one structured op on tensors. So it does if a cut loop indexes a window, if the
    new order could give other values, or if no padding is known to be neutral.
    """

    name = "transform.structured.pack"

    target = operand_def(OpHandle)
    packed_sizes = var_operand_def(OpHandleOrParam)
    static_packed_sizes = prop_def(INTEGERS)
    packed_op = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = (
        "$target `packed_sizes` `=` custom<DynamicIndexList>($packed_sizes, $static_packed_sizes)"
        + SIGNATURE
    )
    custom_directives = (DynamicIndexList,)

    def __init__(self, target: SSAValue, sizes: Sequence[Mixed]):
        static, dynamic = split(sizes)
        super().__init__(
            operands=[target, dynamic],
            result_types=[ANY_OP],
            properties={"static_packed_sizes": static},
        )

    @property
    def sizes(self) -> Sequence[Mixed]:
        return listed(self.static_packed_sizes, self.packed_sizes)

    def verify_(self) -> None:
        verify_listed("packed size", self.static_packed_sizes, self.packed_sizes)


@transform_op
class PackGreedilyOp(TransformOp):
    """Finds the loops m, n and k of a matrix product in each structured op, and packs them.

    They become the innermost loops: `matmul_inner_dims_order` has the place of each among the
    three. A loop with an entry in `matmul_padded_sizes_next_multiple_of` is one tile, padded to a
    multiple of that entry.

    Consumes `target`, and returns the packed ops, and the structured ops that hold no product. Any
    other op is dropped. Fails silenceably, with nothing changed, where `pack` does.
    """

    name = "transform.structured.pack_greedily"

    target = operand_def(OpHandle)
    matmul_packed_sizes = var_operand_def(OpHandleOrParam)
    static_matmul_packed_sizes = prop_def(INTEGERS)
    matmul_padded_sizes_next_multiple_of = opt_prop_def(INTEGERS)
    matmul_inner_dims_order = prop_def(INTEGERS)
    packed_op = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = (
        "$target `matmul_packed_sizes` `=` "
        "custom<DynamicIndexList>($matmul_packed_sizes, $static_matmul_packed_sizes) "
        "(`matmul_padded_sizes_next_multiple_of` `=` $matmul_padded_sizes_next_multiple_of^)? "
        "`matmul_inner_dims_order` `=` $matmul_inner_dims_order" + SIGNATURE
    )
    custom_directives = (DynamicIndexList,)

    def __init__(
        self,
        target: SSAValue,
        sizes: Sequence[Mixed],
        *,
        multiples: Sequence[int] = (),
        order: Sequence[int] = (0, 1, 2),
    ):
        static, dynamic = split(sizes)
        super().__init__(
            operands=[target, dynamic],
            result_types=[ANY_OP],
            properties={
                "static_matmul_packed_sizes": static,
                "matmul_padded_sizes_next_multiple_of": integers(multiples),
                "matmul_inner_dims_order": DenseArrayBase.from_list(i64, order),
            },
        )

    @property
    def sizes(self) -> Sequence[Mixed]:
        return listed(self.static_matmul_packed_sizes, self.matmul_packed_sizes)

    @property
    def multiples(self) -> Sequence[int]:
        return entries(self.matmul_padded_sizes_next_multiple_of)

    def verify_(self) -> None:
        verify_listed("packed size", self.static_matmul_packed_sizes, self.matmul_packed_sizes)
        order = entries(self.matmul_inner_dims_order)
        if {len(self.sizes), len(order), len(self.multiples) or 3} != {3}:
            raise VerifyException("expects each list to have 3 elements")
        verify_permutation("matmul_inner_dims_order", order)
        if min(self.multiples, default=0) < 0:
            raise VerifyException("expects the multiples to be non-negative")
        if any(size != 0 and multiple for size, multiple in zip(self.sizes, self.multiples)):
            raise VerifyException(
                "at most one of the packed_size and the padded_sizes_next_multiple_of can be "
                "nonzero for the matmul strategy"
            )


@transform_op
class PackTransposeOp(TransformOp):
    """Permutes the outer and the inner axes of one packed operand of a structured op.

    The target is the operand's `linalg.pack`, or the `linalg.unpack` of its result. Entry `i` of a
    permutation is the old position of new axis `i`.

    Consumes both handles, and returns the new structured op, pack and unpack; the last is empty
    for an input. Fails silenceably, with nothing changed, unless each handle has one op and the
    packed tensors have no other uses.
    """

    name = "transform.structured.pack_transpose"

    target_pack_or_un_pack_op = operand_def(OpHandle)
    target_linalg_op = operand_def(OpHandle)
    outer_perm = opt_prop_def(INTEGERS)
    inner_perm = opt_prop_def(INTEGERS)
    packed_op = result_def(OpHandle)
    pack_op = result_def(OpHandle)
    un_pack_op = result_def(OpHandle)

    traits = traits_def(Consumes("target_pack_or_un_pack_op", "target_linalg_op"), ChangesPayload())

    assembly_format = (
        "$target_pack_or_un_pack_op `with_compute_op` `` `(` $target_linalg_op `)` "
        "(`outer_perm` `=` $outer_perm^)? (`inner_perm` `=` $inner_perm^)?" + SIGNATURE
    )

    def __init__(
        self,
        target: SSAValue,
        compute_op: SSAValue,
        *,
        outer_perm: Sequence[int] = (),
        inner_perm: Sequence[int] = (),
    ):
        super().__init__(
            operands=[target, compute_op],
            result_types=[ANY_OP] * 3,
            properties={"outer_perm": integers(outer_perm), "inner_perm": integers(inner_perm)},
        )

    def verify_(self) -> None:
        verify_permutation("inner_perm", entries(self.inner_perm))
        verify_permutation("outer_perm", entries(self.outer_perm))
        if not self.inner_perm and not self.outer_perm:
            raise VerifyException("at least one of inner_perm or outer_perm must be specified")


@transform_op
class LowerPackOp(TransformOp):
    """Writes each `linalg.pack` as `tensor.pad`, `tensor.expand_shape` and `linalg.transpose`.

    A pack into a single tile becomes a pad and a `tensor.insert_slice`, unless
    `lowerPadLikeWithInsertSlice` is false. Consumes `target`, returns the three kinds of new op,
    and never fails.
    """

    name = "transform.structured.lower_pack"

    target = operand_def(OperationType("linalg.pack"))
    lowerPadLikeWithInsertSlice = prop_def(BoolAttr, default_value=_TRUE)
    pad_op = result_def(OperationType("tensor.pad"))
    expand_shape_op = result_def(OperationType("tensor.expand_shape"))
    transpose_op = result_def(OperationType("linalg.transpose"))

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue, *, one_tile_as_slice: bool = True):
        names = "tensor.pad", "tensor.expand_shape", "linalg.transpose"
        super().__init__(
            operands=[target],
            result_types=[*map(OperationType, names)],
            properties={"lowerPadLikeWithInsertSlice": BoolAttr.from_bool(one_tile_as_slice)},
        )


@transform_op
class LowerUnpackOp(TransformOp):
    """Writes each `linalg.unpack` as a transposition, a collapse, a slice and a `linalg.copy`.

    An unpack of a single tile becomes just the slice, unless `lowerUnpadLikeWithExtractSlice` is
    false. Consumes `target`, and returns the `tensor.empty` ops and the first three kinds of new
    op. It never fails.
    """

    name = "transform.structured.lower_unpack"

    target = operand_def(OperationType("linalg.unpack"))
    lowerUnpadLikeWithExtractSlice = prop_def(BoolAttr, default_value=_TRUE)
    empty_op = result_def(OperationType("tensor.empty"))
    transpose_op = result_def(OperationType("linalg.transpose"))
    collapse_shape_op = result_def(OperationType("tensor.collapse_shape"))
    extract_slice_op = result_def(OperationType("tensor.extract_slice"))

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue, *, one_tile_as_slice: bool = True):
        names = "tensor.empty", "linalg.transpose", "tensor.collapse_shape", "tensor.extract_slice"
        super().__init__(
            operands=[target],
            result_types=[*map(OperationType, names)],
            properties={"lowerUnpadLikeWithExtractSlice": BoolAttr.from_bool(one_tile_as_slice)},
        )


@transform_op
class FoldConstantPacksPatternsOp(PatternsOp):
    """In `apply_patterns`, replaces the `linalg.pack` of a constant by the packed constant.

    The constant is `dense` or a `dense_resource` with its data. MLIR has no such op. It consumes
    nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.linalg.fold_constant_packs"


@transform_op
class FoldIntoPackAndUnpackPatternsOp(PatternsOp):
    """In `apply_patterns`, folds transpositions, pads and slices into packs and unpacks.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.tensor.fold_into_pack_and_unpack"


@transform_op
class FoldPackUnpackIntoEmptyPatternsOp(PatternsOp):
    """In `apply_patterns`, replaces a pack or an unpack of `tensor.empty` by its destination.

    With `fold_single_use_only`, an empty tensor that has other uses stays. It consumes nothing,
    returns nothing, and never fails.
    """

    name = "transform.apply_patterns.linalg.fold_pack_unpack_into_empty"

    fold_single_use_only = prop_def(BoolAttr, default_value=BoolAttr.from_bool(False))

    irdl_options = (ParsePropInAttrDict(),)


@transform_op
class DecomposePackUnpackPatternsOp(PatternsOp):
    """In `apply_patterns`, lowers each pack and unpack that has one tile along every cut axis.

    It consumes nothing, returns nothing, and never fails.
    """

    name = "transform.apply_patterns.linalg.decompose_pack_unpack"

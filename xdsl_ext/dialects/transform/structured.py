"""Transform ops that tile and fuse structured ops."""

from collections.abc import Collection, Sequence
from typing import ClassVar

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    ArrayAttr,
    DenseArrayBase,
    IntegerAttr,
    UnitAttr,
    i1,
    i64,
)
from xdsl.dialects.utils import ScalableDynamicIndexList
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    ParsePropInAttrDict,
    VarConstraint,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.utils.exceptions import VerifyException

from xdsl_ext.dialects.mixed import Mixed, split
from xdsl_ext.dialects.transform.base import (
    AllowsAliases,
    ChangesPayload,
    Consumes,
    TransformOp,
    transform_op,
)
from xdsl_ext.dialects.transform.sizes import (
    ForallSignature,
    FuseSignature,
    Size,
    Sizes,
    SizesAndInterchange,
    ThreadsOrSizes,
    listed,
    verify_listed,
)
from xdsl_ext.dialects.transform.syntax import INTEGERS, SIGNATURE, flag, integers
from xdsl_ext.dialects.transform.types import ANY_OP, OpHandle, OpHandleOrParam


def _loop_count(sizes: Sequence[Mixed]) -> int:
    return sum(size != 0 for size in sizes)


@transform_op
class TileUsingForOp(TransformOp):
    """Tiles each target into a nest of `scf.for`, with one loop for each size other than 0.

    A size is an integer, `[4]` for a multiple of `vector.vscale`, or a handle that lists for each
    target a parameter or an op that gives an index. `interchange` permutes the new loops.

    Consumes `target`, and returns the tiled ops, then the loops from the outermost. Fails
    silenceably, with no target tiled, if one is not a structured op, a softmax, a pad, a pack or an
    unpack, has fewer loops than there are sizes, or could give other values in the new order.
    """

    name = "transform.structured.tile_using_for"

    target = operand_def(OpHandle)
    dynamic_sizes = var_operand_def(OpHandleOrParam)
    static_sizes = opt_prop_def(INTEGERS)
    interchange = opt_prop_def(INTEGERS)
    scalable_sizes = opt_prop_def(DenseArrayBase.constr(i1))
    tiled_linalg_op = result_def(OpHandle)
    loops = var_result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = (
        "$target `tile_sizes` "
        "custom<ScalableDynamicIndexList>($dynamic_sizes, $static_sizes, $scalable_sizes) "
        "(`interchange` `=` $interchange^)?" + SIGNATURE
    )
    custom_directives = (ScalableDynamicIndexList,)

    def __init__(
        self,
        target: SSAValue,
        sizes: Sequence[Mixed],
        *,
        interchange: Sequence[int] = (),
        scalable: Collection[int] = (),
    ):
        """`scalable` lists the positions of the sizes that are multiples of `vector.vscale`."""
        static, dynamic = split(sizes)
        flags = [position in scalable for position in range(len(sizes))]
        super().__init__(
            operands=[target, dynamic],
            result_types=[ANY_OP, [ANY_OP] * _loop_count(sizes)],
            properties={
                "static_sizes": static,
                "interchange": integers(interchange),
                "scalable_sizes": DenseArrayBase.from_list(i1, flags),
            },
        )

    @property
    def sizes(self) -> Sequence[Mixed]:
        return listed(self.static_sizes, self.dynamic_sizes)

    def verify_(self) -> None:
        verify_listed("tile size", self.static_sizes, self.dynamic_sizes)
        if self.scalable_sizes is not None and len(self.scalable_sizes) != len(self.sizes):
            raise VerifyException(
                f"expected same number of sizes ({len(self.sizes)}) "
                f"and scalable sizes ({len(self.scalable_sizes)})"
            )
        if (count := _loop_count(self.sizes)) != len(self.loops):
            raise VerifyException(
                f"expected number of loops to tile ({count}) "
                f"to match number of `loops` results ({len(self.loops)})"
            )


@transform_op
class TileUsingForallOp(TransformOp):
    """Tiles each target into one `scf.forall`, by `tile_sizes` or else into `num_threads` tiles.

    An entry is an integer, or a handle to one parameter or to one op that gives an index; `*(%h)`
    takes the whole list from a handle. 0 leaves a loop whole. `mapping` goes on the new loop. A
    reduction may not be cut, since the iterations would race.

    Consumes `target`, and returns the tiled ops and the loops. Fails silenceably, with no target
    tiled, if one is of a kind that `tile_using_for` refuses, or could give other values.
    """

    name = "transform.structured.tile_using_forall"

    target = operand_def(OpHandle)
    num_threads = var_operand_def(OpHandleOrParam)
    tile_sizes = var_operand_def(OpHandleOrParam)
    packed_num_threads = opt_operand_def(OpHandleOrParam)
    packed_tile_sizes = opt_operand_def(OpHandleOrParam)
    static_num_threads = opt_prop_def(INTEGERS)
    static_tile_sizes = opt_prop_def(INTEGERS)
    mapping = opt_prop_def(ArrayAttr)
    tiled_op = result_def(OpHandle)
    forall_op = result_def(OpHandle)

    irdl_options = (AttrSizedOperandSegments(as_property=True), ParsePropInAttrDict())
    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = (
        "$target custom<ThreadsOrSizes>($num_threads, $static_num_threads, $packed_num_threads, "
        "$tile_sizes, $static_tile_sizes, $packed_tile_sizes) "
        "(`(` `mapping` `=` $mapping^ `)`)? attr-dict `:` "
        "custom<ForallSignature>(type($target), type($num_threads), type($tile_sizes), "
        "type($packed_num_threads), type($packed_tile_sizes), type(results))"
    )
    custom_directives = (ThreadsOrSizes, ForallSignature)

    def __init__(
        self,
        target: SSAValue,
        tile_sizes: Sizes = (),
        *,
        num_threads: Sizes = (),
        mapping: ArrayAttr | None = None,
    ):
        lists = num_threads, tile_sizes
        packed = [sizes if isinstance(sizes, SSAValue) else None for sizes in lists]
        threads, sizes = (split(() if isinstance(each, SSAValue) else each) for each in lists)
        super().__init__(
            operands=[target, threads[1], sizes[1], *packed],
            result_types=[ANY_OP, ANY_OP],
            properties={
                "static_num_threads": threads[0],
                "static_tile_sizes": sizes[0],
                "mapping": mapping,
            },
        )

    @property
    def threads(self) -> Sizes:
        return self.packed_num_threads or listed(self.static_num_threads, self.num_threads)

    @property
    def sizes(self) -> Sizes:
        return self.packed_tile_sizes or listed(self.static_tile_sizes, self.tile_sizes)

    def verify_(self) -> None:
        verify_listed("thread count", self.static_num_threads, self.num_threads)
        verify_listed("tile size", self.static_tile_sizes, self.tile_sizes)
        if self.static_num_threads and self.packed_num_threads:
            raise VerifyException("num_threads and packed_num_threads are mutually exclusive")
        if self.static_tile_sizes and self.packed_tile_sizes:
            raise VerifyException("tile_sizes and packed_tile_sizes are mutually exclusive")
        if not self.threads and not self.sizes:
            raise VerifyException(
                "either (packed_)num_threads or (packed_)tile_sizes must be specified"
            )


@transform_op
class FuseIntoContainingOp(TransformOp):
    """Computes producers inside the op that uses them, most often a loop.

    Each slice of a producer becomes the tile that computes it, and so does each slice of a loop's
    argument that starts as the producer. Any other use gets a whole copy. A producer that nothing
    uses any more is erased. The producers may be listed in any order.

    Consumes `producer_op` and only reads `containing_op`, whose handles stay valid even if it is
    rebuilt with more results. Returns the new ops and the containing op. Fails silenceably, with
    nothing fused, if a producer is not used there, has effects on memory, or would overwrite what
    an earlier iteration computed. Fails definitely unless there is exactly one containing op.
    """

    name = "transform.structured.fuse_into_containing_op"

    producer_op = operand_def(OpHandle)
    containing_op = operand_def(OpHandle)
    fused_op = result_def(OpHandle)
    new_containing_op = result_def(OpHandle)

    traits = traits_def(Consumes("producer_op"), ChangesPayload(), AllowsAliases())

    assembly_format = "$producer_op `into` $containing_op" + SIGNATURE

    def __init__(self, producer: SSAValue, containing_op: SSAValue):
        super().__init__(operands=[producer, containing_op], result_types=[ANY_OP, ANY_OP])


@transform_op
class FuseOp(TransformOp):
    """Tiles each target, then fuses into the loops every producer that can be fused.

    The loops are `scf.for`, or with `use_forall` one `scf.forall`. With `apply_cleanup`, producers
    are also found behind casts, slices and reshapes. An entry of either list is an integer, or a
    handle to one parameter or to one op that gives an index.

    Consumes `target`, and returns the tiled ops, then the loops from the outermost. Fails
    silenceably, with no target tiled, where `tile_using_for` does.
    """

    name = "transform.structured.fuse"

    target = operand_def(OpHandle)
    tile_sizes = var_operand_def(OpHandleOrParam)
    tile_interchange = var_operand_def(OpHandleOrParam)
    static_tile_sizes = opt_prop_def(INTEGERS)
    static_tile_interchange = opt_prop_def(INTEGERS)
    apply_cleanup = opt_prop_def(UnitAttr)
    use_forall = opt_prop_def(UnitAttr)
    transformed = result_def(OpHandle)
    loops = var_result_def(OpHandle)

    irdl_options = (AttrSizedOperandSegments(as_property=True), ParsePropInAttrDict())
    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = (
        "$target custom<SizesAndInterchange>($tile_sizes, $static_tile_sizes, "
        "$tile_interchange, $static_tile_interchange) attr-dict `:` custom<FuseSignature>("
        "type($target), type($tile_sizes), type($tile_interchange), type(results))"
    )
    custom_directives = (SizesAndInterchange, FuseSignature)

    def __init__(
        self,
        target: SSAValue,
        sizes: Sequence[Mixed],
        *,
        interchange: Sequence[Mixed] = (),
        apply_cleanup: bool = False,
        use_forall: bool = False,
    ):
        static_sizes, dynamic_sizes = split(sizes)
        static_order, dynamic_order = split(interchange)
        super().__init__(
            operands=[target, dynamic_sizes, dynamic_order],
            result_types=[ANY_OP, [ANY_OP] * (1 if use_forall else _loop_count(sizes))],
            properties={
                "static_tile_sizes": static_sizes,
                "static_tile_interchange": static_order,
                "apply_cleanup": flag(apply_cleanup),
                "use_forall": flag(use_forall),
            },
        )

    @property
    def sizes(self) -> Sequence[Mixed]:
        return listed(self.static_tile_sizes, self.tile_sizes)

    @property
    def interchange(self) -> Sequence[Mixed]:
        return listed(self.static_tile_interchange, self.tile_interchange)

    def verify_(self) -> None:
        verify_listed("tile size", self.static_tile_sizes, self.tile_sizes)
        verify_listed("interchange", self.static_tile_interchange, self.tile_interchange)
        rank, order = len(self.sizes), self.interchange
        if len(order) > rank:
            raise VerifyException(
                f"interchange length exceeds iteration space dimensions ({rank}), "
                f"found {len(order)}"
            )
        for loop in (entry for entry in order if isinstance(entry, int)):
            if loop not in range(rank):
                raise VerifyException(
                    f"expects interchange values to be in range [0, {rank}), found: {loop}"
                )
            if order.count(loop) > 1:
                raise VerifyException(f"found duplicate interchange value: {loop}")
        if len(self.loops) != (count := 1 if self.use_forall else _loop_count(self.sizes)):
            raise VerifyException(f"expects {count} loop results")


@transform_op
class SplitOp(TransformOp):
    """Splits each structured op in two after some iterations of the loop `dimension`.

    The number is an integer, or a handle that lists for each target a parameter or an op that gives
    an index. With `multiway` there is one target, and the handle lists the sizes of its chunks.

    Consumes `target`, and returns all first parts, then all second parts; with `multiway`, the
    parts in order. Fails silenceably, with nothing split, if a target lacks that loop or could give
    other values, or if some targets would have a second part and others not.
    """

    name = "transform.structured.split"

    T: ClassVar = VarConstraint("T", OpHandle)

    target = operand_def(T)
    dynamic_chunk_sizes = opt_operand_def(OpHandleOrParam)
    dimension = prop_def(IntegerAttr[I64])
    static_chunk_sizes = prop_def(IntegerAttr[I64])
    multiway = opt_prop_def(UnitAttr)
    split_list = result_def(T)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = (
        "$target `after` custom<Size>($dynamic_chunk_sizes, $static_chunk_sizes) attr-dict "
        "`:` type($target) (`,` type($dynamic_chunk_sizes)^)?"
    )
    custom_directives = (Size,)

    def __init__(self, target: SSAValue, dimension: int, after: Mixed, *, multiway: bool = False):
        static, dynamic = split([after])
        super().__init__(
            operands=[target, dynamic],
            result_types=[target.type],
            properties={
                "dimension": IntegerAttr(int(dimension), i64),
                "static_chunk_sizes": IntegerAttr(static.get_values()[0], i64),
                "multiway": flag(multiway),
            },
        )

    def verify_(self) -> None:
        if (self.static_chunk_sizes.value.data == DYNAMIC_INDEX) != bool(self.dynamic_chunk_sizes):
            raise VerifyException("expects either a dynamic or a static split point to be provided")


@transform_op
class ScalarizeOp(TransformOp):
    """Tiles by 1 each loop of a structured op whose trip count is dynamic.

    Consumes `target`, and returns the tiled ops. Fails silenceably, with no target tiled, if one is
    not a structured op or could give other values in the new order.
    """

    name = "transform.structured.scalarize"

    target = operand_def(OpHandle)
    result = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue):
        super().__init__(operands=[target], result_types=[ANY_OP])


@transform_op
class GeneralizeOp(TransformOp):
    """Writes each structured op as a `linalg.generic`.

    Consumes `target`, and returns the generic ops. Fails silenceably, with no target changed, if
    one is not a structured op.
    """

    name = "transform.structured.generalize"

    target = operand_def(OpHandle)
    transformed = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue):
        super().__init__(operands=[target], result_types=[ANY_OP])


@transform_op
class InterchangeOp(TransformOp):
    """Permutes the loops of each `linalg.generic`: entry `i` is the old position of new loop `i`.

    Consumes `target`, and returns the same ops. Fails silenceably, with no target changed, if one
    is not a generic op, has another number of loops, or could give other values in the new order.
    """

    name = "transform.structured.interchange"

    target = operand_def(OpHandle)
    iterator_interchange = opt_prop_def(INTEGERS)
    transformed = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target (`iterator_interchange` `=` $iterator_interchange^)?" + SIGNATURE

    def __init__(self, target: SSAValue, order: Sequence[int]):
        super().__init__(
            operands=[target],
            result_types=[ANY_OP],
            properties={"iterator_interchange": integers(order)},
        )

    @property
    def order(self) -> Sequence[int]:
        return self.iterator_interchange.get_values() if self.iterator_interchange else ()

    def verify_(self) -> None:
        if sorted(self.order) != list(range(len(self.order))):
            found = ", ".join(map(str, self.order))
            raise VerifyException(
                f"expects iterator_interchange to be a permutation, found {found}"
            )

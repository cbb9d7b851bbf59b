"""Transform ops that split reductions, and that write an op as simpler ones."""

from collections.abc import Sequence

from xdsl.dialects.builtin import I64, ArrayAttr, DenseArrayBase, IntegerAttr, UnitAttr, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def, opt_prop_def, result_def, traits_def, var_result_def

from xdsl_ext.dialects.transform.base import ChangesPayload, Consumes, TransformOp, transform_op
from xdsl_ext.dialects.transform.syntax import SIGNATURE, flag
from xdsl_ext.dialects.transform.types import ANY_OP, OpHandle

_LIST = ArrayAttr[IntegerAttr[I64]]


def _list(values: Sequence[int]) -> Attribute | None:
    return ArrayAttr(IntegerAttr(int(value), i64) for value in values) if values else None


def _array(values: Sequence[int]) -> Attribute | None:
    return DenseArrayBase.from_list(i64, values) if values else None


class _TileReductionOp(TransformOp):
    target = operand_def(OpHandle)
    reduction_dims = opt_prop_def(_LIST)
    handles = var_result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    def _initialize(self, target: SSAValue, outputs: int, **properties: Attribute | None) -> None:
        results = [ANY_OP] * (2 * outputs + 2)
        TransformOp.__init__(self, operands=[target], result_types=[results], properties=properties)

    @property
    def loops(self) -> list[int]:
        return [loop.value.data for loop in self.reduction_dims or ()]


@transform_op
class TileReductionUsingForOp(_TileReductionOp):
    """Tiles reduction loops into `scf.for`, with a partial result for each position in a tile.

    The op in the loop is parallel along those loops, so it vectorises with no sum across lanes. A
    `linalg.reduce` then merges the partial results into the old output. `reduction_dims` limits
    which of the tiled loops get partial results. Sums and products of floats are reassociated.

    Consumes `target`, and returns the fill of each output's partial results, the tiled op, the
    merge of each output, and the outermost loop. Fails silenceably, with no target tiled, if one is
    not a structured op on tensors, a parallel loop has a size, or an output is not
    [a reduction that can be split](reductions.md#what-can-be-split).
    """

    name = "transform.structured.tile_reduction_using_for"

    tile_sizes = opt_prop_def(_LIST)

    assembly_format = (
        "$target (`reduction_dims` `=` $reduction_dims^)? `by` `tile_sizes` `=` $tile_sizes"
        + SIGNATURE
    )

    def __init__(
        self,
        target: SSAValue,
        sizes: Sequence[int],
        *,
        reduction_dims: Sequence[int] = (),
        outputs: int = 1,
    ):
        sized = _list(sizes) or ArrayAttr(())
        self._initialize(target, outputs, reduction_dims=_list(reduction_dims), tile_sizes=sized)

    @property
    def sizes(self) -> list[int]:
        return [size.value.data for size in self.tile_sizes or ()]


@transform_op
class TileReductionUsingForallOp(_TileReductionOp):
    """Tiles reduction loops into an `scf.forall`, with a partial result for each tile.

    The tiles are given by `num_threads` or, without that, by `tile_sizes`. A `linalg.reduce` then
    merges the partial results into the old output. Sums and products of floats are reassociated.

    Consumes `target`, and returns the fill of each output's partial results, the tiled op, the
    merge of each output, and the loop. Fails silenceably, with no target tiled, where
    `tile_reduction_using_for` does, and if `reduction_dims` leaves out a tiled loop.
    """

    name = "transform.structured.tile_reduction_using_forall"

    num_threads = opt_prop_def(DenseArrayBase.constr(i64))
    tile_sizes = opt_prop_def(DenseArrayBase.constr(i64))
    mapping = opt_prop_def(ArrayAttr)

    assembly_format = (
        "$target (`reduction_dims` `=` $reduction_dims^)? `by` (`num_threads` `=` $num_threads^)? "
        "(`tile_sizes` `=` $tile_sizes^)? (`mapping` `=` $mapping^)?" + SIGNATURE
    )

    def __init__(
        self,
        target: SSAValue,
        *,
        num_threads: Sequence[int] = (),
        tile_sizes: Sequence[int] = (),
        reduction_dims: Sequence[int] = (),
        mapping: ArrayAttr | None = None,
        outputs: int = 1,
    ):
        self._initialize(
            target,
            outputs,
            reduction_dims=_list(reduction_dims),
            num_threads=_array(num_threads),
            tile_sizes=_array(tile_sizes),
            mapping=mapping,
        )

    @property
    def threads(self) -> Sequence[int]:
        return self.num_threads.get_values() if self.num_threads else ()

    @property
    def sizes(self) -> Sequence[int]:
        return self.tile_sizes.get_values() if self.tile_sizes else ()


@transform_op
class SplitReductionOp(TransformOp):
    """Splits the first reduction loop in two, so that a parallel loop has partial results.

    There are `split_factor` of them, along the axis `insert_split_dimension` of a new tensor, which
    with `use_alloc` is a `bufferization.alloc_tensor`. Each takes a run of consecutive iterations
    or, with `inner_parallel`, every `split_factor`th one. With `use_scaling_algorithm` the inputs
    are not reshaped, and `split_factor` is the length of a run. Sums and products of floats are
    reassociated.

    Consumes `target`, and returns the new tensor, its fill, the split op and the op that merges.
    Fails silenceably, with no target split, unless each is a structured op on tensors with one
    output that is [a reduction that can be split](reductions.md#what-can-be-split), and a static
    extent that `split_factor` divides.
    """

    name = "transform.structured.split_reduction"

    target = operand_def(OpHandle)
    split_factor = opt_prop_def(IntegerAttr[I64])
    insert_split_dimension = opt_prop_def(IntegerAttr[I64])
    inner_parallel = opt_prop_def(UnitAttr)
    use_scaling_algorithm = opt_prop_def(UnitAttr)
    use_alloc = opt_prop_def(UnitAttr)
    init_or_alloc_op = result_def(OpHandle)
    fill_op = result_def(OpHandle)
    split_linalg_op = result_def(OpHandle)
    combining_linalg_op = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(
        self,
        target: SSAValue,
        split_factor: int,
        insert_split_dimension: int = 0,
        *,
        inner_parallel: bool = False,
        use_scaling_algorithm: bool = False,
        use_alloc: bool = False,
    ):
        super().__init__(
            operands=[target],
            result_types=[ANY_OP] * 4,
            properties={
                "split_factor": IntegerAttr(int(split_factor), i64),
                "insert_split_dimension": IntegerAttr(int(insert_split_dimension), i64),
                "inner_parallel": flag(inner_parallel),
                "use_scaling_algorithm": flag(use_scaling_algorithm),
                "use_alloc": flag(use_alloc),
            },
        )


class _DecompositionOp(TransformOp):
    target = operand_def(OpHandle)
    transformed = result_def(OpHandle)

    traits = traits_def(Consumes("target"), ChangesPayload())

    assembly_format = "$target" + SIGNATURE

    def __init__(self, target: SSAValue):
        super().__init__(operands=[target], result_types=[ANY_OP])


@transform_op
class DecomposeOp(_DecompositionOp):
    """Drops from a convolution or a pooling a window whose output and filter both have size 1.

    So a 2-D op that was tiled by 1 along its height becomes the named 1-D op.

    Consumes `target`, and returns the new ops. Fails silenceably on each target that is on memrefs,
    has no such window, or would leave what no named op computes. The others are rewritten.
    """

    name = "transform.structured.decompose"


@transform_op
class DecomposeInterfaceOp(_DecompositionOp):
    """Writes each `linalg.softmax` as four generic ops: maximum, exponentials, sum and quotients.

    Consumes `target`, and returns the last of the four. Fails silenceably on each target that is
    not a softmax on tensors. The others are rewritten.
    """

    name = "transform.structured.decompose_interface"

"""The patterns of the `tensor` dialect."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from xdsl.dialects import bufferization, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xdsl_ext.analysis.effects import is_pure
from xdsl_ext.analysis.indices.reading import CHAIN, same_shape
from xdsl_ext.dialects.mixed import Slice, as_shape, dropped_dims, join, split
from xdsl_ext.dialects.result_shapes import kept_axes
from xdsl_ext.dialects.shapes import grouped, merged_shape, refines, shape_of, with_shape
from xdsl_ext.dialects.tensor import GenerateOp, ParallelInsertSliceOp
from xdsl_ext.rewrites.canonicalization.editing import (
    cast,
    made_static,
    replace,
    retype,
    retype_if_valid,
    uncast,
    update,
    with_groups,
)
from xdsl_ext.rewrites.canonicalization.patterns import canonical
from xdsl_ext.rewrites.canonicalization.shaped import bypass_casts
from xdsl_ext.rewrites.canonicalization.slices import (
    is_in_bounds,
    is_whole,
    static_slice,
    with_sizes,
    with_slice,
)
from xdsl_ext.rewrites.elementwise.reshape_pairs import merge_reshapes
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.reshapes import (
    Reshape,
    empty_like,
    widths_of,
)

canonical(tensor.ExtractOp)(bypass_casts("tensor"))
canonical(tensor.CollapseShapeOp, tensor.ExpandShapeOp)(merge_reshapes)


@canonical(tensor.CastOp)
def cast_into_producer(op: tensor.CastOp, rewriter: PatternRewriter) -> None:
    """Make an empty tensor, a slice or a padded tensor with the sizes that a cast finds in it."""
    if not refines(op.dest.type, op.source.type):
        return
    match producer := op.source.owner:
        case tensor.EmptyOp():
            rewriter.replace(op, (), [empty_like(IndexBuilder.before(op, rewriter), op.dest)])
        case tensor.ExtractSliceOp():
            box = with_sizes(Slice.of(producer), kept_axes(producer), shape_of(op.dest))
            if is_in_bounds(box, shape_of(producer.source)):
                lists = box.offsets, box.sizes, box.strides
                rewriter.replace(op, tensor.ExtractSliceOp(producer.source, *lists, op.dest.type))
        case tensor.PadOp() if producer.parent is op.parent:
            retype_if_valid(producer, rewriter, producer.operands, [op.dest.type])
        case _:
            pass


@canonical(tensor.InsertSliceOp)
def whole_insert(op: tensor.InsertSliceOp, rewriter: PatternRewriter) -> None:
    if is_whole(Slice.of(op), op.dest, op.source):
        replace(op, rewriter, [op.source])


@canonical(tensor.InsertSliceOp)
def overwritten_insert(op: tensor.InsertSliceOp, rewriter: PatternRewriter) -> None:
    earlier = op.dest.owner
    if isinstance(earlier, tensor.InsertSliceOp) and Slice.of(earlier) == Slice.of(op):
        update(op, rewriter, with_groups(op, dest=[earlier.dest])[0])


@canonical(tensor.InsertSliceOp, ParallelInsertSliceOp)
def static_insert(
    op: tensor.InsertSliceOp | ParallelInsertSliceOp, rewriter: PatternRewriter
) -> None:
    """Move constants into the op, and take the tensors and their sizes from before casts."""
    source, dest, old = uncast(op.source), uncast(op.dest), Slice.of(op)
    box = static_slice(old)
    if (source, dest, box) == (op.source, op.dest, old):
        return
    dropped = dropped_dims(as_shape(old.sizes), shape_of(op.source)) or ()
    kept = [axis for axis in range(len(old.sizes)) if axis not in dropped]
    box = with_sizes(box, kept, shape_of(source))
    shape = [as_shape(box.sizes)[axis] for axis in kept]
    if merged_shape(shape_of(source), shape) == shape and is_in_bounds(box, shape_of(dest)):
        # No op but an insert may stand in the terminator of a forall.
        before = op.parent_op() if isinstance(op, ParallelInsertSliceOp) else op
        assert before is not None
        source = cast(source, _reshaped(source, shape), before, rewriter)
        operands, properties = with_slice(op, box, source=[source], dest=[dest])
        retype(op, rewriter, operands, [dest.type] * len(op.results), properties)


@canonical(tensor.InsertOp)
def insert_into_cast(op: tensor.InsertOp, rewriter: PatternRewriter) -> None:
    if (dest := uncast(op.dest)) is not op.dest:
        retype(op, rewriter, with_groups(op, dest=[dest])[0], [dest.type])


@canonical(tensor.ExtractOp)
def extract_from_generate(op: tensor.ExtractOp, rewriter: PatternRewriter) -> None:
    """Compute the one element, where that leaves no use of the whole tensor."""
    producer = op.tensor.owner
    if isinstance(producer, GenerateOp) and op.tensor.has_one_use() and is_pure(producer):
        *body, terminator = producer.body.block.ops
        values: dict[SSAValue, SSAValue] = dict(zip(producer.body.block.args, op.indices))
        clones = [inner.clone(values) for inner in body]
        rewriter.replace(op, clones, [values.get(x, x) for x in terminator.operands])


@canonical(tensor.CollapseShapeOp)
def collapse_of_cast(op: tensor.CollapseShapeOp, rewriter: PatternRewriter) -> None:
    if (source := uncast(op.src)) is not op.src:
        groups = grouped(shape_of(source), widths_of(op))
        shape = [DYNAMIC_INDEX if DYNAMIC_INDEX in group else prod(group) for group in groups]
        retype_if_valid(op, rewriter, [source], [_reshaped(op.result, shape)])


@canonical(tensor.ExpandShapeOp)
def static_expansion(op: tensor.ExpandShapeOp, rewriter: PatternRewriter) -> None:
    """Make static each size that is a constant, or the only unknown factor of a static size."""
    source, widths = uncast(op.src), widths_of(op)
    old = join(op.static_output_shape, op.dynamic_output_shape)
    sizes = list(made_static(old))
    collapsed: list[int] = []
    for axes, total in zip(grouped(range(len(sizes)), widths), shape_of(source)):
        unknown = [axis for axis in axes if isinstance(sizes[axis], SSAValue)]
        known = prod(size for axis in axes if isinstance(size := sizes[axis], int))
        if total != DYNAMIC_INDEX and len(unknown) == 1 and known:
            sizes[unknown.pop()] = total // known
            known *= total // known
        if total != DYNAMIC_INDEX and not unknown and total != known:
            return
        collapsed.append(DYNAMIC_INDEX if unknown else known)
    type = _reshaped(op.result, as_shape(sizes))
    if tuple(sizes) != old and refines(type, op.result.type):
        static, dynamic = split(sizes)
        source = cast(source, _reshaped(source, collapsed), op, rewriter)
        retype(op, rewriter, [source, *dynamic], [type], {"static_output_shape": static})


@canonical(tensor.PadOp)
def static_pad(op: tensor.PadOp, rewriter: PatternRewriter) -> None:
    """Move constants into the op, and take the source from before a cast."""
    old = join(op.static_low, op.low), join(op.static_high, op.high)
    source, low, high = uncast(op.source), *map(made_static, old)
    if (source, low, high) == (op.source, *old):
        return
    parts = zip(as_shape(low), shape_of(source), as_shape(high))
    shape = [DYNAMIC_INDEX if DYNAMIC_INDEX in part else sum(part) for part in parts]
    type = _reshaped(op.result, merged_shape(shape, shape_of(op.result)))
    (static_low, low), (static_high, high) = split(low), split(high)
    operands, properties = with_groups(op, source=[source], low=low, high=high)
    properties |= {"static_low": static_low, "static_high": static_high}
    retype_if_valid(op, rewriter, operands, [type], properties)


@canonical(bufferization.MaterializeInDestinationOp)
def already_in_destination(
    op: bufferization.MaterializeInDestinationOp, rewriter: PatternRewriter
) -> None:
    """Drop the copy of a tensor that is an update of its destination. MLIR cannot bufferise it."""
    value: SSAValue | None = op.source
    for _ in range(CHAIN if op.result and op.source.type == op.dest.type else 0):
        if (value := value and same_shape(value)) is op.dest:
            rewriter.replace(op, (), [op.source])
            return


def _reshaped(value: SSAValue, shape: Sequence[int]) -> TensorType:
    return with_shape(SSAValue.get(value, type=TensorType).type, shape)


@dataclass(frozen=True)
class FoldEmpty(RewritePattern):
    """A slice, a reshape or a concatenation of empty tensors is an empty tensor."""

    single_use_only: bool = False

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, tensor.ExtractSliceOp | Reshape | tensor.ConcatOp):
            return
        sources = op.inputs if isinstance(op, tensor.ConcatOp) else op.operands[:1]
        if all(
            isinstance(source.owner, tensor.EmptyOp)
            and (source.has_one_use() or not self.single_use_only)
            for source in sources
        ):
            rewriter.replace(op, (), [empty_like(IndexBuilder.before(op, rewriter), op.result)])

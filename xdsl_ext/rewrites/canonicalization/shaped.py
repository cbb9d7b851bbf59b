"""The patterns that tensors and memrefs share: those of casts and sizes."""

from typing import TypeAlias

from xdsl.dialects import bufferization, memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.indices import extent
from xdsl_ext.analysis.indices.algebra import Dim
from xdsl_ext.analysis.indices.reading import same_shape
from xdsl_ext.dialects.folding import integer_of
from xdsl_ext.dialects.interfaces import SequentialLoop, lookup, values_of
from xdsl_ext.dialects.mixed import as_shape
from xdsl_ext.dialects.shapes import Ranked, compatible, refines, shape_of, with_shape
from xdsl_ext.dialects.tensor import GenerateOp
from xdsl_ext.rewrites.canonicalization.editing import (
    made_static,
    retype,
    retype_if_valid,
    uncast,
    update,
    with_groups,
)
from xdsl_ext.rewrites.canonicalization.patterns import Pattern, canonical
from xdsl_ext.rewrites.indices import IndexBuilder

Cast: TypeAlias = tensor.CastOp | memref.CastOp


@canonical(tensor.CastOp, memref.CastOp)
def cast_of_cast(op: Cast, rewriter: PatternRewriter) -> None:
    """Skip a type that knows nothing which the types before and after it do not."""
    if not isinstance(inner := op.source.owner, type(op)):
        return
    first, middle, last = inner.source.type, op.source.type, op.dest.type
    ranked = [isinstance(end, Ranked) for end in (first, last)]
    is_idle = not isinstance(middle, Ranked) or refines(first, middle) or refines(last, middle)
    if is_idle and (compatible(first, last) if all(ranked) else any(ranked) or first == last):
        update(op, rewriter, [inner.source])


def bypass_casts(*fields: str) -> Pattern:
    """The pattern for an op that takes any shape in these operands, and gives the same results."""

    def bypass(op: Operation, rewriter: PatternRewriter) -> None:
        groups = {field: [*map(uncast, values_of(op, field))] for field in fields}
        if any(group != [*values_of(op, field)] for field, group in groups.items()):
            retype_if_valid(op, rewriter, with_groups(op, **groups)[0], op.result_types)

    return bypass


@canonical(tensor.DimOp, memref.DimOp)
def resolve_dim(op: tensor.DimOp | memref.DimOp, rewriter: PatternRewriter) -> None:
    """Take a size from where it is decided."""
    axis = integer_of(op.index)
    if axis is None or not 0 <= axis < len(shape_of(op.source)):
        return
    size = extent(op.source, axis)
    if isinstance(atom := size.atom, Dim) and (init := _init_of_same_shape(atom.shaped)):
        size = extent(init, atom.axis)
    if size.atom != Dim(op.source, axis):
        rewriter.replace(op, (), [IndexBuilder.before(op, rewriter).value(size)])


def resolve_dims(root: Operation, rewriter: PatternRewriter) -> None:
    for op in [op for op in root.walk() if isinstance(op, tensor.DimOp | memref.DimOp)]:
        resolve_dim(op, rewriter)


def _init_of_same_shape(value: SSAValue) -> SSAValue | None:
    """The init of an iter arg whose shape no iteration changes."""
    if isinstance(value, BlockArgument) and lookup(loop := value.block.parent_op(), SequentialLoop):
        assert loop is not None
        return same_shape(loop.results[value.index - len(value.block.args)])
    return None


def static_sizes(field: str) -> Pattern:
    """The pattern for an op that has an operand in `field` for each dynamic size of its result."""

    def move_into_type(op: Operation, rewriter: PatternRewriter) -> None:
        (result,), dynamic = op.results, values_of(op, field)
        sizes = made_static(dynamic)
        if isinstance(result.type, Ranked) and sizes != tuple(dynamic):
            static = iter(as_shape(sizes))
            shape = [next(static) if n == DYNAMIC_INDEX else n for n in shape_of(result)]
            left = [size for size in sizes if isinstance(size, SSAValue)]
            operands, properties = with_groups(op, **{field: left})
            retype(op, rewriter, operands, [with_shape(result.type, shape)], properties)

    return move_into_type


canonical(tensor.EmptyOp, memref.AllocOp, memref.AllocaOp, bufferization.AllocTensorOp)(
    static_sizes("dynamic_sizes")
)
canonical(tensor.SplatOp)(static_sizes("dynamicSizes"))
canonical(GenerateOp)(static_sizes("dynamic_extents"))

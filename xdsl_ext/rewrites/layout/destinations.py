"""Writing the ops that make a tensor from nothing as updates of an empty one."""

from functools import singledispatch
from itertools import product

from xdsl.dialects import bufferization, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.pattern_rewriter import PatternRewriter

from xdsl_ext.analysis.effects import is_movable, is_speculatable
from xdsl_ext.analysis.indices import Index, extents
from xdsl_ext.dialects.interfaces import DestinationStyle, lookup
from xdsl_ext.dialects.linalg import NAMED_OPS, GenericOp, IndexOp, YieldOp
from xdsl_ext.dialects.linalg.operands import element_type_of, shape_of
from xdsl_ext.dialects.mixed import Slice, join
from xdsl_ext.dialects.tensor import GenerateOp, insert_slice
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import axes_of, empty_like


def to_destination_style(op: Operation, rewriter: PatternRewriter) -> Operation:
    """Returns the op that now gives the result. It refuses before it changes anything."""
    if lookup(op, DestinationStyle):
        return op
    new = _build(op, IndexBuilder.before(op, rewriter))
    rewriter.replace(op, (), new.results)
    return new


def is_total(op: tensor.PadOp) -> bool:
    """Whether the body may also be run for the elements of the source."""
    return all(is_movable(each) and is_speculatable(each) for each in op.region.ops if each.next_op)


@singledispatch
def _build(op: Operation, builder: IndexBuilder) -> Operation:
    raise Refusal(op, "failed to apply: the op has no form in destination-passing style")


@_build.register(tensor.FromElementsOp)
def _from_elements(op: tensor.FromElementsOp, builder: IndexBuilder) -> Operation:
    last: Operation = builder.insert(tensor.EmptyOp((), op.result.type))
    for element, position in zip(op.elements, product(*map(range, shape_of(op.result)))):
        indices = [builder.value(Index(n)) for n in position]
        last = builder.insert(tensor.InsertOp(element, last.results[0], indices))
    return last


@_build.register(GenerateOp)
def _generate(op: GenerateOp, builder: IndexBuilder) -> Operation:
    return _for_each_element(builder, op.body.block, empty_like(builder, op.result))


@_build.register(tensor.PadOp)
def _pad(op: tensor.PadOp, builder: IndexBuilder) -> Operation:
    if not is_total(op):
        raise Refusal(op, "failed to apply: its body may fail where it does not pad")
    body, rank = op.region.block, len(shape_of(op.result))
    if op.nofold and extents(op.source) == extents(op.result):  # It asks for a copy.
        sizes = [builder.value(size) for n, size in axes_of(op.result) if n == DYNAMIC_INDEX]
        buffer = builder.insert(bufferization.AllocTensorOp(op.result.type, sizes))
        return builder.insert(NAMED_OPS["copy"]([op.source], buffer.results))
    init = empty_like(builder, op.result)
    if any(argument.uses for argument in body.args):
        filled = _for_each_element(builder, body, init)
    else:
        *ops, value = _cloned(body, {})
        builder.rewriter.insert(ops, builder.point)
        filled = builder.insert(NAMED_OPS["fill"](value.operands, [init]))
        value.drop_all_references()
    sizes = [axis.mixed(builder) for axis in axes_of(op.source)]
    box = Slice(join(op.static_low, op.low), sizes, [1] * rank)
    return builder.insert(insert_slice(op.source, filled.results[0], box))


def _cloned(body: Block, values: dict[SSAValue, SSAValue]) -> list[Operation]:
    return [op.clone(values) for op in body.ops]


def _for_each_element(builder: IndexBuilder, body: Block, init: SSAValue) -> Operation:
    """Fill a tensor with what a block yields for the indices of each element."""
    indices = [IndexOp(axis) for axis in range(len(body.args))]
    *ops, end = _cloned(body, {old: new.result for old, new in zip(body.args, indices)})
    block = Block([*indices, *ops, YieldOp(*end.operands)], arg_types=[element_type_of(init)])
    end.drop_all_references()
    maps, iterators = (
        [AffineMapAttr(AffineMap.identity(len(indices)))],
        [IteratorTypeAttr.parallel()] * len(indices),
    )
    return builder.insert(GenericOp([], [init], Region(block), maps, iterators, [init.type]))

"""Building a nest of `scf.for`, and changing the range of an `scf.for` or an `affine.for`."""

from collections.abc import Mapping, Sequence

from xdsl.dialects import affine, arith, scf
from xdsl.dialects.builtin import DenseArrayBase, IndexType, IntegerAttr, IntegerType, i32
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Index, Range, maximum, may_wrap, minimum, read, wrapped
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.dialects.scf import ForallOp
from xdsl_ext.rewrites.indices import IndexBuilder


def to_index(builder: IndexBuilder, value: SSAValue) -> Index:
    """An integer of any type as an index."""
    index = read(value)
    if isinstance(value.type, IndexType):
        return index
    if index.static is not None:
        return Index(index.constant)
    return Index.of(builder.insert(arith.IndexCastOp(value, IndexType())).result)


def from_index(builder: IndexBuilder, index: Index, type: Attribute) -> SSAValue:
    """An index as a value of the type that a loop counts in."""
    if not isinstance(type, IntegerType):
        return builder.value(index)
    if index.static is not None:
        constant = IntegerAttr(index.constant, type, truncate_bits=True)
        return builder.insert(arith.ConstantOp(constant)).result
    return builder.insert(arith.IndexCastOp(builder.value(index), type)).result


def get_range(builder: IndexBuilder, loop: Loop) -> Range:
    """The loop's range in a form that can be built on, whatever type it counts in."""
    if isinstance(loop.op, scf.ForOp):
        return Range(*(to_index(builder, bound) for bound in loop.op.operands[:3]))
    return loop.ranges[0]


def set_range(builder: IndexBuilder, loop: Loop, range: Range) -> None:
    op = loop.op
    if isinstance(op, affine.ForOp):
        lower, op.lowerBoundMap = builder.map(range.lower.choices("max"))
        upper, op.upperBoundMap = builder.map(range.upper.choices("min"))
        op.step = IntegerAttr(range.step.constant, IndexType())
        inits = list(loop.inits)
        op.operands = [*lower, *upper, *inits]
        sizes = [len(lower), len(upper), len(inits)]
        op.properties["operandSegmentSizes"] = DenseArrayBase.from_list(i32, sizes)
    else:
        type, old = loop.variables[0].type, loop.ranges[0]
        bounds = zip((range.lower, range.upper, range.step), (old.lower, old.upper, old.step))
        for position, (new, current) in enumerate(bounds):
            if new != current:
                op.operands[position] = from_index(builder, new, type)
    builder.rewriter.notify_op_modified(op)


def split_off_remainder(range: Range, width: Index) -> tuple[Index, Index]:
    """Where a loop over the whole multiples of `width` ends, and one over the rest begins.

    Both loops are empty if the range is, and no sum wraps however wide it is.
    """
    lower, upper = range.lower, range.upper
    if may_wrap(length := upper - lower):
        ends = [upper - (upper % width - lower % width) % width]
    else:
        ends = [upper - length % width, lower + length // width * width]
    for end in ends:
        if not may_wrap(end):
            return end, maximum(lower, end)
    end = wrapped(ends[0])  # It wraps only if the range is empty.
    return minimum(upper, end), maximum(lower, end)


def continue_after(loop: Loop, rewriter: PatternRewriter) -> Loop:
    """Follow a loop by a copy that starts from its results and takes over their users."""
    copy = Loop(rewriter.insert(loop.op.clone(), InsertPoint.after(loop.op)))
    for old, new in zip(loop.op.results, copy.op.results, strict=True):
        rewriter.replace_all_uses_with(old, new)
        copy.op.operands[copy.first_init + old.index] = old
    return copy


def _like(loop: Loop, bounds: Sequence[SSAValue], inits: Sequence[SSAValue], body: Region) -> Loop:
    op, properties = loop.op, dict(loop.op.properties)
    if isinstance(segments := properties.get("operandSegmentSizes"), DenseArrayBase):
        sizes = [*segments.get_values()[:-1], len(inits)]
        properties["operandSegmentSizes"] = DenseArrayBase.from_list(i32, sizes)
    new = op.create(
        operands=[*bounds, *inits],
        result_types=[value.type for value in inits],
        properties=properties,
        attributes=dict(op.attributes),
        location=op.location,
        regions=[body],
    )
    return Loop(new)


def empty_like(
    loop: Loop, inits: Sequence[SSAValue], bounds: Mapping[SSAValue, SSAValue] | None = None
) -> Loop:
    """A detached loop over the same range, some `bounds` replaced, that carries other values."""
    (variable,), end = loop.variables, loop.terminator.create(location=loop.op.location)
    body = Block([end], arg_types=[value.type for value in (variable, *inits)])
    end.operands, body.args[0].name_hint = body.args[1:], variable.name_hint
    new_bounds = [(bounds or {}).get(x, x) for x in loop.op.operands[: loop.first_init]]
    return _like(loop, new_bounds, inits, Region(body))


def with_inits(loop: Loop, inits: Sequence[SSAValue], rewriter: PatternRewriter) -> Loop:
    """A detached loop over the same range. It takes the body, which must carry these already."""
    body = rewriter.move_region_contents_to_new_regions(loop.op.regions[0])
    return _like(loop, loop.op.operands[: loop.first_init], inits, body)


def carry_more(loop: Loop, inits: Sequence[SSAValue], rewriter: PatternRewriter) -> Loop:
    """Rebuild a loop with more results, which it leaves as they start."""
    op, body = loop.op, loop.body
    added = [rewriter.insert_block_argument(body, len(body.args), init.type) for init in inits]
    if not isinstance(op, ForallOp):
        loop.terminator.operands = [*loop.terminator.operands, *added]
        rewriter.notify_op_modified(loop.terminator)
    new = with_inits(loop, [*loop.inits, *inits], rewriter)
    rewriter.replace(op, new.op, new.op.results[: len(op.results)])
    return new


class ForNest:
    """Inserts loops that carry values. Fill the innermost through `inside`, then `close` them."""

    def __init__(self, builder: IndexBuilder, ranges: Sequence[Range], inits: Sequence[SSAValue]):
        self.loops: list[scf.ForOp] = []
        self.inside, self.carried = builder, inits
        bounds = [[builder.value(b) for b in (r.lower, r.upper, r.step)] for r in ranges]
        for lower, upper, step in bounds:
            body = Block(arg_types=[IndexType(), *(value.type for value in inits)])
            self.loops.append(self.inside.insert(scf.ForOp(lower, upper, step, self.carried, body)))
            self.inside, self.carried = self.inside.at(InsertPoint.at_end(body)), body.args[1:]
        self.variables = [loop.body.block.args[0] for loop in self.loops]

    def close(self, results: Sequence[SSAValue]) -> Sequence[SSAValue]:
        """Yield the next carried values, and return the results of the whole nest."""
        for loop in reversed(self.loops):
            self.inside.at(InsertPoint.at_end(loop.body.block)).insert(scf.YieldOp(*results))
            results = loop.results
        return results

"""Moving the body of a loop elsewhere: in the loop's place, or into another kind of loop."""

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import Range, read
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.dialects.scf import ForallOp, InParallelOp
from xdsl_ext.dialects.tensor import insert_slice
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.counted import ForNest


def promote_if_one_iteration(loop: Loop, rewriter: PatternRewriter) -> None:
    """Replace a loop by its body if it is known to run exactly once."""
    if all(range.trips == 1 for range in loop.ranges):
        builder = IndexBuilder.before(loop.op, rewriter)
        if isinstance(loop.op, scf.ForOp):
            firsts = [loop.op.lb]
        else:
            firsts = [builder.value(range.lower) for range in loop.ranges]
        rewriter.replace(loop.op, (), _move_body(builder, loop, [*firsts, *loop.inits]))


def forall_to_for(op: ForallOp, rewriter: PatternRewriter) -> Sequence[Operation]:
    """Run the iterations of a forall in order. Returns the loops, outermost first."""
    loop = Loop(op)
    nest = ForNest(IndexBuilder.before(op, rewriter), loop.ranges, loop.inits)
    for new, old in zip(nest.variables, loop.variables, strict=True):
        new.name_hint = old.name_hint
    results = _move_body(nest.inside, loop, [*nest.variables, *nest.carried])
    rewriter.replace(op, (), nest.close(results))
    return nest.loops


def forall_to_parallel(op: ForallOp, rewriter: PatternRewriter) -> Operation:
    """Write a forall that has no shared outputs as an `scf.parallel`."""
    builder, ranges = IndexBuilder.before(op, rewriter), Loop(op).ranges
    bounds = ([builder.value(b) for b in (r.lower, r.upper, r.step)] for r in ranges)
    lower, upper, steps = zip(*bounds, strict=True)
    builder.at(InsertPoint.after(end := op.terminator)).insert(scf.ReduceOp())
    rewriter.erase(end)
    body = rewriter.move_region_contents_to_new_regions(op.body)
    parallel = builder.insert(scf.ParallelOp(lower, upper, steps, body))
    parallel.attributes |= {"mapping": op.mapping} if op.mapping else {}
    rewriter.erase(op)
    return parallel


def parallel_to_for(op: scf.ParallelOp, rewriter: PatternRewriter) -> Sequence[Operation]:
    """Run the iterations of an `scf.parallel` in order. Returns the loops, outermost first."""
    bounds = zip(op.lowerBound, op.upperBound, op.step, strict=True)
    ranges = [Range(*map(read, each)) for each in bounds]
    nest = ForNest(IndexBuilder.before(op, rewriter), ranges, op.initVals)
    results: list[SSAValue] = []
    *_, reduce = op.body.block.ops
    rewriter.inline_block(op.body.block, nest.inside.point, nest.variables)
    for region, *pair in zip(reduce.regions, nest.carried, reduce.operands, strict=True):
        *_, end = region.block.ops
        rewriter.inline_block(region.block, nest.inside.point, pair)
        results += end.operands
        rewriter.erase(end)
    rewriter.erase(reduce)
    rewriter.replace(op, (), nest.close(results))
    return nest.loops


def _move_body(
    builder: IndexBuilder, loop: Loop, arguments: Sequence[SSAValue]
) -> Sequence[SSAValue]:
    """Move the body to the builder's point, and return the next carried values."""
    rewriter, terminator = builder.rewriter, loop.terminator
    carried: dict[SSAValue, SSAValue] = dict(
        zip(loop.carried, arguments[len(loop.variables) :], strict=True)
    )
    inserts = terminator.inserts if isinstance(terminator, InParallelOp) else []
    targets = [insert.dest for insert in inserts]
    for old, new in zip(loop.body.args, arguments, strict=True):
        rewriter.replace_all_uses_with(old, new)
    rewriter.inline_block(loop.body, builder.point)
    for insert, target in zip(inserts, targets, strict=True):
        update = insert_slice(insert.source, carried[target], Slice.of(insert))
        carried[target] = builder.insert(update).result
    results = list(
        carried.values() if isinstance(terminator, InParallelOp) else terminator.operands
    )
    rewriter.erase(terminator)
    return results

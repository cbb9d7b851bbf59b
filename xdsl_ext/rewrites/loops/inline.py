"""Moving the body of a loop elsewhere: in the loop's place, or into a nest of `scf.for`."""

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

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

"""The patterns that the loops and branches of `scf` and `affine` share."""

from collections.abc import Collection

from xdsl.dialects import affine, scf
from xdsl.ir import Attribute, Operation, Region, SSAValue, Use
from xdsl.irdl import IRDLOperation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint
from xdsl.traits import IsTerminator

from xdsl_ext.analysis.effects import ALLOC, READ, effects
from xdsl_ext.analysis.indices import at_most
from xdsl_ext.analysis.indices.reading import same_shape
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.dialects.interfaces import RegionBranch, is_buffer, lookup
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.dialects.scf import ForallOp
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.tensor import ParallelInsertSliceOp
from xdsl_ext.rewrites.canonicalization.editing import (
    cast,
    inline,
    rebuild,
    retype,
    uncast,
    update,
    with_groups,
)
from xdsl_ext.rewrites.canonicalization.patterns import canonical
from xdsl_ext.rewrites.canonicalization.slices import is_in_bounds
from xdsl_ext.rewrites.cleanup.normalization import is_unsigned, trip_count
from xdsl_ext.rewrites.loops.inline import promote_if_one_iteration


@canonical(scf.ForOp, affine.ForOp, ForallOp)
def trivial_loop(op: Operation, rewriter: PatternRewriter) -> None:
    """Remove a loop that never runs, or that runs once and is not mapped to processors."""
    loop = Loop(op)
    if isinstance(op, scf.ForOp) and is_unsigned(op):
        if op.lb is op.ub or (trips := trip_count(op)) == 0:
            rewriter.replace(op, (), loop.inits)
        elif trips == 1:
            point, arguments = InsertPoint.before(op), [op.lb, *loop.inits]
            rewriter.replace(op, (), inline(loop.body, point, rewriter, arguments))
    elif any(at_most(range.upper, range.lower) for range in loop.ranges):
        rewriter.replace(op, (), loop.inits)
    elif not op.properties.get("mapping"):
        promote_if_one_iteration(loop, rewriter)


def erase_iter_args(op: Operation, positions: Collection[int], rewriter: PatternRewriter) -> None:
    """Stop a loop from carrying the values of these unused results. The body sees their inits."""
    assert isinstance(op, IRDLOperation)
    loop = Loop(op)
    kept = [position for position in range(len(op.results)) if position not in positions]
    if isinstance(op, ForallOp):
        for insert in op.terminator.inserts:
            if loop.carried.index(insert.dest) in positions:
                rewriter.erase(insert)
    else:
        update(loop.terminator, rewriter, [loop.terminator.operands[n] for n in kept])
    for argument, init in [(loop.carried[n], loop.inits[n]) for n in positions]:
        rewriter.replace_all_uses_with(argument, init)
        rewriter.erase_block_argument(argument)
    field, _ = op.get_irdl_definition().operands[-1]
    _keep_results(op, kept, rewriter, *with_groups(op, **{field: [loop.inits[n] for n in kept]}))


def _keep_results(
    op: Operation,
    kept: list[int],
    rewriter: PatternRewriter,
    operands: list[SSAValue],
    properties: dict[str, Attribute],
) -> None:
    new = rebuild(op, rewriter, operands, [op.result_types[n] for n in kept], properties)
    results = dict(zip(kept, new.results, strict=True))
    rewriter.replace(op, (), [results.get(result.index) for result in op.results])


@canonical(scf.ForOp, affine.ForOp)
def needless_iter_args(op: scf.ForOp | affine.ForOp, rewriter: PatternRewriter) -> None:
    """Erase the iter args that never change, that equal an earlier one, or that nothing sees."""
    loop, needless = Loop(op), list[int]()
    counted = Loop.of(op)
    runs = bool(op.results and counted and counted.ranges[0].trips)
    first: dict[tuple[SSAValue, SSAValue], int] = {}
    for position, (result, argument) in enumerate(zip(op.results, loop.carried)):
        init, yielded = loop.inits[position], loop.terminator.operands[position]
        if yielded in (argument, init):
            rewriter.replace_all_uses_with(result, init)
        elif (twin := first.get((init, yielded))) is not None:
            rewriter.replace_all_uses_with(result, op.results[twin])
            rewriter.replace_all_uses_with(argument, loop.carried[twin])
        else:
            if runs and not op.is_ancestor(yielded.owner):
                rewriter.replace_all_uses_with(result, yielded)
            if result.first_use is not None or _is_observed(argument):
                first[init, yielded] = position
                continue
        needless.append(position)
    if needless:
        erase_iter_args(op, needless, rewriter)


def _is_observed(value: SSAValue) -> bool:
    """Whether a value may reach an op with an effect, or a terminator such as a return."""
    pending, seen = [value], {value}
    while pending:
        for use in pending.pop().uses:
            if (affected := _affected_by(use)) is None:
                return True
            pending += set(affected) - seen
            seen.update(affected)
    return False


def _affected_by(use: Use) -> list[SSAValue] | None:
    """The values that depend directly on a use. None if it may matter in another way."""
    op = use.operation
    ends = op.has_trait(IsTerminator)
    holder = op.parent_op() if ends else op
    if isinstance(holder, scf.ForOp | affine.ForOp | scf.IfOp | affine.IfOp):
        interface = lookup(holder, RegionBranch)
        assert interface is not None
        targets = [
            branch.targets[branch.positions.index(use.index)]
            for branch in interface.branches(holder)
            if branch.op is op and use.index in branch.positions
        ]
        return targets or None
    is_quiet = not ends and all(effect.kind in (READ, ALLOC) for effect in effects(op))
    return list(op.results) if is_quiet and op.results else None


@canonical(scf.ForOp, affine.ForOp, ForallOp)
def carry_uncast(op: Operation, rewriter: PatternRewriter) -> None:
    """Carry a tensor in the type that it had before a cast, if no iteration changes its shape."""
    loop = Loop(op)
    for position, (result, init) in enumerate(zip(op.results, loop.inits)):
        source = uncast(init)
        if source is init or same_shape(result) is not init or is_buffer(init):
            continue
        if isinstance(op, ForallOp) and not all(
            is_in_bounds(Slice.of(insert), shape_of(source))
            for insert in op.terminator.inserts
            if insert.dest is loop.carried[position]
        ):
            continue
        argument = rewriter.replace_value_with_new_type(loop.carried[position], source.type)
        assert loop.body.first_op is not None
        reads = {use for use in argument.uses if not _is_shared_output(use)}
        vague = cast(argument, init.type, loop.body.first_op, rewriter)
        rewriter.replace_uses_with_if(argument, vague, reads.__contains__)
        if not isinstance(op, ForallOp):
            yielded = list(loop.terminator.operands)
            yielded[position] = cast(yielded[position], source.type, loop.terminator, rewriter)
            update(loop.terminator, rewriter, yielded)
        operands, types = list(op.operands), list(op.result_types)
        operands[loop.first_init + position], types[position] = source, source.type
        retype(op, rewriter, operands, types)
        return


def _is_shared_output(use: Use) -> bool:
    return isinstance(use.operation, ParallelInsertSliceOp) and use.index == 1


def take_branch(op: Operation, region: Region, rewriter: PatternRewriter) -> None:
    """Replace `op` by the ops of the region that is known to run, which may have no block."""
    values = inline(region.block, InsertPoint.before(op), rewriter) if region.blocks else []
    rewriter.replace(op, (), values)


@canonical(scf.IfOp, scf.IndexSwitchOp, affine.IfOp)
def needless_results(op: Operation, rewriter: PatternRewriter) -> None:
    """Erase the results that are unused, or that all the branches agree on."""
    terminators = [
        end for region in op.regions for block in region.blocks if (end := block.last_op)
    ]
    for result, *values in zip(op.results, *(end.operands for end in terminators)):
        if len(set(values)) == 1 and not op.is_ancestor(values[0].owner):
            rewriter.replace_all_uses_with(result, values[0])
    kept = [result.index for result in op.results if result.first_use is not None]
    if len(kept) < len(op.results):
        for end in terminators:
            update(end, rewriter, [end.operands[position] for position in kept])
        _keep_results(op, kept, rewriter, list(op.operands), {})


@canonical(scf.IfOp, affine.IfOp)
def empty_else(op: scf.IfOp | affine.IfOp, rewriter: PatternRewriter) -> None:
    otherwise = op.regions[1]
    first = otherwise.block.first_op if otherwise.blocks else None
    if not op.results and first is not None and first.next_op is None:
        rewriter.erase(first)
        otherwise.erase_block(0)
        rewriter.notify_op_modified(op)

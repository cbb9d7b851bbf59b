"""Running two loops with the same range as one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.dialects.builtin import DenseArrayBase, i32
from xdsl.ir import Operation, OpResult, SSAValue, SSAValues
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter

from xdsl_ext.analysis.dominance import between, is_smaller, outside_uses, precedes
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.dialects.scf import ForallOp, InParallelOp
from xdsl_ext.rewrites.loops.independence import check_independent
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal


@dataclass(frozen=True)
class SiblingFusion:
    target: Loop
    source: Loop
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter) -> Operation:
        """The fused loop stands where `source` did. Its results are those of `target` first.

        The larger loop takes in the smaller, so that a chain of fusions moves each op once.
        """
        mark_noalias(self.noalias, rewriter)
        target, source = self.target, self.source
        small, large = (target, source) if is_smaller(target.op, source.op) else (source, target)
        small_runs_first = precedes(small.op, large.op)
        for variable, old in zip(large.variables, source.variables):
            variable.name_hint = old.name_hint
        if large is target:
            target.op.detach()
            Rewriter.insert_op(target.op, InsertPoint.before(source.op))
            target.op.location = source.op.location
            if (bounds := _bounds(source)) != _bounds(target):
                target.op.operands = [*bounds, *target.inits]
            target.op.properties = dict(source.op.properties)
        large.op.attributes = {}
        variables, at = large.variables, 0 if small is target else len(large.op.results)
        carried, results = _carry(large, at, small.inits)
        end = small.terminator
        point = (
            InsertPoint.at_start(large.body)
            if small_runs_first
            else InsertPoint.before(large.terminator)
        )
        rewriter.inline_block(small.body, point, [*variables, *carried])
        _join(large.terminator, at, end)
        rewriter.erase(end)
        rewriter.replace(small.op, (), results)
        rewriter.notify_op_modified(large.op)
        return large.op


def _bounds(loop: Loop) -> list[SSAValue]:
    return list(loop.op.operands[: loop.first_init])


def _carry(loop: Loop, at: int, inits: Sequence[SSAValue]) -> tuple[list[SSAValue], list[OpResult]]:
    """Let a loop carry more values, from position `at`. Returns their arguments and results."""
    op, first, operands = loop.op, loop.first_init + at, tuple(loop.op.operands)
    start = len(loop.variables) + at
    arguments: list[SSAValue] = [
        loop.body.insert_arg(x.type, start + n) for n, x in enumerate(inits)
    ]
    results = [OpResult(init.type, op, at + n) for n, init in enumerate(inits)]
    for later in op.results[at:]:
        later.index += len(inits)
    op.results = SSAValues((*op.results[:at], *results, *op.results[at:]))
    op.operands = [*operands[:first], *inits, *operands[first:]]
    if isinstance(sizes := op.properties.get("operandSegmentSizes"), DenseArrayBase):
        counts = [*sizes.get_values()[:-1], len(op.results)]
        op.properties["operandSegmentSizes"] = DenseArrayBase.from_list(i32, counts)
    return arguments, results


def _join(terminator: Operation, at: int, other: Operation) -> None:
    """Let a terminator do the work of another too: first, or else last."""
    if isinstance(terminator, InParallelOp) and isinstance(other, InParallelOp):
        block = terminator.region.block
        point = InsertPoint.at_end(block) if at else InsertPoint.at_start(block)
        Rewriter.inline_block(other.region.block, point)
    else:
        yielded = tuple(terminator.operands)
        terminator.operands = [*yielded[:at], *other.operands, *yielded[at:]]


def plan_sibling_fusion(target: Operation, source: Operation) -> SiblingFusion:
    """Plan to move `target` to `source` and run both in one loop."""
    if target is source:
        raise Refusal(source, "target and source need to be different loops")
    if target.parent is not source.parent:
        raise Refusal(source, "target and source are not in the same block")
    _check_values(target, source)
    a, b = Loop.of(target), Loop.of(source)
    if not (a and b and isinstance(source, scf.ForOp | ForallOp) and _shape(a) == _shape(b)):
        reason = "operations cannot be fused: expected two scf.for or scf.forall with equal ranges"
        raise Refusal(target, reason).note(source, "the other op")
    memory = MemoryAnalysis(target)
    check_independent(a, b, memory)
    return SiblingFusion(a, b, memory.assumed)


def _shape(loop: Loop) -> object:
    types = [variable.type for variable in loop.variables]
    return loop.op.name, types, loop.ranges, loop.op.properties.get("mapping")


def _check_values(target: Operation, source: Operation) -> None:
    if precedes(target, source):
        too_early = (inner for op in (*between(target, source), source) for inner in op.walk())
        for user in too_early if target.results else ():
            if any(value.owner is target for value in user.operands):
                reason = "user of results of target should be properly dominated by source"
                raise Refusal(target, reason).note(user, "the user")
        return
    too_late = {source, *between(source, target)}
    for user, value in outside_uses(target):
        if value.owner in too_late:
            what = "operands" if user is target else "values used inside regions"
            reason = f"{what} of target should be properly dominated by source"
            raise Refusal(user, reason).note(value, "defined here")

"""Running two loops with the same range as one."""

from collections.abc import Collection
from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.dominance import follows, is_visible, outside_uses, precedes
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.memory import MemoryAnalysis
from xdsl_ext.dialects.scf import ForallOp, InParallelOp
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.independence import check_independent
from xdsl_ext.rewrites.noalias import mark_noalias
from xdsl_ext.rewrites.refusal import Refusal


@dataclass(frozen=True)
class SiblingFusion:
    target: Loop
    source: Loop
    noalias: Collection[SSAValue]

    def apply(self, rewriter: PatternRewriter) -> Operation:
        """The new loop stands where `source` did. Its results are those of `target` first."""
        mark_noalias(self.noalias, rewriter)
        loops = target, source = self.target, self.source
        inits = [*target.inits, *source.inits]
        body = Block(arg_types=[value.type for value in (*source.variables, *inits)])
        if isinstance(op := source.op, ForallOp):
            bounds = op.lower_bounds, op.upper_bounds, op.steps
            fused = ForallOp(*bounds, inits, Region(body), op.mapping)
        else:
            fused = scf.ForOp(op.operands[0], op.operands[1], op.operands[2], inits, body)
        builder = IndexBuilder.before(op, rewriter)
        builder.insert(fused)
        for variable, old in zip(body.args, source.variables):
            variable.name_hint = old.name_hint
        carried, ends = iter(Loop(fused).carried), [loop.terminator for loop in loops]
        arguments = {
            loop: [*Loop(fused).variables, *(next(carried) for _ in loop.carried)] for loop in loops
        }
        for loop in loops if precedes(target.op, op) else reversed(loops):
            rewriter.inline_block(loop.body, InsertPoint.at_end(body), arguments[loop])
        builder.at(InsertPoint.at_end(body)).insert(_joined(ends))
        for end in ends:
            rewriter.erase(end)
        rewriter.replace(target.op, (), fused.results[: len(target.op.results)])
        rewriter.replace(op, (), fused.results[len(inits) - len(op.results) :])
        return fused


def _joined(terminators: list[Operation]) -> Operation:
    if not isinstance(terminators[0], InParallelOp):
        return scf.YieldOp(*(value for op in terminators for value in op.operands))
    inserts = [
        insert for op in terminators if isinstance(op, InParallelOp) for insert in op.inserts
    ]
    for insert in inserts:
        insert.detach()
    return InParallelOp(inserts)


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
        for user in (use.operation for result in target.results for use in result.uses):
            if target.parent and target.parent.is_ancestor(user) and not follows(user, source):
                reason = "user of results of target should be properly dominated by source"
                raise Refusal(target, reason).note(user, "the user")
        return
    for user, value in outside_uses(target):
        if value.owner.parent is target.parent and not is_visible(value, source):
            what = "operands" if user is target else "values used inside regions"
            reason = f"{what} of target should be properly dominated by source"
            raise Refusal(user, reason).note(value, "defined here")

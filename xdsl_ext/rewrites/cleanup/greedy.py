"""Applying patterns until nothing changes, with folding and the removal of dead code."""

from collections.abc import Hashable, Iterator, Sequence, Set
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IntegerAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.pattern_rewriter import (
    PatternRewriter,
    PatternRewriterListener,
    PatternRewriteWalker,
    RewritePattern,
)
from xdsl.rewriter import InsertPoint
from xdsl.traits import ConstantLike, IsolatedFromAbove, IsTerminator
from xdsl.utils.hints import isa

from xdsl_ext.analysis.dominance import depending_on_cycles
from xdsl_ext.analysis.effects import has_fixed_body, is_dead, is_pure
from xdsl_ext.dialects.folding import fold
from xdsl_ext.dialects.interfaces import lookup
from xdsl_ext.rewrites.cleanup.cse import fingerprint
from xdsl_ext.rewrites.cleanup.dce import erase_unreachable_blocks, erase_unreachable_code


class NotConverged(Exception):
    """The ops were still changing in the last round allowed. The IR is valid."""


def materialize(constant: Attribute | None, type: Attribute) -> arith.ConstantOp | None:
    """The op for a constant that a folder gave, if `arith` has one."""
    if not isa(constant, IntegerAttr | FloatAttr | DenseIntOrFPElementsAttr | DenseResourceAttr):
        return None
    return arith.ConstantOp(constant) if constant.type == type else None


def _replace_if_folded(op: Operation, rewriter: PatternRewriter) -> None:
    folded = None if lookup(op, ConstantLike) else fold(op)
    if not folded or any(isinstance(x, SSAValue) and x.owner is op for x in folded):
        return
    constants: list[Operation] = []
    values: list[SSAValue] = []
    for value, type in zip(folded, op.result_types, strict=True):
        if not isinstance(value, SSAValue):
            if (constant := materialize(value, type)) is None:
                return
            constants.append(constant)
            value = constant.result
        values.append(value)
    rewriter.replace(op, constants, values)


@dataclass
class _Driver(RewritePattern):
    patterns: Sequence[RewritePattern]
    rewriter: PatternRewriter
    rounds_left: int | None
    max_rewrites: int | None
    skipped: Set[Operation]
    rewrites: int = 0

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if self.rewrites == self.max_rewrites or op in self.skipped:
            return
        # A masked op is not the op without its mask, and no other op may come to stand beside it.
        if has_fixed_body(parent := op.parent_op()) and not lookup(parent, IsTerminator):
            return
        if is_dead(op):
            rewriter.erase(op)
        branches_in = op.parent_region() if op.successors else None
        created: list[Operation] = []
        rewriter.operation_insertion_handler.append(created.append)
        if not rewriter.has_done_action:
            _replace_if_folded(op, rewriter)
        for pattern in self.patterns:
            if not rewriter.has_done_action:
                pattern.match_and_rewrite(op, rewriter)
        rewriter.operation_insertion_handler.pop()
        for new in created:
            if isinstance(new.location, UnknownLoc):
                new.location = op.location
        if branches_in and rewriter.has_done_action:
            erase_unreachable_blocks(branches_in, rewriter)
        self.rewrites += rewriter.has_done_action

    def end_round(self, region: Region, _: PatternRewriterListener) -> bool:
        merged = _gather_constants(region, self.rewriter)
        if self.rounds_left is not None:
            self.rounds_left -= 1
            if self.rewrites and self.rounds_left <= 0:
                raise NotConverged
        self.rewrites = 0
        return merged


def apply_greedily(
    root: Operation,
    patterns: Sequence[RewritePattern],
    rewriter: PatternRewriter,
    max_rounds: int | None = None,
    max_rewrites: int | None = None,
    *,
    bottom_up: bool = False,
) -> None:
    """Rewrite the ops inside `root`, at most `max_rewrites` times in each round."""
    erase_unreachable_code(root, rewriter)
    skipped = depending_on_cycles(root)
    for region in root.regions:
        driver = _Driver(patterns, rewriter, max_rounds, max_rewrites, skipped)
        walker = PatternRewriteWalker(
            driver, walk_reverse=bottom_up, listener=rewriter, post_walk_func=driver.end_round
        )
        rewriter.has_done_action |= walker.rewrite_region(region)


def _gather_constants(region: Region, rewriter: PatternRewriter) -> bool:
    """Keep one of each constant, at the start of the region. Returns whether any were merged."""
    kept: dict[Hashable, Operation] = {}
    merged = False
    previous: Operation | None = None
    for op in list(_ops_that_see(region)):
        if op.has_trait(IsolatedFromAbove):
            for inner in op.regions:
                merged |= _gather_constants(inner, rewriter)
        elif op.has_trait(ConstantLike) and is_pure(op):
            if (first := kept.setdefault(fingerprint(op), op)) is not op:
                rewriter.replace(op, (), first.results)
                merged = True
                continue
            entry = region.blocks[0]
            if op.parent is not entry or op.prev_op is not previous:
                op.detach()
                rewriter.insert(
                    op, InsertPoint.after(previous) if previous else InsertPoint.at_start(entry)
                )
            previous = op
    return merged


def _ops_that_see(region: Region) -> Iterator[Operation]:
    """The ops that could use a value defined at the start of the region."""
    for op in (op for block in region.blocks for op in block.ops):
        yield op
        for inner in () if op.has_trait(IsolatedFromAbove) else op.regions:
            yield from _ops_that_see(inner)

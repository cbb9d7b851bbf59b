"""Running perfectly nested loops as one, whose counter is divided to give theirs.

The iterations keep their order, so no dependence is in the way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from xdsl.dialects import affine, arith, scf
from xdsl.dialects.builtin import IndexType, TensorType, UnrankedTensorType
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.affine_values import is_symbol
from xdsl_ext.analysis.indices import Index, Range, maximum, may_wrap
from xdsl_ext.analysis.indices.bounds import INDEX, MAX_COUNT
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.slices import ONE, ZERO
from xdsl_ext.rewrites.cleanup.normalization import normalize
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.counted import empty_like, set_range
from xdsl_ext.rewrites.refusal import Refusal


@dataclass(frozen=True)
class Coalescing:
    op: Operation
    bands: Sequence[Sequence[Loop]]
    """The loops that become one, from the innermost band."""

    def apply(self, rewriter: PatternRewriter) -> Operation:
        """Returns the outermost loop."""
        new = {band[0].op: _coalesce(band, rewriter) for band in self.bands}
        return new.get(self.op, self.op)


def _coalesce(band: Sequence[Loop], rewriter: PatternRewriter) -> Operation:
    outer, inner = band[0], band[-1]
    for loop in band:
        if isinstance(loop.op, scf.ForOp) and _trips(loop) is None:
            normalize(loop.op, rewriter, outer.op)
    builder, ranges = IndexBuilder.before(outer.op, rewriter), [loop.ranges[0] for loop in band]
    counts = [_opaque(builder, _trips(loop) or ZERO) for loop in band]
    periods = [ONE]  # How many iterations of the new loop one of each old loop takes.
    for count in reversed(counts):
        periods.insert(0, _opaque(builder, periods[0] * count))
    total = periods.pop(0)
    # What an outer loop carries stays as it is while the inner ones run, so it is kept apart.
    held = [
        (value, position, period)
        for (loop, next), period in zip(pairwise(band), periods)
        for position, value in enumerate(loop.carried)
        if any(use.operation is not next.op for use in value.uses)
    ]
    new = empty_like(outer, [*outer.inits, *(outer.inits[position] for _, position, _ in held)])
    rewriter.insert(new.op, builder.point)
    set_range(builder.at(InsertPoint.before(new.op)), new, Range(ZERO, total, ONE))
    inside, counter = builder.at(InsertPoint.before(new.terminator)), Index.of(new.variables[0])
    for loop, range, count, period in zip(band, ranges, counts, periods, strict=True):
        number = ZERO if count == ONE or total == ZERO else counter // period
        number = number if loop is outer or number == ZERO else number % count
        if (variable := loop.variables[0]).uses:
            value = inside.value(range.lower + number * range.step)
            value.name_hint = value.name_hint or variable.name_hint
            rewriter.replace_all_uses_with(variable, value)
    kept: list[SSAValue] = []
    for (value, position, period), last in zip(held, new.carried[len(outer.inits) :], strict=True):
        phase = inside.value(ZERO if total == ZERO else counter % period)
        starts = inside.insert(arith.CmpiOp(phase, inside.value(ZERO), "eq"))
        kept.append(inside.insert(_choice(starts.result, new.carried[position], last)).results[0])
        rewriter.replace_all_uses_with(value, kept[-1])
    for old, value in zip(inner.carried, new.carried):
        rewriter.replace_all_uses_with(old, value)
    new.terminator.operands = [*inner.terminator.operands, *kept]
    rewriter.erase(inner.terminator)
    for loop in band:  # Any but the innermost holds only what `normalize` has put there.
        for op in [op for op in loop.body.ops if loop is inner or not _is_nest(op, loop)]:
            op.detach()
            rewriter.insert(op, inside.point)
    rewriter.replace(outer.op, (), new.op.results[: len(outer.op.results)])
    return new.op


def _choice(condition: SSAValue, first: SSAValue, second: SSAValue) -> Operation:
    """An `arith.select` would need tensors of one shape, and would copy each element."""
    if isinstance(first.type, TensorType | UnrankedTensorType):
        return scf.IfOp(condition, [first.type], [scf.YieldOp(first)], [scf.YieldOp(second)])
    return arith.SelectOp(condition, first, second)


def _is_nest(op: Operation, loop: Loop) -> bool:
    return op is loop.terminator or op.next_op is loop.terminator


def _opaque(builder: IndexBuilder, index: Index) -> Index:
    """The index as one value, which is computed outside the new loop."""
    return Index.of(builder.value(index)) if index.terms else index


def _trips(loop: Loop) -> Index | None:
    """How often the loop runs, if its length is an index that cannot wrap."""
    if not loop.ranges or loop.variables[0].type != IndexType():
        return None
    (range,) = loop.ranges
    if range.trips is not None:
        return Index(range.trips)
    length, step = maximum(range.upper, range.lower) - range.lower, range.step.static
    if step is None or step <= 0 or (step * MAX_COUNT > INDEX.greatest and may_wrap(length)):
        return None
    return length.ceildiv(step)


def plan_coalescing(op: Operation) -> Coalescing:
    """Plan to make one loop of each band among the perfectly nested loops that start at `op`."""
    if not isinstance(op, scf.ForOp | affine.ForOp):
        raise Refusal(op, "failed to coalesce: expected an scf.for or an affine.for")
    nest = [Loop(op)]
    while type(inner := nest[-1].body.first_op) is type(op):
        assert inner is not None
        if inner.next_op is not nest[-1].terminator:
            break
        nest.append(Loop(inner))
    bands: list[Sequence[Loop]] = []
    while nest:
        start = next((n for n in range(len(nest) - 1) if _is_band(nest[n:])), len(nest) - 1)
        bands += [nest[start:]] * (len(nest) - start > 1)
        del nest[start:]
    if not bands:
        reason = (
            "failed to coalesce: expected perfectly nested loops that hand on what they carry, "
            "with ranges that do not depend on each other"
        )
        raise Refusal(op, reason)
    return Coalescing(op, bands)


def _is_band(loops: Sequence[Loop]) -> bool:
    for outer, inner in pairwise(loops):
        ends = outer.carried, outer.terminator.operands
        if [*map(tuple, ends)] != [tuple(inner.inits), tuple(inner.op.results)]:
            return False
    for loop in loops:
        bounds = loop.op.operands[: loop.first_init]
        if any(loops[0].op.is_ancestor(value.owner) for value in bounds):
            return False
        if isinstance(loop.op, affine.ForOp):  # Only symbols can be factors and divisors there.
            trips = _trips(loop)
            if trips is None or (trips.terms and not all(map(is_symbol, bounds))):
                return False
    return True

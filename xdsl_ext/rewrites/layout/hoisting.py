"""Computing a `tensor.pad` before its loops, once for each of the values that it takes in them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.dominance import outside_uses
from xdsl_ext.analysis.effects import is_dead, is_movable
from xdsl_ext.analysis.indices import Index, Range, at_most, maximum, read, static_bound
from xdsl_ext.analysis.loops import Loop
from xdsl_ext.analysis.slices import ONE, ZERO
from xdsl_ext.dialects.linalg import TransposeOp
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.dialects.shapes import shape_of, with_shape
from xdsl_ext.dialects.tensor import insert_slice
from xdsl_ext.rewrites.indices import IndexBuilder
from xdsl_ext.rewrites.loops.counted import ForNest
from xdsl_ext.rewrites.refusal import Refusal
from xdsl_ext.rewrites.reshapes import Axis, axes_of, empty


class BackwardSlice:
    """The ops inside a loop that some values are computed by, and the block arguments they use."""

    def __init__(self, loop: Operation, values: Iterable[SSAValue] = ()) -> None:
        self.loop, self.ops, self.arguments = loop, set[Operation](), set[SSAValue]()
        self.add(values)

    def add(self, values: Iterable[SSAValue]) -> None:
        """Refuses an op that touches memory, which the loop might write in between."""
        pending = list(values)
        while pending:
            if (owner := (value := pending.pop()).owner) in self.ops:
                continue
            if owner is self.loop or not self.loop.is_ancestor(owner):
                continue
            if isinstance(owner, Block):
                self.arguments.add(value)
            elif is_movable(owner):
                self.ops.add(owner)
                pending += (used for _, used in outside_uses(owner))
            else:
                refusal = Refusal(
                    self.loop, "the pad depends on memory, so it cannot leave the loop"
                )
                raise refusal.note(owner, "this op has the effect")

    def clone(self, block: Block, builder: IndexBuilder, copies: dict[SSAValue, SSAValue]) -> None:
        """Copy the ops of the slice that lie in a block."""
        for op in [op for op in block.ops if op in self.ops]:
            builder.rewriter.insert(op.clone(copies), builder.point)

    def erase_dead(self, rewriter: PatternRewriter) -> None:
        for op in reversed([op for op in self.loop.walk() if op in self.ops]):
            if is_dead(op):
                rewriter.erase(op)


def always_runs(loop: scf.ForOp) -> bool:
    return at_most(read(loop.lb) + 1, read(loop.ub))


class Table(NamedTuple):
    """The values of a pad, with an outer axis for each loop that it changes in."""

    tensor: SSAValue
    pad: Operation
    loops: Sequence[Operation]


@dataclass(frozen=True)
class PadHoisting:
    pad: tensor.PadOp
    loops: Sequence[scf.ForOp]
    """From the outermost."""
    varying: Sequence[scf.ForOp]
    slice: BackwardSlice
    axes: Sequence[Axis]
    """Those of the table."""
    order: Sequence[int] | None
    """If the table holds each value transposed, the axis of the pad for each of its inner ones."""

    def apply(self, rewriter: PatternRewriter) -> Operation:
        """Returns the new pad."""
        table, builder = self.build_table(rewriter), IndexBuilder.before(self.pad, rewriter)
        value = self._entry(builder, table.tensor, [*map(_iteration, self.varying)])
        if self.order is not None:
            order = [*map(self.order.index, range(len(self.order)))]
            init = empty(builder, [self._inner[axis] for axis in order], value)
            value = builder.insert(TransposeOp(value, init, order), "transposed").results[0]
        rewriter.replace(self.pad, (), [value])
        self.slice.erase_dead(rewriter)
        return table.pad

    def build_table(self, rewriter: PatternRewriter) -> Table:
        builder = IndexBuilder(rewriter, InsertPoint.before(self.loops[0]), self.pad.location)
        copies, loops = dict[SSAValue, SSAValue](), list[Operation]()

        def fill(builder: IndexBuilder, depth: int, table: SSAValue, at: list[Index]) -> SSAValue:
            if depth == len(self.loops):
                return self._store(builder, copies[self.pad.result], table, at)
            loop = self.loops[depth]
            body, bounds = loop.body.block, [copies.get(x, x) for x in loop.operands[:3]]
            if loop in self.varying:
                nest = ForNest(builder, [Range(ZERO, _trips(*bounds), ONE)], [table])
                loops.append(nest.loops[0])
                at = [*at, Index.of(nest.variables[0])]
                copies[body.args[0]] = nest.inside.value(read(bounds[0]) + at[-1] * read(bounds[2]))
                self.slice.clone(body, nest.inside, copies)
                return nest.close([fill(nest.inside, depth + 1, nest.carried[0], at)])[0]
            if always_runs(loop):
                self.slice.clone(body, builder, copies)
                return fill(builder, depth + 1, table, at)
            runs = builder.insert(arith.CmpiOp(bounds[0], bounds[1], "slt"))
            then, otherwise = Block(), Block([scf.YieldOp(table)])
            guard = builder.insert(scf.IfOp(runs, [table.type], Region(then), Region(otherwise)))
            self.slice.clone(body, inside := builder.at(InsertPoint.at_end(then)), copies)
            inside.insert(scf.YieldOp(fill(inside, depth + 1, table, at)))
            return guard.results[0]

        table = fill(builder, 0, blank := empty(builder, self.axes, self.pad.result), [])
        if not blank.uses and isinstance(blank.owner, Operation):
            rewriter.erase(blank.owner)
        pad = copies[self.pad.result].owner
        assert isinstance(pad, Operation)
        return Table(table, pad, loops)

    @property
    def _inner(self) -> Sequence[Axis]:
        return self.axes[len(self.varying) :]

    def _box(self, builder: IndexBuilder, at: Sequence[Index]) -> Slice:
        offsets = [*map(builder.mixed, at), *[0] * len(self._inner)]
        sizes = [*[1] * len(at), *(axis.mixed(builder) for axis in self._inner)]
        return Slice(offsets, sizes, [1] * len(sizes))

    def _entry(self, builder: IndexBuilder, table: SSAValue, at: Sequence[Index]) -> SSAValue:
        if not at:
            return table
        box = self._box(builder, at)
        type = with_shape(self.pad.result.type, [axis.declared for axis in self._inner])
        op = tensor.ExtractSliceOp(table, box.offsets, box.sizes, box.strides, type)
        return builder.insert(op, "padded").result

    def _store(
        self, builder: IndexBuilder, value: SSAValue, table: SSAValue, at: Sequence[Index]
    ) -> SSAValue:
        if self.order is not None:
            op = TransposeOp(value, self._entry(builder, table, at), self.order)
            value = builder.insert(op, "transposed").results[0]
        return (
            builder.insert(insert_slice(value, table, self._box(builder, at))).result
            if at
            else value
        )


def _trips(lower: SSAValue, upper: SSAValue, step: SSAValue) -> Index:
    """It neither fails nor wraps for a loop that is empty, or that is never reached."""
    return (maximum(read(upper), read(lower)) - read(lower)).ceildiv(maximum(read(step), ONE))


def _iteration(loop: scf.ForOp) -> Index:
    """How many iterations have gone before."""
    return (Index.of(loop.body.block.args[0]) - read(loop.lb)) // read(loop.step)


def enclosing_loops(op: Operation) -> list[scf.ForOp]:
    """The `scf.for` ops on indices that lie directly around an op, from the innermost."""
    loops: list[scf.ForOp] = []
    while isinstance(loop := op.parent_op(), scf.ForOp) and Loop.of(loop):
        if not isinstance(loop.lb.type, IndexType):
            break
        loops.append(op := loop)
    return loops


def plan_pad_hoisting(pad: tensor.PadOp, count: int, order: Sequence[int] = ()) -> PadHoisting:
    """Plan to take a pad out of at most this many loops."""
    if not (loops := enclosing_loops(pad)[: max(count, 0)][::-1]):
        raise Refusal(
            pad, "failed to apply: there is no 'scf.for' directly around the pad to leave"
        )
    if order and len(order) != len(shape_of(pad.result)):
        raise Refusal(pad, "failed to apply: the transposition is not of the pad's rank")
    outer, varying = loops[0], list[scf.ForOp]()
    slice = BackwardSlice(outer, pad.results)
    for loop in reversed(loops):
        if loop.body.block.args[0] in slice.arguments:
            varying.insert(0, loop)
        if loop in varying or not always_runs(loop):
            slice.add(loop.operands[:3])
    for loop in loops:
        if slice.arguments.intersection(loop.body.block.args[1:]):
            reason = "failed to apply: the pad depends on a value that a loop updates"
            raise Refusal(pad, reason).note(loop, "this is the loop")

    def invariant(size: Index) -> Index | None:
        """Without the values inside the loops that are known to hold its parts."""
        owners = (value.owner for value in size.values())
        return None if any(map(outer.is_ancestor, owners)) else size.substitute({})

    axes: list[Axis] = []
    for loop in varying:
        trips = _trips(*loop.operands[:3])
        if (size := invariant(trips)) is None and (bound := static_bound(trips)) is not None:
            size = Index(bound)
        if size is None:
            raise Refusal(loop, "failed to apply: the loop's trip count varies and has no bound")
        axes.append(Axis.of(size))
    inner: list[Axis] = []
    for declared, size in axes_of(pad.result):
        if (size := invariant(size)) is None:
            raise Refusal(
                pad, "failed to apply: the padded shape varies from one iteration to the next"
            )
        inner.append(Axis(declared, maximum(size, ZERO) if declared == DYNAMIC_INDEX else size))
    axes += [inner[axis] for axis in order] or inner
    divisors = (divisor for axis in axes for divisor in axis.size.divisors())
    if not all(map(always_runs, loops)) and not all(at_most(1, each) for each in divisors):
        reason = "a loop may not run, and then a size of the new tensor may divide by zero"
        raise Refusal(pad, f"failed to apply: {reason}")
    return PadHoisting(pad, loops, varying, slice, axes, order or None)

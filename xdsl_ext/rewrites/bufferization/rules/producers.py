"""The ops that make a tensor without naming a destination."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

from xdsl.dialects import arith, bufferization, scf, tensor, ub
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xdsl_ext.analysis.effects import is_movable, is_speculatable
from xdsl_ext.analysis.indices import at_most, read
from xdsl_ext.dialects import linalg
from xdsl_ext.dialects.interfaces import ResultShape, lookup
from xdsl_ext.dialects.mixed import Mixed, Slice, join
from xdsl_ext.dialects.shape import ShapeOfOp
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.tensor import GatherOp, GenerateOp
from xdsl_ext.rewrites.bufferization.emitter import Emitter
from xdsl_ext.rewrites.bufferization.liveness import Liveness
from xdsl_ext.rewrites.bufferization.planner import Planner, Runs
from xdsl_ext.rewrites.bufferization.rule import OpT, Rule, rule
from xdsl_ext.rewrites.bufferization.rules.updates import coordinates, slices_shape
from xdsl_ext.rewrites.refusal import Refusal


@dataclass(frozen=True)
class _Size:
    """A size that builds the ops of its arithmetic, for `ResultShape` to compute with."""

    emitter: Emitter
    entry: Mixed = 0

    def value(self, value: Mixed) -> _Size:
        return _Size(self.emitter, value)

    def dim(self, shaped: SSAValue, axis: int) -> _Size:
        return self.value(self.emitter.size(self.emitter.buffer(shaped), axis))

    def __add__(self, other: _Size) -> _Size:
        return self.value(self.emitter.add(self.entry, other.entry))

    def __mul__(self, other: _Size) -> _Size:
        return self.value(self.emitter.multiply(self.entry, other.entry))


class Producer(Rule[OpT]):
    """An op that computes its one result whole."""

    @property
    def result(self) -> SSAValue:
        return self.op.results[0]

    def sizes(self, emitter: Emitter) -> Sequence[Mixed]:
        interface, sizes = lookup(self.op, ResultShape), _Size(emitter)
        return [
            interface.size(self.op, axis, sizes).entry if interface and size < 0 else size
            for axis, size in enumerate(shape_of(self.result))
        ]

    def compute(self, emitter: Emitter, result: SSAValue) -> None:
        """Build the ops that fill the buffer of the result."""

    def analyse(self, liveness: Liveness) -> None:
        for region in self.op.regions:
            liveness.region(region)
        super().analyse(liveness)

    def plan(self, planner: Planner) -> None:
        require_ranked(self.op, self.result)
        target = planner.liveness.target(self.result)
        planner.bind(self.result, planner.place(self.result, target, self.sizes))
        for region in self.op.regions:
            planner.region(region, Runs.APART)

    def rewrite(self, emitter: Emitter) -> None:
        for region in self.op.regions:
            emitter.region(region)
        self.compute(emitter, emitter.buffer(self.result))
        emitter.replace(self.op)


def require_ranked(op: Operation, value: SSAValue) -> None:
    if not isinstance(value.type, TensorType):
        raise Refusal(op, f"cannot bufferize '{op.name}' on the unranked '{value.type}'")


@rule(tensor.EmptyOp, ub.PoisonOp)
class Empty(Producer[OpT]):
    def analyse(self, liveness: Liveness) -> None:
        liveness.empty.add(self.result)

    def plan(self, planner: Planner) -> None:
        require_ranked(self.op, self.result)
        if DYNAMIC_INDEX in shape_of(self.result) and not self.op.operands:
            raise Refusal(self.op, f"cannot bufferize '{self.op.name}' of an unknown shape")
        planner.placeholder(self.result, self.sizes)


@rule(bufferization.AllocTensorOp)
class AllocTensor(Producer[bufferization.AllocTensorOp]):
    """Unlike `tensor.empty`, it asks for a buffer: the first write to it goes there."""

    def plan(self, planner: Planner) -> None:
        result, original = self.result, self.op.copy
        sizes = self.sizes if original is None else planner.views[original]
        space, target = self.op.properties.get("memory_space"), planner.liveness.target(result)
        view = planner.bind(result, planner.allocate(result, sizes, target, space), original)
        if original is None:
            planner.undefined.add(result)
        else:
            planner.copy(original, planner.views[original], view)


@rule(tensor.SplatOp)
class Splat(Producer[tensor.SplatOp]):
    def compute(self, emitter: Emitter, result: SSAValue) -> None:
        emitter.fill(self.op.input, result)


@rule(tensor.FromElementsOp)
class FromElements(Producer[tensor.FromElementsOp]):
    def compute(self, emitter: Emitter, result: SSAValue) -> None:
        positions = product(*map(range, shape_of(result)))
        for element, position in zip(self.op.operands, positions):
            emitter.store(element, result, position)


@rule(ShapeOfOp)
class ShapeOf(Producer[ShapeOfOp]):
    def analyse(self, liveness: Liveness) -> None:
        pass

    def sizes(self, emitter: Emitter) -> Sequence[Mixed]:
        return [emitter.rank(emitter.buffer(self.op.input))]

    def compute(self, emitter: Emitter, result: SSAValue) -> None:
        emitter.store_sizes(emitter.buffer(self.op.input), result)


def _indices(emitter: Emitter, buffer: SSAValue) -> list[SSAValue]:
    """The indices of the current element, inside an elementwise op on `buffer`."""
    return [emitter.value(linalg.IndexOp(axis)) for axis in range(len(shape_of(buffer)))]


def _inline(emitter: Emitter, body: Block, indices: Sequence[SSAValue]) -> SSAValue:
    """Move the body that computes an element from its indices here, and give that element."""
    end = body.last_op
    assert end is not None
    Rewriter.inline_block(body, emitter.point, indices)
    element = end.operands[0]
    Rewriter.erase_op(end)
    return element


@rule(GenerateOp)
class Generate(Producer[GenerateOp]):
    def compute(self, emitter: Emitter, result: SSAValue) -> None:
        with emitter.elementwise([], [result]):
            element = _inline(emitter, self.op.body.block, _indices(emitter, result))
            emitter.insert(linalg.YieldOp(element))


@rule(GatherOp)
class Gather(Producer[GatherOp]):
    def sizes(self, emitter: Emitter) -> Sequence[Mixed]:
        source, indices = map(emitter.buffer, self.op.operands)
        dims = self.op.gather_dims.get_values()
        return slices_shape(emitter, source, indices, dims, len(shape_of(self.result)))

    def compute(self, emitter: Emitter, result: SSAValue) -> None:
        source, indices = map(emitter.buffer, self.op.operands)
        dims, rank = self.op.gather_dims.get_values(), len(shape_of(source))
        with emitter.elementwise([], [result]):
            place = coordinates(emitter, indices, dims, rank, _indices(emitter, result))
            emitter.insert(linalg.YieldOp(emitter.load(source, place)))


def _copy_into(
    emitter: Emitter, source: SSAValue, dest: SSAValue, offsets: Sequence[Mixed], sizes: list[Mixed]
) -> None:
    if 0 not in sizes:  # MLIR takes the offset of an empty slice at the very end for an error.
        emitter.copy_tensor(source, emitter.subview(dest, Slice(offsets, sizes, [1] * len(sizes))))


def _require_size(emitter: Emitter, result: SSAValue, axis: int, size: Mixed) -> None:
    """Check a size that the type of a result states, where its operands do not."""
    if (stated := shape_of(result)[axis]) not in (size, DYNAMIC_INDEX):
        emitter.require(size, "eq", stated, f"dimension {axis} of the result must be {stated}")


@rule(tensor.ConcatOp)
class Concat(Producer[tensor.ConcatOp]):
    def compute(self, emitter: Emitter, result: SSAValue) -> None:
        axis, sizes = self.op.dim.value.data, emitter.sizes(result)
        offsets: list[Mixed] = [0] * len(sizes)
        for part in self.op.inputs:
            sizes[axis] = emitter.size(emitter.buffer(part), axis)
            _copy_into(emitter, part, result, offsets, sizes)
            offsets[axis] = emitter.add(offsets[axis], sizes[axis])
        _require_size(emitter, result, axis, offsets[axis])


@rule(tensor.PadOp)
class Pad(Producer[tensor.PadOp]):
    @property
    def amounts(self) -> tuple[Sequence[Mixed], Sequence[Mixed]]:
        return join(self.op.static_low, self.op.low), join(self.op.static_high, self.op.high)

    def plan(self, planner: Planner) -> None:
        low, high = self.amounts
        self.unsure = [n for n in dict.fromkeys((*low, *high)) if not at_most(0, read(n))]
        if any(isinstance(amount, int) for amount in self.unsure):
            raise Refusal(self.op, "cannot bufferize 'tensor.pad' with negative padding")
        *ops, _ = (body := self.op.region.block).ops
        is_total = all(is_movable(op) and is_speculatable(op) for op in ops)
        self.is_uniform = is_total and not any(argument.uses for argument in body.args)
        super().plan(planner)

    def compute(self, emitter: Emitter, result: SSAValue) -> None:
        source, body = emitter.buffer(self.op.source), self.op.region.block
        (low, high), sizes = self.amounts, emitter.sizes(source)
        ends = [*map(emitter.add, low, sizes)]
        for amount in self.unsure:
            emitter.require(amount, "sge", 0, "the padding is negative")
        for axis, (end, amount) in enumerate(zip(ends, high)):
            _require_size(emitter, result, axis, emitter.add(end, amount))
        if self.is_uniform:
            emitter.fill(_inline(emitter, body, ()), result)
        else:
            self._compute_border(emitter, result, low, ends)
        _copy_into(emitter, self.op.source, result, low, sizes)

    def _compute_border(
        self, emitter: Emitter, result: SSAValue, starts: Sequence[Mixed], ends: Sequence[Mixed]
    ) -> None:
        """Run the body outside the source alone, since it may fail anywhere else."""
        with emitter.elementwise([], [result]) as (old,):
            indices = _indices(emitter, result)
            tests = [emitter.compare(i, "slt", start) for i, start in zip(indices, starts)]
            tests += (emitter.compare(i, "sge", end) for i, end in zip(indices, ends))
            never = emitter.value(arith.ConstantOp.from_int_and_width(0, 1))
            outside = reduce(lambda a, b: emitter.value(arith.OrIOp(a, b)), tests, never)
            border, inside = Block(), Block([scf.YieldOp(old)])
            element = emitter.value(scf.IfOp(outside, [old.type], Region(border), Region(inside)))
            emitter.insert(linalg.YieldOp(element))
            with emitter.at(InsertPoint.at_end(border)):
                emitter.insert(scf.YieldOp(_inline(emitter, self.op.region.block, indices)))

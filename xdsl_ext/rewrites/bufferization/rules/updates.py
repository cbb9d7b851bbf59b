"""The ops that read or update a part of a tensor: elements, slices and vectors."""

from collections.abc import Sequence
from contextlib import ExitStack

from xdsl.dialects import arith, bufferization, tensor, vector
from xdsl.dialects.builtin import IndexType, VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.rewriter import InsertPoint

from xdsl_ext.analysis.indices import read
from xdsl_ext.analysis.masks import mask_sizes
from xdsl_ext.dialects.mixed import Mixed, Slice
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.tensor import ScatterOp
from xdsl_ext.dialects.vector import GatherOp, MaskOp
from xdsl_ext.rewrites.bufferization.emitter import Emitter
from xdsl_ext.rewrites.bufferization.liveness import Liveness, Write
from xdsl_ext.rewrites.bufferization.planner import Planner
from xdsl_ext.rewrites.bufferization.rule import OpT, Rule, rule
from xdsl_ext.rewrites.refusal import Refusal

rule(GatherOp)(Rule)


class Update(Rule[OpT]):
    """An op each of whose results is one of its operands, changed by a write."""

    writes: Sequence[Write] = ()

    def plan(self, planner: Planner) -> None:
        views = [planner.write(write) for write in self.writes]
        for result, view in zip(self.op.results, views):
            planner.bind(result, view)

    def rewrite(self, emitter: Emitter) -> None:
        emitter.replace(self.op)


def _block(indices: Sequence[SSAValue], sizes: Sequence[Mixed] | None = None) -> Slice:
    ones = [1] * len(indices)
    return Slice(tuple(indices), sizes or ones, ones)


@rule(tensor.ExtractOp)
class Extract(Rule[tensor.ExtractOp]):
    def analyse(self, liveness: Liveness) -> None:
        liveness.read(self.op, self.op.tensor, _block(self.op.indices))

    def rewrite(self, emitter: Emitter) -> None:
        emitter.replace(self.op, emitter.load(emitter.buffer(self.op.tensor), self.op.indices))


@rule(tensor.InsertOp)
class Insert(Update[tensor.InsertOp]):
    def analyse(self, liveness: Liveness) -> None:
        write = Write(self.op, self.op.dest, self.op.result, _block(self.op.indices))
        self.writes = [liveness.write(write, reads_dest=False, overwrites=True)]

    def rewrite(self, emitter: Emitter) -> None:
        emitter.store(self.op.scalar, emitter.buffer(self.op.result), self.op.indices)
        emitter.replace(self.op)


@rule(tensor.InsertSliceOp)
class InsertSlice(Update[tensor.InsertSliceOp]):
    def analyse(self, liveness: Liveness) -> None:
        op = self.op
        write = Write(op, op.dest, op.result, Slice.of(op), op.source)
        self.writes = [liveness.write(write, reads_dest=False, overwrites=True)]


@rule(bufferization.MaterializeInDestinationOp)
class Materialize(Update[bufferization.MaterializeInDestinationOp]):
    def analyse(self, liveness: Liveness) -> None:
        op = self.op
        if op.results:
            write = Write(op, op.dest, op.results[0], source=op.source)
            self.writes = [liveness.write(write, reads_dest=False, overwrites=True)]
        else:
            liveness.read(op, op.source)

    def rewrite(self, emitter: Emitter) -> None:
        if not self.op.results:
            emitter.copy_tensor(self.op.source, self.op.dest)
        emitter.replace(self.op)


def coordinates(
    emitter: Emitter,
    indices: SSAValue,
    dims: Sequence[int],
    rank: int,
    position: Sequence[SSAValue],
) -> list[Mixed]:
    """The element of a gathered or scattered tensor of this rank for a `position` in its slices."""
    batch = len(shape_of(indices)) - 1
    rest = list[Mixed](position[batch:])
    keeps_dims = len(rest) == rank
    for number, dim in enumerate(dims):
        index = emitter.load(indices, [*position[:batch], number])
        if not isinstance(index.type, IndexType):
            index = emitter.value(arith.IndexCastOp(index, IndexType()))
        rest[dim : dim + keeps_dims] = [index]
    return rest


@rule(ScatterOp)
class Scatter(Update[ScatterOp]):
    def analyse(self, liveness: Liveness) -> None:
        op = self.op
        liveness.read(op, op.source)
        liveness.read(op, op.indices)
        self.writes = [liveness.write(Write(op, op.dest, op.result), reads_dest=False)]

    def rewrite(self, emitter: Emitter) -> None:
        op, dims = self.op, self.op.scatter_dims.get_values()
        source, dest, indices = map(emitter.buffer, (op.source, op.result, op.indices))
        rank, sizes = len(shape_of(dest)), emitter.sizes(source)
        wanted = slices_shape(emitter, dest, indices, dims, len(sizes))
        emitter.require_sizes(source, wanted, "the slices do not fit the destination")
        with ExitStack() as nest:
            position = [nest.enter_context(emitter.loop(size)) for size in sizes]
            place = coordinates(emitter, indices, dims, rank, position)
            emitter.store(emitter.load(source, position), dest, place)
        emitter.replace(op)


def slices_shape(
    emitter: Emitter, whole: SSAValue, indices: SSAValue, dims: Sequence[int], rank: int
) -> list[Mixed]:
    """The sizes of the slices, of this rank, that are gathered from or scattered to `whole`."""
    batch, sizes = emitter.sizes(indices)[:-1], list(enumerate(emitter.sizes(whole)))
    if len(batch) + len(sizes) == rank:
        return batch + [1 if dim in dims else size for dim, size in sizes]
    return batch + [size for dim, size in sizes if dim not in dims]


@rule(vector.TransferReadOp, vector.TransferWriteOp, MaskOp)
class Transfer(Update[Operation]):
    """A vector transfer, or a `vector.mask` around a transfer or a gather."""

    @property
    def inner(self) -> Operation:
        return self.op.masked if isinstance(self.op, MaskOp) else self.op

    def analyse(self, liveness: Liveness) -> None:
        match inner := self.inner:
            case vector.TransferWriteOp():
                part, is_exact = _transferred(inner, inner.vector)
                write = Write(self.op, inner.source, self.op.results[0], part)
                is_exact &= inner is self.op
                self.writes = [liveness.write(write, reads_dest=False, overwrites=is_exact)]
            case vector.TransferReadOp():
                liveness.read(self.op, inner.source, _transferred(inner, inner.result)[0])
            case GatherOp():
                super().analyse(liveness)
            case _:
                raise Refusal(inner, f"cannot bufferize '{inner.name}' under a mask")

    def rewrite(self, emitter: Emitter) -> None:
        op, inner = self.op, self.inner
        written = {write.dest: write.result or write.dest for write in self.writes}
        operands = [emitter.buffer(written.get(value, value)) for value in inner.operands]
        with emitter.at(InsertPoint.before(inner), inner):
            emitter.rebuild(inner, operands)
        if inner is not op and self.writes:
            assert inner.next_op is not None
            inner.next_op.operands = []
            emitter.rebuild(op, op.operands)


def _transferred(
    op: vector.TransferReadOp | vector.TransferWriteOp, values: SSAValue
) -> tuple[Slice | None, bool]:
    """The elements that a transfer may reach, and whether no mask leaves out any of those.

    None if only the processor knows how many they are.
    """
    if isinstance(values.type, VectorType) and values.type.get_num_scalable_dims():
        return None, False
    pairs = zip(op.permutation_map.data.results, shape_of(values))
    lanes = {index.position: size for index, size in pairs if isinstance(index, AffineDimExpr)}
    active = _active_sizes(op.mask) if op.mask and lanes else None
    sizes = dict[int, Mixed](zip(sorted(lanes), active) if active else lanes)
    part = _block(op.indices, [sizes.get(dim, 1) for dim in range(len(op.indices))])
    return part, not op.mask or bool(active)


def _active_sizes(mask: SSAValue) -> Sequence[Mixed] | None:
    """Those of a mask that is a box, if each is a constant or a value of the IR."""
    if (sizes := mask_sizes(mask)) is None:
        return None
    given = mask.owner.operands if isinstance(mask.owner, vector.CreateMaskOp) else ()
    values = {read(operand): operand for operand in given}
    if any(size.terms and size not in values for size in sizes):
        return None
    return [values[size] if size.terms else size.constant for size in sizes]

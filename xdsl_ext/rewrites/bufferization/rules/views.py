"""The ops that touch no element: slices, casts, reshapes and questions about the shape."""

from abc import ABC, abstractmethod

from xdsl.dialects import memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Attribute, Operation

from xdsl_ext.analysis.indices import read
from xdsl_ext.dialects.bufferization import DeallocTensorOp
from xdsl_ext.dialects.memref import ReshapeOp
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.dialects.shape import ToExtentTensorOp
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.dialects.tensor import RankOp
from xdsl_ext.rewrites.bufferization import layouts
from xdsl_ext.rewrites.bufferization.buffers import View
from xdsl_ext.rewrites.bufferization.emitter import Emitter
from xdsl_ext.rewrites.bufferization.liveness import Hint, Liveness, Write
from xdsl_ext.rewrites.bufferization.planner import Planner
from xdsl_ext.rewrites.bufferization.rule import OpT, Rule, rule
from xdsl_ext.rewrites.bufferization.subsets import sizes_of


@rule(DeallocTensorOp)
class Silent(Rule[OpT]):
    """An op that reads nothing, and of which nothing remains but the steps of the plan."""

    def analyse(self, liveness: Liveness) -> None:
        pass

    def rewrite(self, emitter: Emitter) -> None:
        emitter.replace(self.op)


@rule(tensor.DimOp)
class Dim(Silent[tensor.DimOp]):
    def plan(self, planner: Planner) -> None:
        self.axis = read(self.op.index).static

    def rewrite(self, emitter: Emitter) -> None:
        source = emitter.buffer(self.op.source)
        if self.axis is not None and 0 <= self.axis < len(shape_of(source)):
            size = emitter.index(emitter.size(source, self.axis))
        else:
            size = emitter.value(memref.DimOp(source, self.op.index))
        emitter.replace(self.op, size)


@rule(RankOp)
class Rank(Silent[RankOp]):
    def rewrite(self, emitter: Emitter) -> None:
        emitter.replace(self.op, emitter.index(emitter.rank(emitter.buffer(self.op.tensor))))


@rule(tensor.ExtractSliceOp)
class ExtractSlice(Silent[tensor.ExtractSliceOp]):
    def analyse(self, liveness: Liveness) -> None:
        if liveness.is_read(self.op.result):
            liveness.read(self.op, self.op.source, Slice.of(self.op))

    def plan(self, planner: Planner) -> None:
        source, result = self.op.source, self.op.result
        planner.bind(
            result, planner.slice(planner.views[source], Slice.of(self.op), result), source
        )


@rule(tensor.CastOp, ToExtentTensorOp)
class Cast(Silent[Operation]):
    def analyse(self, liveness: Liveness) -> None:
        (source,), (result,) = self.op.operands, self.op.results
        if liveness.is_read(result):
            liveness.read(self.op, source)
            liveness.prefer(self.op, source, liveness.target(result))

    def plan(self, planner: Planner) -> None:
        (source,), (result,) = self.op.operands, self.op.results
        is_ranked = isinstance(layouts.dense_type(result.type), MemRefType)
        view = planner.views[source] if is_ranked else planner.dense(source)
        planner.bind(result, planner.cast(view, result), source)


class _Reshape(Rule[OpT], ABC):
    """Gives the same elements in another shape: as a view, or if the layout forbids, of a copy."""

    @abstractmethod
    def allows(self, source: layouts.BufferType) -> bool: ...

    @abstractmethod
    def result_type(self, source: Attribute) -> layouts.BufferType: ...

    def analyse(self, liveness: Liveness) -> None:
        source, result = self.op.operands[0], self.op.results[0]
        if liveness.is_read(result):
            liveness.read(self.op, source)
            target = liveness.target(result)
            liveness.prefer(self.op, source, Hint.IN_PLACE if isinstance(target, Write) else target)

    def plan(self, planner: Planner) -> None:
        source, result = self.op.operands[0], self.op.results[0]
        view = planner.views[source]
        self.source = view = view if self.allows(view.type) else planner.clone(source, view)
        subset, type = view.subset.reshaped(sizes_of(result)), self.result_type(view.type)
        planner.bind(result, View(view.buffer, subset, type, planner.block), source)


@rule(tensor.CollapseShapeOp, tensor.ExpandShapeOp)
class Reassociate(_Reshape[tensor.CollapseShapeOp | tensor.ExpandShapeOp]):
    @property
    def groups(self) -> layouts.Groups:
        return [[axis.value.data for axis in group] for group in self.op.reassociation]

    @property
    def expands(self) -> bool:
        return isinstance(self.op, tensor.ExpandShapeOp)

    def allows(self, source: layouts.BufferType) -> bool:
        return self.expands or layouts.can_collapse(source, self.groups)

    def result_type(self, source: Attribute) -> layouts.BufferType:
        infer = layouts.expanded if self.expands else layouts.collapsed
        return infer(source, self.groups, shape_of(self.op.result))

    def rewrite(self, emitter: Emitter) -> None:
        op, source = self.op, emitter.memrefs[self.source]
        new = (memref.ExpandShapeOp if self.expands else memref.CollapseShapeOp).create(
            operands=[source, *op.operands[1:]],
            result_types=[self.result_type(source.type)],
            properties=op.properties,
        )
        may_fail = self.expands and DYNAMIC_INDEX in (*shape_of(source), *shape_of(op.result))
        view = emitter.value(new, op.result.name_hint, optional=not may_fail)
        emitter.memrefs[self.views[op.result]] = view
        emitter.replace(op)


@rule(tensor.ReshapeOp)
class Reshape(_Reshape[tensor.ReshapeOp]):
    def allows(self, source: layouts.BufferType) -> bool:
        return layouts.is_dense(source)

    def result_type(self, source: Attribute) -> layouts.BufferType:
        return layouts.dense_type(self.op.result.type)

    def analyse(self, liveness: Liveness) -> None:
        super().analyse(liveness)
        liveness.read(self.op, self.op.shape)

    def rewrite(self, emitter: Emitter) -> None:
        op, source = self.op, emitter.memrefs[self.source]
        new = ReshapeOp(source, emitter.buffer(op.shape), self.result_type(source.type))
        emitter.memrefs[self.views[op.result]] = emitter.value(new, op.result.name_hint)
        emitter.replace(op)

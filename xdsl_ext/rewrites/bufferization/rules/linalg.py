"""The ops that take memrefs as they take tensors: those of `linalg`, and `Bufferizable` ones."""

from xdsl.ir import Operation
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr

from xdsl_ext.dialects.extension import Bufferizable
from xdsl_ext.dialects.interfaces import DestinationStyle, lookup
from xdsl_ext.dialects.linalg import SoftmaxOp
from xdsl_ext.dialects.linalg.model import Structured
from xdsl_ext.dialects.linalg.structured import StructuredOp
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.bufferization.emitter import Emitter
from xdsl_ext.rewrites.bufferization.layouts import is_tensor
from xdsl_ext.rewrites.bufferization.liveness import Hint, Liveness, Write
from xdsl_ext.rewrites.bufferization.planner import Planner, Runs
from xdsl_ext.rewrites.bufferization.rule import OpT, rule
from xdsl_ext.rewrites.bufferization.rules.updates import Update
from xdsl_ext.rewrites.refusal import Refusal


def _inits(op: Operation) -> range:
    style = lookup(op, DestinationStyle)
    return style.positions(op) if style else range(0)


class _InPlaceOfInits(Update[OpT]):
    def rewrite(self, emitter: Emitter) -> None:
        op = self.op
        for region in op.regions:
            emitter.region(region)
        results = dict(zip(_inits(op), op.results))
        emitter.rebuild(op, [emitter.buffer(results.get(*each)) for each in enumerate(op.operands)])


@rule(Bufferizable)
class AnyUpdate(_InPlaceOfInits[Operation]):
    """It may read any element of any operand at any time, and may leave some of an init alone."""

    def analyse(self, liveness: Liveness) -> None:
        op, inits = self.op, _inits(self.op)
        updated = [op.operands[n] for n in inits if is_tensor(op.operands[n])]
        is_tied = [op.operand_types[n] for n in inits] == [*op.result_types]
        if (updated or any(map(is_tensor, op.results))) and not is_tied:
            raise Refusal(op, "to be bufferized, it must have one result for each of its inits")
        if op.regions:
            raise Refusal(op, "to be bufferized, it must have no regions")
        self.writes = [liveness.write(Write(op, *pair)) for pair in zip(updated, op.results)]
        for number, value in enumerate(op.operands):
            if is_tensor(value) and number not in inits:
                liveness.read(op, value)


@rule(SoftmaxOp)
class Softmax(_InPlaceOfInits[SoftmaxOp]):
    def analyse(self, liveness: Liveness) -> None:
        op = self.op
        liveness.read(op, op.input)
        self.writes = [liveness.write(Write(op, op.output, op.results[0]), overwrites=True)]


@rule(StructuredOp)
class StructuredRule(_InPlaceOfInits[Operation]):
    def analyse(self, liveness: Liveness) -> None:
        op, model = self.op, Structured.of(self.op)
        assert model is not None
        liveness.region(op.regions[0])
        self.writes = []
        for number, result in enumerate(op.results, len(model.inputs)):
            overwrites = not model.reads(number) and _covers(model, number)
            write = Write(op, op.operands[number], result)
            self.writes.append(liveness.write(write, overwrites=overwrites))
        is_pointwise = len(op.results) == 1 and _visits_once(model, -1)
        for number, value in enumerate(model.inputs):
            if is_tensor(value) and model.reads(number):
                in_step = is_pointwise and model.maps[number] == model.maps[-1]
                liveness.read(op, value, in_step=in_step)
                if in_step and liveness.target(op.results[0]) not in (None, Hint.OWNED):
                    liveness.prefer(op, value, Hint.IN_PLACE)

    def plan(self, planner: Planner) -> None:
        super().plan(planner)
        planner.region(self.op.regions[0], Runs.APART)


def _loops(model: Structured, operand: int) -> list[int] | None:
    """The distinct loops that index the dimensions of an operand, but for those of size 1."""
    loops: list[int] = []
    for index, size in zip(model.maps[operand].results, shape_of(model.operands[operand])):
        if isinstance(index, AffineDimExpr) and index.position not in loops:
            loops.append(index.position)
        elif (index, size) != (AffineConstantExpr(0), 1):
            return None
    return loops


def _covers(model: Structured, operand: int) -> bool:
    """Whether some iteration reaches each element of an operand."""
    loops, extents = _loops(model, operand), enumerate(model.static_extents)
    return loops is not None and all(extent for loop, extent in extents if loop not in loops)


def _visits_once(model: Structured, operand: int) -> bool:
    loops = _loops(model, operand)
    return loops is not None and len(loops) == model.num_loops

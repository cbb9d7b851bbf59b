"""Loops that carry tensors."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from xdsl.dialects import scf
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import BlockArgument, Operation, SSAValue

from xdsl_ext.analysis.slices import Box
from xdsl_ext.dialects.interfaces import SequentialLoop
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.dialects.scf.forall import ForallOp, InParallelOp
from xdsl_ext.dialects.shapes import shape_of
from xdsl_ext.rewrites.bufferization.buffers import Buffer, View
from xdsl_ext.rewrites.bufferization.coverage import swept
from xdsl_ext.rewrites.bufferization.emitter import Emitter
from xdsl_ext.rewrites.bufferization.layouts import is_tensor
from xdsl_ext.rewrites.bufferization.liveness import Hint, Liveness, Write
from xdsl_ext.rewrites.bufferization.planner import Planner, Runs
from xdsl_ext.rewrites.bufferization.rule import Rule, rule
from xdsl_ext.rewrites.bufferization.rules.branches import exits
from xdsl_ext.rewrites.bufferization.subsets import Subset, sizes_of

COPIED_ELEMENTS = 1024
"""A yielded tensor of at most this size is copied to its iter arg, rather than allocated anew."""


@dataclass(eq=False)
class _Carried:
    position: int
    init: SSAValue
    argument: BlockArgument
    result: SSAValue
    yielded: SSAValue


@rule(SequentialLoop)
class For(Rule[Operation]):
    """A tensor that the body leaves in the place of its iter arg is not carried at all.

    Any other is carried as an allocation, which each iteration receives and hands on.
    """

    def analyse(self, liveness: Liveness) -> None:
        op, region = self.op, self.op.regions[0]
        body, self.first = region.block, len(op.operands) - len(op.results)
        assert body.last_op is not None
        arguments = body.args[len(body.args) - len(op.results) :]
        slots = zip(op.operands[self.first :], arguments, op.results, body.last_op.operands)
        self.carried = [_Carried(n, *slot) for n, slot in enumerate(slots) if is_tensor(slot[0])]
        self.exits = exits(liveness, region)
        changing = [each for each in self.carried if each.yielded is not each.argument]
        self.yields = {each: Write(body.last_op, each.argument, None) for each in changing}
        for each, target in self.yields.items():
            liveness.prefer(target.op, each.yielded, target)
        liveness.region(region)
        self.writes: dict[_Carried, Write] = {}
        for each in self.carried:
            if each in self.yields:
                covered = swept(_blindly_covered(liveness, each), body.args[: -len(op.results)])
                write = Write(op, each.init, each.result, covered=covered)
                self.writes[each] = liveness.write(write, reads_dest=covered is None)
            else:
                liveness.read(op, each.init)
                liveness.prefer(op, each.init, liveness.target(each.result))

    def plan(self, planner: Planner) -> None:
        region = self.op.regions[0]
        self.starts = {each: planner.write(write) for each, write in self.writes.items()}
        for each in self.carried:
            if start := self.starts.get(each):
                root = planner.root(each.argument, Buffer(region), start.type)
                planner.views[self.yields[each]] = root
            else:
                for value in (each.argument, each.result):
                    planner.bind(value, planner.views[each.init], each.init)
        kept = planner.used_later(list(self.starts.values()))
        planner.region(region, Runs.IN_SEQUENCE)
        self.owned = [each for each in self.starts if not self._stays_in_place(planner, each)]
        for each, start in self.starts.items():
            if each in self.owned:
                planner.roots[each.argument].buffer.owner = region
                planner.receive(each.result)
            else:
                planner.bind(each.result, start)
        for exit in self.exits:
            exit.hand_over(planner, (each.position for each in self.owned))
        kept.update(start.buffer for each, start in self.starts.items() if each not in self.owned)
        inits = planner.hand_over(((each.init, self.starts[each]) for each in self.owned), kept)
        self.starts.update(zip(self.owned, inits))

    def _stays_in_place(self, planner: Planner, each: _Carried) -> bool:
        """Whether the body yields the view of an iter arg, if need be after a copy to it."""
        (exit,), place = self.exits, planner.roots[each.argument]
        if (view := exit.view(each.position)).is_same(place):
            return True
        if any(place.buffer in other.buffer.memory for other in exit.views.values()):
            return False
        shape = shape_of(each.yielded)
        is_small = DYNAMIC_INDEX not in shape and prod(shape) <= COPIED_ELEMENTS
        with planner.at(exit.op, exit.steps):
            is_worth_a_copy = is_small or not planner.is_movable(view)
        if stays := is_worth_a_copy and planner.fits(each.yielded, place):
            exit.copy_to(planner, each.position, place)
        return stays

    def rewrite(self, emitter: Emitter) -> None:
        op = self.op
        operands: list[SSAValue | None] = [None if is_tensor(v) else v for v in op.operands]
        for each in self.carried:
            if each in self.owned:
                operands[self.first + each.position] = emitter.give(self.starts[each])
                emitter.argument(each.argument)
            else:
                emitter.drop_argument(each.argument, emitter.buffer(each.result))
        emitter.region(op.regions[0])
        emitter.rebuild_with_allocations(op, operands, (each.result for each in self.owned))


def _blindly_covered(liveness: Liveness, each: _Carried) -> Box | None:
    """What an iteration overwrites of an iter arg, provided that it reads none of it."""
    write = liveness.writes.get(each.yielded)
    if write is None or write.dest is not each.argument or len(liveness.reads[each.yielded]) > 1:
        return None
    is_blind = all(read is write.read for read in liveness.reads[each.argument])
    return write.covered if is_blind else None


@rule(scf.WhileOp)
class While(Rule[scf.WhileOp]):
    """Each tensor is carried as an allocation."""

    def analyse(self, liveness: Liveness) -> None:
        self.exits = exits(liveness, *self.op.regions)
        for exit in self.exits:
            exit.prefer(liveness, Hint.OWNED)
        for region in reversed(self.op.regions):
            liveness.region(region)
        super().analyse(liveness)
        for value in self.op.operands:
            liveness.prefer(self.op, value, Hint.OWNED)

    def plan(self, planner: Planner) -> None:
        inits = [(value, planner.views[value]) for value in self.op.operands if is_tensor(value)]
        self.inits = planner.hand_over(inits, planner.used_later([view for _, view in inits]))
        for region in self.op.regions:
            for argument in filter(is_tensor, region.block.args):
                planner.receive(argument, region)
            planner.region(region, Runs.IN_SEQUENCE)
        for exit in self.exits:
            exit.hand_over(planner)
        for result in filter(is_tensor, self.op.results):
            planner.receive(result)

    def rewrite(self, emitter: Emitter) -> None:
        op, inits = self.op, map(emitter.give, self.inits)
        operands = [next(inits) if is_tensor(value) else value for value in op.operands]
        for region in op.regions:
            for argument in filter(is_tensor, region.block.args):
                emitter.argument(argument)
            emitter.region(region)
        emitter.rebuild_with_allocations(op, operands, filter(is_tensor, op.results))


@rule(InParallelOp)
class InParallel(Rule[InParallelOp]):
    """Its inserts become copies at the end of the body, where they are needed at all."""

    def analyse(self, liveness: Liveness) -> None:
        self.writes = [
            Write(self.op, op.dest, None, Slice.of(op), op.source, origin=op)
            for op in self.op.inserts
        ]
        for write in self.writes:
            liveness.write(write, reads_dest=False, overwrites=True)

    def plan(self, planner: Planner) -> None:
        for write in self.writes:
            planner.write_shared(write)

    def rewrite(self, emitter: Emitter) -> None:
        for op in self.op.inserts:
            emitter.replace(op)


@rule(ForallOp)
class Forall(Rule[ForallOp]):
    """An iteration may write only the slices that it inserts.

    If it reads an output anywhere else, it reads the init, and the output starts as a copy of that.
    """

    def analyse(self, liveness: Liveness) -> None:
        op = self.op
        liveness.region(op.body)
        last = liveness.rules[op.body.block][-1:] if op.body in liveness.blocks else ()
        inserts = [write for rule in last if isinstance(rule, InParallel) for write in rule.writes]
        self.outputs: list[_Shared] = []
        for init, argument, result in zip(op.outputs, op.output_arguments, op.results):
            own = [write for write in inserts if write.dest is argument]
            whole = Subset(sizes_of(argument))
            private = [whole.sliced(write.box) for write in own]
            parts = (whole.sliced(None if r.update else r.box) for r in liveness.reads[argument])
            is_local = all(any(mine.contains(part) for mine in private) for part in parts)
            is_blind = len(own) == 1 and not (is_local and liveness.is_read(argument))
            covered = swept(own[0].covered, op.induction_variables) if is_blind else None
            write = Write(op, init, result, covered=covered)
            liveness.write(write, reads_dest=covered is None)
            if not is_local:
                liveness.read(op, init)
            self.outputs.append(_Shared(argument, write, own, private, is_local))

    def plan(self, planner: Planner) -> None:
        starts = [planner.write(output.write) for output in self.outputs]
        self.shared: list[View] = []
        for output, start, result in zip(self.outputs, starts, self.op.results):
            argument, init = output.argument, output.write.dest
            buffer = Buffer(self.op.body, private=output.private)
            shared = View(buffer, Subset(sizes_of(argument)), start.type, self.op.body.block)
            self.shared.append(shared)
            planner.views.update(dict.fromkeys(output.inserts, shared))
            planner.bind(argument, shared if output.is_local else planner.views[init], init)
            planner.bind(result, start)
        planner.region(self.op.body, Runs.IN_PARALLEL)

    def rewrite(self, emitter: Emitter) -> None:
        op = self.op
        for argument, shared, result in zip(op.output_arguments, self.shared, op.results):
            emitter.memrefs[shared] = emitter.buffer(result)
            emitter.drop_argument(argument, emitter.buffer(result))
        emitter.region(op.body)
        emitter.rebuild(op, [None if is_tensor(value) else value for value in op.operands])


@dataclass(frozen=True)
class _Shared:
    """An output of a parallel loop."""

    argument: BlockArgument
    write: Write
    inserts: list[Write]
    private: list[Subset]
    """What an iteration inserts."""
    is_local: bool
    """Whether an iteration reads nothing else of it."""

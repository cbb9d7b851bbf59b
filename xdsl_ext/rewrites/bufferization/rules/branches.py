"""Terminators, and the ops that run one of their regions once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from xdsl.dialects import cf
from xdsl.dialects.builtin import DenseArrayBase, i32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from xdsl_ext.rewrites.bufferization import layouts
from xdsl_ext.rewrites.bufferization.buffers import Buffer, Steps, View
from xdsl_ext.rewrites.bufferization.emitter import Emitter
from xdsl_ext.rewrites.bufferization.layouts import is_tensor
from xdsl_ext.rewrites.bufferization.liveness import Hint, Liveness, Target
from xdsl_ext.rewrites.bufferization.planner import Planner, Runs
from xdsl_ext.rewrites.bufferization.rule import Rule, rule
from xdsl_ext.rewrites.bufferization.subsets import Subset, sizes_of

if TYPE_CHECKING:
    from xdsl_ext.rewrites.bufferization.program import Program

BORROWED = 8
"""Of how many buffers a result may be any, so that planning takes linear time."""


class Exit(Rule[Operation]):
    """A terminator that leaves its region. The rule of the op around it says what it passes on."""

    def __init__(self, op: Operation, program: Program):
        super().__init__(op, program)
        self.tensors = {n: value for n, value in enumerate(op.operands) if is_tensor(value)}
        self.borrowed: dict[int, View] = {}
        self._given: dict[int, View] = {}

    def view(self, position: int) -> View:
        return self.views[self.tensors[position]]

    def prefer(self, liveness: Liveness, target: Target) -> None:
        for value in self.tensors.values():
            liveness.prefer(self.op, value, target)

    def hand_over(self, planner: Planner, positions: Iterable[int] | None = None) -> None:
        """Pass on these tensors, or all, as allocations. The rest are borrowed or dropped."""
        positions = list(self.tensors if positions is None else positions)
        with planner.at(self.op, self.steps):
            views = planner.hand_over((self.tensors[n], self.view(n)) for n in positions)
        self._given = dict(zip(positions, views))

    def copy_to(self, planner: Planner, position: int, dest: View) -> None:
        with planner.at(self.op, self.steps):
            planner.copy(self.tensors[position], self.view(position), dest)

    def rewrite(self, emitter: Emitter) -> None:
        self.buffers = {n: emitter.give(view) for n, view in self._given.items()}
        self.buffers |= {n: emitter.memrefs[view] for n, view in self.borrowed.items()}
        self._operands = tuple(self.op.operands)
        self.update()

    def update(self) -> None:
        """Give the terminator `buffers` in the place of its tensors."""
        operands = (self.buffers.get(n, value) for n, value in enumerate(self._operands))
        kept = (n in self.buffers or n not in self.tensors for n in range(len(self._operands)))
        self.op.operands = [value for value, is_kept in zip(operands, kept) if is_kept]


def exits(liveness: Liveness, *regions: Region) -> list[Exit]:
    """The terminators by which tensors leave these regions."""
    blocks = (block for region in regions for block in liveness.blocks.get(region, ()))
    last = (rule for block in blocks for rule in liveness.rules[block][-1:])
    return [rule for rule in last if isinstance(rule, Exit)]


@rule(cf.BranchOp, cf.ConditionalBranchOp, cf.SwitchOp)
class Jump(Rule[Operation]):
    """Each tensor argument of a block is an allocation that its predecessors hand over."""

    @property
    def edges(self) -> list[tuple[Block, Sequence[SSAValue]]]:
        counts = [len(block.args) for block in self.op.successors]
        passed = iter(self.op.operands[len(self.op.operands) - sum(counts) :])
        return [(b, list(islice(passed, n))) for b, n in zip(self.op.successors, counts)]

    def analyse(self, liveness: Liveness) -> None:
        super().analyse(liveness)
        for value in self.op.operands:
            liveness.prefer(self.op, value, Hint.OWNED)

    def plan(self, planner: Planner) -> None:
        self.passed: list[tuple[Block, Sequence[SSAValue], Steps, list[View]]] = []
        for block, values in self.edges:
            live = (planner.views[value] for value in planner.liveness.live_in[block])
            kept = (buffer for view in live for buffer in view.buffer.memory)
            steps: Steps = []
            with planner.at(self.op, steps):
                tensors = ((value, planner.views[value]) for value in values if is_tensor(value))
                self.passed.append((block, values, steps, planner.hand_over(tensors, kept)))

    def rewrite(self, emitter: Emitter) -> None:
        op, region = self.op, self.op.parent_region()
        assert region is not None and op.parent is not None
        count = len(op.operands) - sum(len(values) for _, values, _, _ in self.passed)
        operands: list[SSAValue | None] = list(op.operands[:count])
        successors: list[Block] = []
        for block, values, steps, views in self.passed:
            # What is copied or handed over on one edge alone needs a block on that edge.
            edge = Block() if views and len(self.passed) > 1 else None
            with emitter.at(InsertPoint.at_end(edge) if edge else emitter.point):
                emitter.steps(steps)
                buffers = iter([*map(emitter.give, views)])
                arguments = [next(buffers) if is_tensor(value) else value for value in values]
                if edge:
                    emitter.insert(cf.BranchOp(block, *arguments))
                    region.insert_block_after(edge, op.parent)
            operands += [None] * len(values) if edge else arguments
            successors.append(edge or block)
        if isinstance(op, cf.SwitchOp):
            counts = [0 if views else len(values) for _, values, _, views in self.passed[1:]]
            op.case_operand_segments = DenseArrayBase.from_list(i32, counts)
        emitter.rebuild(op, operands, successors=successors)


class Choice(Rule[Any]):
    """An op that runs one of its regions once, and gives what that yields.

    A result needs no memref if all paths leave it in one view from outside. Otherwise it aliases
    its buffers, if all are from outside, or else it is an allocation that each path hands over.
    """

    def analyse(self, liveness: Liveness) -> None:
        self.exits = exits(liveness, *self.op.regions)
        for exit in self.exits:
            for position, value in exit.tensors.items():
                liveness.prefer(exit.op, value, liveness.target(self.op.results[position]))
        for region in reversed(self.op.regions):
            liveness.region(region)

    def plan(self, planner: Planner) -> None:
        for region in self.op.regions:
            planner.region(region, Runs.ONCE)
        self.borrowed: list[int] = []
        self.owned: list[int] = []
        results = {n: result for n, result in enumerate(self.op.results) if is_tensor(result)}
        places = {n: self._place(planner, n, result) for n, result in results.items()}
        for exit in self.exits:
            exit.borrowed = {position: exit.view(position) for position in self.borrowed}
            exit.hand_over(planner, self.owned)
        for position, view in places.items():
            if view is None:
                planner.receive(results[position])
            else:
                planner.bind(results[position], view)

    def _place(self, planner: Planner, position: int, result: SSAValue) -> View | None:
        """The view of a result, unless it is handed over."""
        views = [exit.view(position) for exit in self.exits]
        memory = frozenset[Buffer]().union(*(view.buffer.memory for view in views))
        are_inside = (buffer.owner and self.op.is_ancestor(buffer.owner) for buffer in memory)
        spaces = {view.type.memory_space for view in views}
        may_borrow = len(spaces) == 1 and len(memory) <= BORROWED and not any(are_inside)
        may_copy = not may_borrow or planner.liveness.target(result) is not None
        if view := self._common_place(planner, position, views, may_copy):
            return view
        (self.borrowed if may_borrow else self.owned).append(position)
        if not may_borrow:
            return None
        type = layouts.common_type([view.type for view in views])
        if all(map(views[0].is_same, views)):
            return View(views[0].buffer, views[0].subset, type, planner.block)
        return View(Buffer(borrows=memory), Subset(sizes_of(result)), type, planner.block)

    def _common_place(
        self, planner: Planner, position: int, views: Sequence[View], may_copy: bool
    ) -> View | None:
        """A view from outside that holds a result on some paths, and is copied to on the others."""
        for view in (view for view in views if view.block in planner.open):
            others = [exit for exit in self.exits if not exit.view(position).is_same(view)]
            if not others:
                return view
            if may_copy and all(self._may_copy(planner, exit, position, view) for exit in others):
                for exit in others:
                    exit.copy_to(planner, position, view)
                planner.claim(view)
                return view
        return None

    def _may_copy(self, planner: Planner, exit: Exit, position: int, dest: View) -> bool:
        if any(dest.buffer in view.buffer.memory for view in exit.views.values()):
            return False
        if any(len(region.blocks) > 1 for region in self.op.regions):
            return False
        with planner.at(exit.op, exit.steps, planner.claimed):
            return planner.fits(exit.tensors[position], dest) and planner.is_free(dest)

    def rewrite(self, emitter: Emitter) -> None:
        op = self.op
        for region in op.regions:
            emitter.region(region)
        types: dict[SSAValue, Attribute] = {}
        aliases: list[tuple[SSAValue, SSAValue]] = []
        for position in self.borrowed:
            result = op.results[position]
            types[result] = layouts.common_type([e.buffers[position].type for e in self.exits])
            for exit in self.exits:
                aliases.append((exit.buffers[position], result))
                with emitter.at(InsertPoint.before(exit.op), exit.op):
                    exit.buffers[position] = emitter.cast(exit.buffers[position], types[result])
                exit.update()
        owned = (op.results[position] for position in self.owned)
        results = emitter.rebuild_with_allocations(op, op.operands, owned, types)
        for result in types:
            emitter.memrefs[self.views[result]] = results[result]
        for buffer, result in aliases:
            emitter.ownership.add_alias(buffer, results[result])

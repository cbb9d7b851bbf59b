"""Functions and calls, and `scf.scope`, which is a call of its own body."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, StringAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from xdsl_ext.dialects.bufferization import WRITABLE
from xdsl_ext.dialects.func import CallIndirectOp
from xdsl_ext.dialects.interfaces import RunsOneRegion, is_buffer, lookup
from xdsl_ext.rewrites.bufferization import layouts
from xdsl_ext.rewrites.bufferization.buffers import Buffer
from xdsl_ext.rewrites.bufferization.emitter import Emitter
from xdsl_ext.rewrites.bufferization.layouts import converted, is_tensor
from xdsl_ext.rewrites.bufferization.liveness import Hint, Liveness, Write
from xdsl_ext.rewrites.bufferization.planner import Planner, Runs
from xdsl_ext.rewrites.bufferization.rule import Rule, rule
from xdsl_ext.rewrites.bufferization.rules.boundaries import (
    Opaque,
    lives_across_a_write,
    to_buffer,
    to_tensor,
)
from xdsl_ext.rewrites.bufferization.rules.branches import Choice, Exit, exits

if TYPE_CHECKING:
    from xdsl_ext.rewrites.bufferization.program import Program

_PREFIX = "bufferization."


@dataclass(frozen=True)
class Signature:
    """What a callee does to its tensor arguments, by position.

    A result is a new allocation, unless it is `returned`.
    """

    written: set[int] = field(default_factory=set[int])
    unread: set[int] = field(default_factory=set[int])
    returned: dict[int, int] = field(default_factory=dict[int, int])
    """For a result that is in the place of an argument, that argument."""


def _marks(function: func.FuncOp) -> list[Mapping[str, Attribute]]:
    if function.arg_attrs is None:
        return [{}] * len(function.function_type.inputs)
    return [marks.data for marks in function.arg_attrs]


def _writable(function: func.FuncOp) -> set[int]:
    """The arguments that a function may write by its declaration.

    Nothing is known of an external function, so it gets buffers that no one else needs.
    """
    marks = enumerate(_marks(function))
    if function.is_declaration:
        spared = StringAttr("read"), StringAttr("none")
        return {n for n, mark in marks if mark.get(_PREFIX + "access") not in spared}
    return {n for n, mark in marks if mark.get(WRITABLE)}


def _summary(planner: Planner, entry: Block, ends: Sequence[Exit], may_return: bool) -> Signature:
    """What a planned body does. Its exits are told to hand over each result that is no argument."""
    arguments = {n: value for n, value in enumerate(entry.args) if is_tensor(value)}
    views = {n: planner.roots[value] for n, value in arguments.items()}
    returned = {
        position: number
        for position in (ends[0].tensors if ends and may_return else ())
        for number, view in views.items()
        if ends[0].tensors[position].type == arguments[number].type
        and all(exit.view(position).is_same(view) for exit in ends)
    }
    for exit in ends:
        exit.hand_over(planner, (n for n in exit.tensors if n not in returned))
    written = {n for n, view in views.items() if view.buffer.is_written}
    unread = {n for n, value in arguments.items() if not planner.liveness.is_read(value)}
    return Signature(written, unread, returned)


@rule(func.FuncOp)
class Function(Rule[func.FuncOp]):
    def analyse(self, liveness: Liveness) -> None:
        self.is_internal = self.op in self.program.internal
        self.exits = exits(liveness, self.op.body)
        for exit in self.exits:
            exit.prefer(liveness, Hint.IN_PLACE if self.is_internal else Hint.OWNED)
        liveness.region(self.op.body)

    def plan(self, planner: Planner) -> None:
        op, program = self.op, self.program
        if op.is_declaration:
            return
        writable, marks = _writable(op), _marks(op)
        for number, argument in enumerate(op.args):
            if is_tensor(argument):
                mark = marks[number].get(WRITABLE)
                may_write = number in writable or (self.is_internal and mark is None)
                planner.root(argument, Buffer(op.body) if may_write else Buffer(is_constant=True))
        if not self.is_internal and any(map(is_buffer, op.args)):
            self._protect_arguments(planner, writable)
        planner.region(op.body, Runs.APART)
        self.signature = _summary(planner, op.body.blocks[0], self.exits, self.is_internal)
        program.signatures[op] = self.signature
        for exit in self.exits:
            exit.borrowed = {position: exit.view(position) for position in self.signature.returned}

    def _protect_arguments(self, planner: Planner, writable: set[int]) -> None:
        """Copy each tensor that a write to a memref could change: the two may be one array."""
        first = self.op.body.blocks[0].first_op
        assert first is not None
        for number, argument in enumerate(self.op.args):
            if is_tensor(argument) and number not in writable:
                view = planner.views[argument]
                view.buffer.is_constant = False
                if lives_across_a_write(argument, planner.liveness):
                    with planner.at(first, self.steps):
                        planner.bind(argument, planner.clone(argument, view))

    def rewrite(self, emitter: Emitter) -> None:
        op, converts = self.op, self.program.options.function_boundaries
        if converts:
            op.function_type = cast(FunctionType, converted(op.function_type))
            _remove_marks(op)
        if op.is_declaration:
            return
        entry = op.body.blocks[0]
        with emitter.at(InsertPoint.at_start(entry)):
            for number, argument in enumerate(entry.args):
                if is_tensor(argument) and converts:
                    emitter.argument(argument)
                elif is_tensor(argument):
                    is_written = number in self.signature.written
                    emitter.define(argument, to_buffer(emitter, argument, not is_written))
            emitter.steps(self.steps)
        emitter.region(op.body)
        for exit in () if converts else self.exits:
            with emitter.at(InsertPoint.before(exit.op), exit.op):
                for n, buffer in exit.buffers.items():
                    exit.buffers[n] = to_tensor(emitter, buffer, exit.tensors[n].type)
            exit.update()


def _remove_marks(function: func.FuncOp) -> None:
    """Take away what the arguments say about their bufferisation."""
    marks = [{k: v for k, v in m.items() if not k.startswith(_PREFIX)} for m in _marks(function)]
    function.arg_attrs = ArrayAttr(map(DictionaryAttr, marks)) if any(marks) else None


class _Invocation(Rule[Any]):
    """Passes tensors to a body that is planned on its own."""

    signature: Signature

    def declare(self, liveness: Liveness, arguments: Sequence[SSAValue], unread: set[int]) -> None:
        self.writes = {
            n: liveness.write(Write(self.op, value, None), reads_dest=n not in unread)
            for n, value in enumerate(arguments)
            if is_tensor(value)
        }

    def pass_tensors(self, planner: Planner) -> None:
        writes, signature = self.writes, self.signature
        self.passed = {n: planner.write(w) for n, w in writes.items() if n in signature.written}
        for number, write in writes.items():
            if number not in self.passed:
                value = write.dest
                view = planner.dense(value) if write.needs_dense else planner.views[value]
                self.passed[number] = view
        for position, result in enumerate(self.op.results):
            if position in signature.returned:
                planner.bind(result, self.passed[signature.returned[position]])
            elif is_tensor(result):
                planner.receive(result)

    def operands(self, emitter: Emitter) -> list[SSAValue]:
        first = len(self.op.operands) - len(self.arguments)
        operands = list(self.op.operands)
        for number, view in self.passed.items():
            operands[first + number] = emitter.memrefs[view]
        return operands

    def allocated(self) -> list[SSAValue]:
        results = enumerate(self.op.results)
        return [r for n, r in results if is_tensor(r) and n not in self.signature.returned]

    @property
    def arguments(self) -> Sequence[SSAValue]:
        return self.op.operands[isinstance(self.op, CallIndirectOp) :]


class Call(_Invocation):
    def analyse(self, liveness: Liveness) -> None:
        op, program = self.op, self.program
        callee = program.lookup(op, op.callee) if isinstance(op, func.CallOp) else None
        everything = set(range(len(self.arguments)))
        written = _writable(callee) if isinstance(callee, func.FuncOp) else everything
        self.signature = (callee and program.signatures.get(callee)) or Signature(written)
        self.declare(liveness, self.arguments, self.signature.unread)
        for write in self.writes.values():
            write.needs_dense = True

    def plan(self, planner: Planner) -> None:
        self.pass_tensors(planner)

    def rewrite(self, emitter: Emitter) -> None:
        types = {r: layouts.dense_type(r.type) for r in self.op.results if is_tensor(r)}
        emitter.rebuild_with_allocations(self.op, self.operands(emitter), self.allocated(), types)


@rule(func.CallOp, CallIndirectOp)
def call(op: Operation, program: Program) -> Rule[Any]:
    is_known = not isinstance(op, func.CallOp) or program.lookup(op, op.callee)
    return (Call if program.options.function_boundaries and is_known else Opaque)(op, program)


class Scope(_Invocation):
    """Its arguments may have any layout, and a result in the place of one is dropped."""

    def analyse(self, liveness: Liveness) -> None:
        region = self.op.regions[0]
        self.exits = exits(liveness, region)
        for exit in self.exits:
            exit.prefer(liveness, Hint.IN_PLACE)
        liveness.region(region)
        unread = {n for n, value in enumerate(region.block.args) if not liveness.is_read(value)}
        self.declare(liveness, self.arguments, unread)

    def plan(self, planner: Planner) -> None:
        region = self.op.regions[0]
        for number, write in self.writes.items():
            type = planner.views[write.dest].type
            write.needs_dense = layouts.is_dense(type)
            type = type if write.needs_dense else layouts.any_layout(type)
            argument = region.block.args[number]
            planner.root(argument, Buffer(region), type)
        planner.region(region, Runs.APART)
        self.signature = _summary(planner, region.block, self.exits, may_return=True)
        self.pass_tensors(planner)

    def rewrite(self, emitter: Emitter) -> None:
        region, operands = self.op.regions[0], self.operands(emitter)
        for argument, operand in zip(region.block.args, operands):
            if is_tensor(argument):
                emitter.argument(argument, operand.type)
        emitter.region(region)
        emitter.rebuild_with_allocations(self.op, operands, self.allocated())


@rule(RunsOneRegion)
def one_region(op: Operation, program: Program) -> Rule[Any]:
    interface = lookup(op, RunsOneRegion)
    return (Scope if interface and interface.inputs else Choice)(op, program)

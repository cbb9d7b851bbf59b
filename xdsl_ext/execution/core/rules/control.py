"""Branches, conditionals, `scf.while` and terminators.

A region always yields tensors of its own, so that the op around it gives tensors that share
memory with nothing.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import islice, repeat, takewhile
from typing import Any

from xdsl.dialects import affine, cf, scf
from xdsl.ir import Block, Operation, SSAValue

from xdsl_ext.calling.constants import literal
from xdsl_ext.calling.errors import Fault
from xdsl_ext.execution.core.indices import Constraint
from xdsl_ext.execution.core.machine import Frame
from xdsl_ext.execution.core.staging import Jump, Stager, rule
from xdsl_ext.execution.core.steps import NOWHERE, Staged

YIELDS = (
    "affine.yield",
    "func.return",
    "linalg.yield",
    "memref.alloca_scope.return",
    "memref.atomic_yield",
    "scf.reduce",
    "scf.reduce.return",
    "scf.yield",
    "tensor.yield",
)


@rule(*YIELDS, "scf.condition")
def terminator(op: Operation, stager: Stager) -> Staged:
    return stager.copy_all_if_live(op, op.operands)


@rule("memref.alloca_scope", "scf.execute_region", "scf.scope", variadic=True)
def run_once(op: Operation, stager: Stager) -> Staged:
    region, operands = stager.region(op.regions[0]), stager.read_only_if_live(op, op.operands)
    return lambda frame: region(frame, operands(frame))


@rule("scf.if", variadic=True)
def scf_if(op: scf.IfOp, stager: Stager) -> Staged:
    return stager.choice(op, stager.read(op.cond))


@rule("affine.if", variadic=True)
def affine_if(op: affine.IfOp, stager: Stager) -> Staged:
    tests = [each.stage(stager) for each in Constraint.each(op.condition.data, op.args)]
    return stager.choice(op, reduce(_both, tests) if tests else lambda _: True)


def _both(first: Staged, second: Staged) -> Staged:
    return lambda frame: first(frame) and second(frame)


@rule("scf.index_switch", variadic=True)
def index_switch(op: scf.IndexSwitchOp, stager: Stager) -> Staged:
    default, *others = (stager.block(region.block) for region in op.regions)
    cases, key = dict(zip(op.cases.get_values(), others, strict=True)), stager.read(op.arg)
    return lambda frame: cases.get(key(frame), default)(frame)


@rule("scf.while", variadic=True)
def scf_while(op: scf.WhileOp, stager: Stager) -> Staged:
    """Runs as `before; while condition: after; before`: an iteration is one list of steps."""
    before, after = (region.block for region in op.regions)
    end = before.last_op
    assert isinstance(end, scf.ConditionOp)
    inits, condition = stager.read_only_if_live(op, op.arguments), stager.slot(end.condition)
    entries, exits = ([*map(stager.slot, block.args)] for block in (before, after))
    test, body = stager.loop_body(before, after.args), stager.loop_body(after, before.args)
    body.extend(test)

    def run(frame: Frame) -> Sequence[Any]:
        frame.update(zip(entries, inits(frame)))
        test.run(frame)
        body.repeat(frame, NOWHERE, takewhile(bool, map(frame.__getitem__, repeat(condition))))
        return [frame.pop(slot) for slot in exits]

    return run


def _jump(op: Operation, block: Block, operands: Sequence[SSAValue], stager: Stager) -> Staged:
    arguments = stager.copy_all_if_live(op, operands)
    return lambda frame: Jump(block, arguments(frame))


@rule("cf.br")
def branch(op: cf.BranchOp, stager: Stager) -> Staged:
    return _jump(op, op.successor, op.arguments, stager)


@rule("cf.cond_br")
def conditional_branch(op: cf.ConditionalBranchOp, stager: Stager) -> Staged:
    condition = stager.read(op.cond)
    then = _jump(op, op.then_block, op.then_arguments, stager)
    otherwise = _jump(op, op.else_block, op.else_arguments, stager)
    return lambda frame: then(frame) if condition(frame) else otherwise(frame)


@rule("cf.switch")
def switch(op: cf.SwitchOp, stager: Stager) -> Staged:
    flag, operands = stager.read(op.flag), iter(op.case_operands)
    default = _jump(op, op.default_block, op.default_operands, stager)
    keys = literal(op.case_values) if op.case_values else ()
    counts = op.case_operand_segments.get_values()
    jumps = [
        (key, _jump(op, block, list(islice(operands, count)), stager))
        for key, block, count in zip(keys, op.case_blocks, counts, strict=True)
    ]
    cases = dict(reversed(jumps))  # Of two with one key, the first counts.
    return lambda frame: cases.get(flag(frame), default)(frame)


@rule("cf.assert")
def assertion(op: cf.AssertOp, stager: Stager) -> Staged:
    def run(holds: bool) -> None:
        if not holds:
            raise Fault(f"failed: {op.msg.data}")

    return stager.apply(run, op.arg)

"""Regions, branches and conditionals."""

from collections.abc import Iterable, Sequence
from itertools import islice

from xdsl.dialects import affine, cf, scf
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineConstraintKind, AffineMap

from xdsl_ext.calling.constants import literal
from xdsl_ext.calling.errors import Unsupported
from xdsl_ext.native.builder import Value
from xdsl_ext.native.emitter.core import Emitter, Slots, rule
from xdsl_ext.native.emitter.indices import apply_map
from xdsl_ext.native.emitter.values import Native

_RELATIONS = {
    AffineConstraintKind.eq: "eq",
    AffineConstraintKind.ge: "sge",
    AffineConstraintKind.le: "sle",
}


def emit_region(
    e: Emitter, region: Region, arguments: Sequence[Native], types: Iterable[Attribute]
) -> Sequence[Native]:
    """Run a region once, and give what it yields."""
    if region.first_block is region.last_block:
        return e.block(region.block, arguments)
    b, results, end = e.b, Slots(e, types), e.b.block()
    blocks = _dominators_first(region.blocks[0])
    targets = {block: (b.block(), Slots(e, block.arg_types)) for block in blocks}
    positions = {block: position for position, block in enumerate(blocks)}
    work = sum(map(e.program.work.unpaid, blocks))

    def jump(block: Block, values: Sequence[Native]) -> None:
        targets[block][1].set(values)
        b.jump(targets[block][0])

    jump(blocks[0], arguments)
    around = e.op
    for block in blocks:
        b.move_to(targets[block][0])
        values = e.block(block, targets[block][1].get())
        terminator = block.last_op
        assert terminator is not None
        if not terminator.successors:
            results.set(values)
            b.jump(end)
            continue
        e.op = terminator
        if any(positions[successor] <= positions[block] for successor in terminator.successors):
            e.spend(work)
        *cases, (_, default, passed) = _edges(terminator, e)
        for condition, successor, operands in cases:
            with b.when(condition):
                jump(successor, operands)
        jump(default, passed)
    e.op = around
    b.move_to(end)
    e.close(region)
    return results.get()


def _dominators_first(entry: Block) -> list[Block]:
    """The reachable blocks, each after a predecessor, and so after all that dominate it."""
    found = {entry: None}
    for block in (order := [entry]):
        for successor in block.last_op.successors if block.last_op else ():
            if successor not in found:
                found[successor] = None
                order.append(successor)
    return order


def _edges(op: Operation, e: Emitter) -> list[tuple[Value, Block, list[Native]]]:
    """Where a branch may go. The last edge is taken if no other's condition holds."""
    always = e.b.all(())
    edges: list[tuple[Value, Block, Sequence[SSAValue]]]
    match op:
        case cf.BranchOp():
            edges = [(always, op.successor, op.arguments)]
        case cf.ConditionalBranchOp():
            edges = [(e.scalar(op.cond), op.then_block, op.then_arguments)]
            edges.append((always, op.else_block, op.else_arguments))
        case cf.SwitchOp():
            keys, operands = (
                literal(op.case_values) if op.case_values else (),
                iter(op.case_operands),
            )
            cases = zip(keys, op.case_blocks, op.case_operand_segments.get_values(), strict=True)
            flag = e.scalar(op.flag)
            edges = [(flag.eq(int(key)), to, [*islice(operands, n)]) for key, to, n in cases]
            edges.append((always, op.default_block, op.default_operands))
        case _:
            raise e.program.lowered.error(op, Unsupported("is not supported by the native engine"))
    return [
        (condition, block, [e[value] for value in values]) for condition, block, values in edges
    ]


@rule("memref.alloca_scope", "scf.execute_region", "scf.scope")
def run_once(op: Operation, e: Emitter) -> Sequence[Native]:
    return emit_region(e, op.regions[0], [e[operand] for operand in op.operands], op.result_types)


def _choose(
    op: Operation, e: Emitter, cases: Iterable[tuple[Value, Region]], default: Region
) -> list[Native]:
    """Run the first region whose condition holds."""
    results, end = Slots(e, op.result_types), e.b.block()
    for condition, region in cases:
        with e.b.when(condition):
            results.set(emit_region(e, region, (), op.result_types))
            e.b.jump(end)
    if default.blocks:
        results.set(emit_region(e, default, (), op.result_types))
    e.b.jump(end)
    e.b.move_to(end)
    return results.get()


@rule("scf.if")
def scf_if(op: scf.IfOp, e: Emitter) -> list[Native]:
    return _choose(op, e, [(e.scalar(op.cond), op.true_region)], op.false_region)


@rule("affine.if")
def affine_if(op: affine.IfOp, e: Emitter) -> list[Native]:
    set = op.condition.data
    sides = AffineMap(set.num_dims, set.num_symbols, tuple(c.lhs - c.rhs for c in set.constraints))
    tests = zip(apply_map(e, sides, op.args), set.constraints)
    holds = e.b.all(side.compare(_RELATIONS[constraint.kind], 0) for side, constraint in tests)
    return _choose(op, e, [(holds, op.then_region)], op.else_region)


@rule("scf.index_switch")
def index_switch(op: scf.IndexSwitchOp, e: Emitter) -> list[Native]:
    conditions = [e.scalar(op.arg).eq(key) for key in op.cases.get_values()]
    return _choose(op, e, zip(conditions, op.case_regions), op.default_region)


@rule("cf.assert")
def assertion(op: cf.AssertOp, e: Emitter) -> None:
    e.require(e.scalar(op.arg), "failed: {}", op.msg.data)

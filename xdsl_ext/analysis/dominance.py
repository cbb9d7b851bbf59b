"""Dominance: whether each use can see its definition, which xDSL's verifier does not check.

The queries about single ops and values do not scan their whole block.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import cast

from xdsl.ir import Block, ErasedSSAValue, Operation, Region, SSAValue
from xdsl.traits import IsolatedFromAbove

from xdsl_ext.diagnostics import InvalidOp, error, op_error
from xdsl_ext.dialects import NAMES
from xdsl_ext.dialects.interfaces import PartlyIsolated

# In the single block of these ops, a use may come before its definition.
_GRAPH_REGIONS = {"builtin.module", "builtin.unregistered", "hw.module", "fsm.machine", "test.op"}


def precedes(a: Operation, b: Operation) -> bool:
    """Whether `a` comes before `b` in their block. It costs the distance between them."""
    later, earlier = a.next_op, a.prev_op
    while later is not None and earlier is not b:
        if later is b:
            return True
        later, earlier = later.next_op, earlier and earlier.prev_op
    return False


def between(a: Operation, b: Operation) -> Iterator[Operation]:
    """The ops that lie between two of one block."""
    first, last = (a, b) if precedes(a, b) else (b, a)
    op = first.next_op
    while op is not None and op is not last:
        yield op
        op = op.next_op


def is_smaller(a: Operation, b: Operation) -> bool:
    """Whether `a` holds no more ops than `b`. It costs the size of the smaller."""
    others = b.walk()
    return all(next(others, None) for _ in a.walk())


def follows(op: Operation, earlier: Operation) -> bool:
    """Whether `op`, or an op around it, comes after `earlier` in the block of `earlier`."""
    peer = earlier.parent and earlier.parent.find_ancestor_op_in_block(op)
    return peer is not None and precedes(earlier, peer)


def is_visible(value: SSAValue, at: Operation) -> bool:
    """Whether `value` is known to be defined before `at`, so that `at` could use it."""
    owner = value.owner
    home = owner if isinstance(owner, Block) else owner.parent
    op: Operation | None = at
    while op is not None and op.parent is not None:
        if op.parent is home:
            return isinstance(owner, Block) or precedes(owner, op)
        if op.parent.parent is not None and op.parent.parent.first_block is home:
            return True  # The entry block comes before every other.
        op = op.parent_op()
        if op is not None and op.has_trait(IsolatedFromAbove, value_if_unregistered=False):
            break
    return False


def outside_uses(op: Operation) -> Iterator[tuple[Operation, SSAValue]]:
    """Each use, by `op` or by an op inside it, of a value that is defined outside `op`."""
    for user in op.walk():
        yield from ((user, value) for value in user.operands if not op.is_ancestor(value.owner))


def check_dominance(root: Operation) -> None:
    """Raise `InvalidOp` at the first use inside `root` that its definition does not dominate."""
    _check_regions(root, {}, root)


def depending_on_cycles(root: Operation) -> set[Operation]:
    """The ops that depend on a cycle of values, round which an analysis would go for ever.

    Only a graph region can hold one. None of ours follows it through another dialect's op.
    """
    ops = [op for op in root.walk() if _in_graph(op) and op.dialect_name() in NAMES]
    if not any(op.results for op in ops):
        return set()
    order = TopologicalSorter[object]()
    for op in ops:
        order.add(op, *(value.owner for user in op.walk() for value in user.operands))
    with suppress(CycleError):
        order.prepare()
    blocked = set(ops)
    while ready := order.get_ready():
        order.done(*ready)
        blocked.difference_update(ready)
    return {inner for op in blocked for inner in op.walk()}


def _in_graph(op: Operation) -> bool:
    return (parent := op.parent_op()) is not None and parent.name in _GRAPH_REGIONS


class _Cursor:
    """How far the check has come in one region."""

    block: Block

    def __init__(self, region: Region, isolator: Operation) -> None:
        self.region = region
        self.isolator = isolator
        self.passed: set[Operation] = set()

    def sees(self, owner: Operation | Block, home: Block) -> bool:
        if self.block is not self.region.first_block:
            if self.block not in self._dominators:
                return True  # unreachable code
            if home is not self.block:
                return bool(self._bits[home] & self._dominators[self.block])
        return home is self.block and (owner is home or owner in self.passed or self._is_graph)

    @cached_property
    def _is_graph(self) -> bool:
        op = self.region.parent
        return op is not None and op.name in _GRAPH_REGIONS and len(self.region.blocks) == 1

    @cached_property
    def _bits(self) -> dict[Block, int]:
        """Sets of blocks are bit masks, which stay small with thousands of blocks."""
        return {block: 1 << number for number, block in enumerate(self.region.blocks)}

    @cached_property
    def _dominators(self) -> dict[Block, int]:
        """For each reachable block, the blocks that lie on every path to it."""
        entry = self.region.blocks[0]
        dominators = {entry: self._bits[entry]}
        changed = deque([entry])
        while changed:
            block = changed.popleft()
            for successor in block.last_op.successors if block.last_op else ():
                path = dominators[block] | self._bits.get(successor, 0)
                common = dominators.get(successor, path) & path
                if common != dominators.get(successor):
                    dominators[successor] = common
                    changed.append(successor)
        return dominators


def _check_regions(op: Operation, cursors: dict[Region, _Cursor], isolator: Operation) -> None:
    if op.has_trait(IsolatedFromAbove, value_if_unregistered=False):
        isolator = op
    for region in op.regions:
        cursor = cursors[region] = _Cursor(region, isolator)
        for cursor.block in region.blocks:
            for child in cursor.block.ops:
                for index, operand in enumerate(child.operands):
                    _check_use(child, index, operand, cursors, isolator)
                if child.regions:
                    _check_regions(child, cursors, isolator)
                cursor.passed.add(child)
        del cursors[region]


def _check_use(
    user: Operation,
    index: int,
    value: SSAValue,
    cursors: dict[Region, _Cursor],
    isolator: Operation,
) -> None:
    owner = value.owner
    home = owner if isinstance(owner, Block) else owner.parent
    if isinstance(value, ErasedSSAValue) or home is None or home.parent is None:
        raise InvalidOp(op_error(user, f"operand #{index} was erased"))
    cursor = cursors.get(home.parent)
    while cursor is not None and cursor.isolator is not isolator:
        if not ((trait := isolator.get_trait(PartlyIsolated)) and trait.admits(value)):
            problem = op_error(user, "using value defined outside the region")
            raise InvalidOp(problem.note(isolator, "required by region isolation constraints"))
        isolator = cursors[cast(Region, isolator.parent_region())].isolator
    if cursor is None or not cursor.sees(owner, home):
        problem = error(user, f"operand #{index} does not dominate this use")
        raise InvalidOp(problem.note(value, "operand defined here"))

"""What the rest of a function still needs of each tensor, and where it would like it to be."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, TypeAlias

from xdsl.ir import Block, Operation, Region, SSAValue

from xdsl_ext.analysis.effects import FREE, WRITE, effects, has_fixed_body
from xdsl_ext.analysis.slices import Box
from xdsl_ext.dialects.mixed import Slice
from xdsl_ext.rewrites.bufferization.layouts import has_tensors, is_tensor
from xdsl_ext.rewrites.bufferization.subsets import box_contains, box_of, sizes_of, whole_box

if TYPE_CHECKING:
    from xdsl_ext.rewrites.bufferization.rule import Rule


@dataclass(eq=False)
class Read:
    """An op needs elements of a tensor."""

    position: int
    part: Slice | None = None
    """It needs at most these; None for all."""
    update: Write | None = None
    """It needs them only as the elements that this write leaves unchanged in its result."""

    @cached_property
    def box(self) -> Box | None:
        return None if self.part is None else box_of(self.part)


@dataclass(eq=False)
class Write:
    """An op changes a tensor, and so needs a buffer that it may write."""

    op: Operation
    dest: SSAValue
    result: SSAValue | None
    part: Slice | None = None
    """It changes at most these elements; None for all."""
    source: SSAValue | None = None
    """The tensor that it copies there, if that is all that it does."""
    needs_dense: bool = False
    origin: Operation | None = None
    """The op in the fixed body of `op` that describes it."""
    covered: Box | None = None
    """Elements that it surely overwrites, given that it reads no element of `dest`."""
    read: Read | None = None
    """Its read of `dest`. None if the old elements do not matter."""
    source_read: Read | None = None

    @cached_property
    def box(self) -> Box | None:
        return None if self.part is None else box_of(self.part)


class Hint(Enum):
    OWNED = auto()
    """It will be handed over, which takes a whole allocation."""
    IN_PLACE = auto()
    """The destination that the program names is a good one."""


Target: TypeAlias = Write | Hint
"""Where a tensor is bound for, such as the part of a larger one that a write copies it to."""

Holder: TypeAlias = SSAValue | Write
"""What has elements in a buffer: a tensor, or a write whose destination is prepared early."""


def home(value: SSAValue) -> Block | None:
    return value.owner if isinstance(value.owner, Block) else value.owner.parent


def successors(block: Block) -> Sequence[Block]:
    return block.last_op.successors if block.last_op else ()


def live_in_blocks(definition: Block, users: Iterable[Block]) -> set[Block]:
    """The blocks on entry to which a value is live, if these blocks of its region use it."""
    live: set[Block] = set()
    pending = list(users)
    while pending:
        if (block := pending.pop()) is not definition and block not in live:
            live.add(block)
            pending += block.predecessors()
    return live


def ancestor_in(region: Region | None, op: Operation) -> Operation:
    """The op that is or holds `op` and stands directly in `region`."""
    while op.parent_region() is not region and (parent := op.parent_op()) is not None:
        op = parent
    return op


def tensor_operands(op: Operation) -> list[SSAValue]:
    """Those of the ops in a fixed body count as those of the op around them."""
    if not has_fixed_body(op):
        return list(filter(is_tensor, op.operands))
    used = (value for inner in op.walk() for value in inner.operands)
    return [value for value in used if is_tensor(value) and not op.is_ancestor(value.owner)]


class Liveness:
    """Numbers the ops of a function, and has their rules declare what they read, last op first."""

    def __init__(self, function: Operation, rule_for: Callable[[Operation], Rule[Operation]]):
        self.start: dict[Operation, int] = {}
        self.end: dict[Operation | Block, int] = {}
        self.blocks: dict[Region, list[Block]] = {}
        """The reachable blocks of each region that has tensors, dominators first."""
        self.rules: dict[Block, list[Rule[Operation]]] = {}
        self.live_in = defaultdict[Block, set[SSAValue]](set)
        self.targets: dict[SSAValue, Target] = {}
        self.writes: dict[SSAValue, Write] = {}
        """By result."""
        self.uses = defaultdict[Holder, list[int]](list)
        self.reads = defaultdict[Holder, list[Read]](list)
        self.in_step = defaultdict[Operation, list[tuple[SSAValue, Read]]](list)
        self.empty: set[SSAValue] = set()
        """The tensors that are made without contents."""
        self._writers: dict[Block, list[int]] = {}
        self._rule_for = rule_for
        self._number(function)
        self.rule = rule_for(function)
        self.rule.analyse(self)
        for reads in self.reads.values():
            reads.sort(key=attrgetter("position"))
        for uses in self.uses.values():
            uses.sort()

    def _number(self, op: Operation) -> bool:
        """Returns whether the op or anything in it has to do with tensors."""
        self.start[op] = position = len(self.start)
        operands = tensor_operands(op)
        for value in operands:
            self.uses[value].append(position)
        nested = [] if has_fixed_body(op) else [*map(self._number_region, op.regions)]
        self.end[op] = len(self.start) - 1
        return bool(operands) or any(nested) or any(map(is_tensor, op.results))

    def _number_region(self, region: Region) -> bool:
        blocks = list(region.blocks)[:1]
        seen = set(blocks)
        for block in blocks:
            blocks += dict.fromkeys(each for each in successors(block) if each not in seen)
            seen.update(successors(block))
        rules: dict[Block, list[Rule[Operation]]] = {}
        for block in blocks:
            rules[block] = [self._rule_for(op) for op in block.ops if self._number(op)]
            self.end[block] = len(self.start) - 1
        unreachable = (op for block in region.blocks if block not in seen for op in block.walk())
        arguments = (argument for block in region.blocks for argument in block.args)
        is_used = any(rules.values()) or any(map(has_tensors, unreachable))
        if is_used or any(map(is_tensor, arguments)):
            self.blocks[region] = blocks
            self.rules |= rules
        return region in self.blocks

    def region(self, region: Region) -> None:
        blocks = self.blocks.get(region, [])
        if len(blocks) > 1:
            self._follow_branches(region)
        for block in reversed(blocks):
            for rule in reversed(self.rules[block]):
                rule.analyse(self)

    def _follow_branches(self, region: Region) -> None:
        """Count a tensor that is live after a block as read by its terminator."""
        for block in self.blocks[region]:
            defined = [*block.args, *(value for op in block.ops for value in op.results)]
            for value in filter(is_tensor, defined):
                users = (ancestor_in(region, use.operation).parent for use in value.uses)
                for live in live_in_blocks(block, filter(None, users)):
                    self.live_in[live].add(value)
        for block in self.blocks[region]:
            for value in set[SSAValue]().union(*(self.live_in[s] for s in successors(block))):
                self.uses[value].append(self.end[block])
                self.reads[value].append(Read(self.end[block]))

    def read(
        self, op: Operation, value: SSAValue, part: Slice | None = None, *, in_step: bool = False
    ) -> Read:
        """With `in_step`, it needs an element only for that of its result at the same indices."""
        self.reads[value].append(read := Read(self.start[op], part))
        if in_step:
            self.in_step[op].append((value, read))
        return read

    def is_read(self, value: SSAValue) -> bool:
        """Known once the ops after its definition are analysed."""
        return bool(self.reads.get(value))

    def write(self, write: Write, *, reads_dest: bool = True, overwrites: bool = False) -> Write:
        """Declare a write. One that `overwrites` its part surely replaces every element of it."""
        op, dest, result = write.op, write.dest, write.result
        if write.source is not None:
            write.source_read = self.read(op, write.source)
            self.prefer(op, write.source, write)
        if overwrites:
            write.covered = whole_box(sizes_of(dest)) if write.box is None else write.box
        if result is not None:
            self.writes[result] = write
        if write.covered is not None and box_contains(write.covered, whole_box(sizes_of(dest))):
            return write
        if reads_dest or (result is not None and self.is_read(result)):
            write.read = self.read(op, dest)
            write.read.update = None if reads_dest else write
            self.prefer(op, dest, self.target(result))
        return write

    def target(self, value: SSAValue | None) -> Target | None:
        return None if value is None else self.targets.get(value)

    def prefer(self, user: Operation, value: SSAValue, target: Target | None) -> None:
        """Say where a tensor is bound for, if `user` is sure to run after its definition."""
        if target is not None and (isinstance(target, Hint) or home(value) is user.parent):
            self.targets.setdefault(value, target)

    def memory_writers(self, block: Block) -> list[int]:
        """The positions of the ops of a block that may change or free a memref of the program."""
        if block not in self._writers:
            changing = (op for op in block.ops if any(e.kind in (WRITE, FREE) for e in effects(op)))
            self._writers[block] = [self.start[op] for op in changing]
        return self._writers[block]

    def last_use(self, holder: Holder) -> int:
        return uses[-1] if (uses := self.uses.get(holder)) else -1

    def _ahead(self, op: Operation) -> Iterator[tuple[int, int]]:
        """The positions of `op` and of what may run after it, as ranges. Loops do not repeat."""
        first, current = self.start[op], op
        while (block := current.parent) and block in self.end and (parent := current.parent_op()):
            yield first, self.end[block]
            first, current = self.end[parent] + 1, parent

    def reads_from(self, op: Operation, holder: Holder) -> Iterator[Read]:
        """The reads by `op` and after it."""
        reads, key = self.reads.get(holder, ()), attrgetter("position")
        for first, last in self._ahead(op):
            span = range(bisect_left(reads, first, key=key), bisect_right(reads, last, key=key))
            yield from (reads[n] for n in span)

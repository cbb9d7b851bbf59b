"""The producers that can be computed tile by tile in a consumer's loops, repeating no work."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from xdsl.ir import Block, Operation, OpResult

from xdsl_ext.autoschedule.linalg.stages import Sizes, Stage
from xdsl_ext.dialects.interfaces import ShapeQuery, lookup
from xdsl_ext.rewrites.tiling.fuse import is_repeatable

MAX_MEMBERS = 48
"""In one loop nest. It bounds the search from each op, and the size of a loop's body."""


class Member(NamedTuple):
    stage: Stage
    loops: dict[int, int]
    """For each tiled loop of the root, the loop of this stage that follows it."""

    @staticmethod
    def whole(root: Stage, loops: Iterable[int]) -> "Member":
        return Member(root, {loop: loop for loop in loops})

    def own(self, sizes: Sizes) -> dict[int, int]:
        """A tile of the root, in the loops of this stage."""
        return {self.loops[loop]: size for loop, size in sizes.items() if loop in self.loops}


Admits = Callable[[Member, Stage, int], bool]
"""Whether to fuse a producer into a user, which takes it as the operand at this position."""


class Dataflow:
    """The stages of one block."""

    def __init__(self, block: Block) -> None:
        self._positions = {op: position for position, op in enumerate(block.ops)}

    def backwards(self) -> Iterator[Operation]:
        """The ops that are still there when their turn comes."""
        return (op for op in reversed(self._positions) if op.parent is not None)

    def fused(self, root: Stage, loops: Collection[int], admits: Admits) -> list[Member]:
        """The producers to fuse if these loops of the root are tiled, each before its own."""
        members = {root.op: Member.whole(root, loops)}
        pending = self._producers(root)
        while pending and len(members) < MAX_MEMBERS:
            pending.remove(op := max(pending, key=self._positions.__getitem__))
            if member := _member(op, members, len(loops), admits):
                members[op] = member
                pending |= self._producers(member.stage)
        return list(members.values())[1:]

    def _producers(self, stage: Stage) -> set[Operation]:
        values = (access.value for access in stage.accesses)
        return {v.op for v in values if isinstance(v, OpResult) and v.op in self._positions}


def _member(
    op: Operation, members: dict[Operation, Member], tiled: int, admits: Admits
) -> Member | None:
    """All the users must be members that want the same tile, and another in each iteration."""
    if (stage := Stage.of(op)) is None or not is_repeatable(op):
        return None
    found: Member | None = None
    for result, output in zip(op.results, stage.outputs, strict=True):
        for use in result.uses:
            if (user := members.get(use.operation)) is None:
                if stage.is_trivial or lookup(use.operation, ShapeQuery):
                    continue
                return None
            own = dict(zip(user.stage.accesses[use.index].axes, output.axes))
            pairs = ((root, own.get(loop)) for root, loop in user.loops.items())
            wanted = Member(stage, {root: loop for root, loop in pairs if loop is not None})
            agrees = len(wanted.loops) == tiled and wanted.loops == (found or wanted).loops
            if not (agrees or stage.is_trivial) or not admits(wanted, user.stage, use.index):
                return None
            found = wanted
    return found

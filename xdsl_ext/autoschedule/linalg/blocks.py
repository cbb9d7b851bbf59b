"""The outer loop of a nest: the blocks that the threads share out, and that the caches hold."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

from xdsl_ext.autoschedule.linalg.kernels import Kernel
from xdsl_ext.autoschedule.linalg.producers import Dataflow, Member
from xdsl_ext.autoschedule.linalg.stages import Sizes, Stage
from xdsl_ext.autoschedule.machine import size_of
from xdsl_ext.dialects.linalg.relayout import PackOp, UnpackOp

SMALLEST_TASK = 1 << 15
"""In operations. Less takes longer to hand to a thread than to do."""
_TASKS_PER_CORE = 4
_MANY_UNITS = 3
_FEWEST_USES = 32
"""Of each element of a factor that every block must read again."""


class Blocking(NamedTuple):
    sizes: Sizes
    members: Sequence[Member]
    reason: str


def row_blocks(kernel: Kernel, dataflow: Dataflow, scale: float = 1) -> Blocking | None:
    """Blocks along leading loops, which several kernels pass through in turn, as in a softmax."""
    root, machine = kernel.root, kernel.machine
    if isinstance(root.op, PackOp):
        return None
    best: Blocking | None = None
    for length in range(len(root.parallel), 0, -1):
        *outer, last = loops = root.parallel[:length]
        members = dataflow.fused(root, loops, partial(_joins_rows, kernel))
        added = [each for each, _ in members if each.op not in kernel.ops and not each.is_trivial]
        largest = max((stage.bytes(a) for stage in added for a in stage.accesses), default=0)
        if largest <= machine.l1_bytes or (best and len(members) <= len(best.members)):
            continue
        group = [Member.whole(root, loops), *members]
        row = max(
            stage.bytes(access, dict.fromkeys(own.values(), 1))
            for stage, own in group
            for access in stage.accesses
            if own.get(last) in access.loops
        )
        if row > machine.l2_bytes or any(loop in root.granules for loop in loops):
            continue
        rows = machine.l1_bytes // 4 // row
        if fewest := max(_fewest_rows(member, last) for member in group):
            rows = max(machine.l2_bytes // 4 // row, fewest)
        sizes = dict.fromkeys(outer, 1) | {last: even_size(root, last, int(rows * scale))}
        if root.points(sizes) < root.points():
            best = Blocking(sizes, members, "so that what they pass on stays in the cache")
    return best


def _fewest_rows(member: Member, loop: int) -> int:
    """How long a block must be along a loop, for a product to make good use of each factor."""
    stage, own = member
    one = dict.fromkeys(own.values(), 1)
    shared = [a for a in stage.reads if stage.is_product and own[loop] not in a.loops]
    uses = (stage.points(one) * size_of(a.element) // stage.bytes(a, one) for a in shared)
    return max((-(-_FEWEST_USES // max(count, 1)) for count in uses), default=0)


def _joins_rows(kernel: Kernel, member: Member, user: Stage, operand: int) -> bool:
    """Blocks of rows make a product read a factor again, so they must save much more than that."""
    stage = member.stage
    if any(loop in stage.granules for loop in member.loops.values()):
        return False
    if stage.op in kernel.ops or stage.is_trivial:
        return True
    saved = stage.bytes(stage.outputs[0])
    maker = Stage.of(stage.op.source.owner) if isinstance(stage.op, UnpackOp) else stage
    beside = [maker, user] if operand < len(user.inputs) else [maker]
    return all(
        saved > max(2 * kernel.machine.l2_bytes, 3 * min(map(each.bytes, each.reads)))
        for each in beside
        if each and each.is_product
    )


def kernel_blocks(kernel: Kernel, dataflow: Dataflow, scale: float = 1) -> Blocking | None:
    """Blocks of one kernel: enough for the threads, and each with a panel that a cache holds."""
    root, reduction, machine = kernel.root, kernel.reduction, kernel.machine
    tile, loops = kernel.tile(), root.parallel
    sizes, least = {loop: root.extents[loop] for loop in loops}, dict(tile)
    reason = "to share them among the threads"

    def shrink(loops: Sequence[int], excess: Callable[[], float], slack: float = 1) -> None:
        for loop in loops:
            if (factor := excess()) > slack and sizes[loop] > least[loop]:
                wanted = max(int(sizes[loop] / factor), least[loop])
                sizes[loop] = even_size(root, loop, wanted, tile[loop], kernel.granules[loop] == 1)

    if reduction and (panel := reduction.panel):
        stage, budget = reduction.stage, machine.l2_bytes / 2 * scale
        outer = {own: loop for loop, own in reduction.member.loops.items()}
        along = [outer[own] for own in panel.loops if own in outer]
        across = [loop for loop in loops if loop not in along]
        width = reduction.narrowest_block
        for loop in reversed([n for n in along if reduction.member.loops[n] not in stage.batch]):
            least[loop] = min(-(-width // tile[loop]) * tile[loop], sizes[loop])
            width = -(-width // least[loop])
        loops = along + across if stage.bytes(panel) > budget else across + along
        loops.sort(key=lambda loop: reduction.member.loops[loop] not in stage.batch)
        if reduction.is_reused and stage.bytes(panel) > budget:
            shrink(along, lambda: stage.bytes(panel, kernel.reduced_tile(sizes)) / budget)
            reason = "so that each reads its part of a factor from the cache"
    work = sum(stage.size * max(stage.operations, 1) for stage in kernel.stages)
    tasks = min(_TASKS_PER_CORE * max(machine.cores, 2), work // SMALLEST_TASK)
    shrink(loops, lambda: tasks / prod(-(-root.extents[n] // sizes[n]) for n in sizes), slack=1.5)
    if not (cut := {n: size for n, size in sizes.items() if size < root.extents[n]}):
        return None

    def admits(member: Member, user: Stage, _: int) -> bool:
        is_panel = isinstance(member.stage.op, PackOp) and bool(user.reductions)
        return is_panel or member.stage.op in kernel.ops

    return Blocking(cut, dataflow.fused(root, cut, admits), reason)


def even_size(stage: Stage, loop: int, most: int, unit: int = 1, may_be_short: bool = False) -> int:
    """A block size of whole units. It divides the loop, if one of more than half the size does."""
    extent, most, rounded = stage.extents[loop], max(most, unit), max(most // unit, 1) * unit
    if loop in stage.dynamic:
        return rounded
    dividing = [size for size in range(most, most // 2, -1) if extent % size == 0]
    whole = [size for size in dividing if size % unit == 0]
    # A block of many units can afford a short last one, and then all shapes are static.
    tall = [size for size in dividing if size >= _MANY_UNITS * unit and may_be_short]
    return min(next(iter(whole + tall), rounded), extent)

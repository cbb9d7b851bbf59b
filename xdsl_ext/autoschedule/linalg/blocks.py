"""The outer loop of a nest: the blocks that the threads share out, and that the caches hold."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from xdsl_ext.autoschedule.linalg.kernels import Kernel
from xdsl_ext.autoschedule.linalg.producers import Dataflow, Member
from xdsl_ext.autoschedule.linalg.stages import Sizes, Stage
from xdsl_ext.dialects.linalg.relayout import PackOp, UnpackOp

_SMALLEST_TASK = 1 << 15
"""In operations. Less takes longer to hand to a thread than to do."""
_TASKS_PER_CORE = 4
_FEWEST_ROWS = 32
"""Of a block with a matrix product, which reads the other factor once for each block."""


class Blocking(NamedTuple):
    sizes: Sizes
    members: Sequence[Member]
    reason: str


def row_blocks(kernel: Kernel, dataflow: Dataflow, scale: float = 1) -> Blocking | None:
    """Blocks of leading loops that several kernels pass through in turn, as in a softmax."""
    root, machine = kernel.root, kernel.machine
    inside = {stage.op for stage in kernel.stages}

    def streams(product: Stage, between: int) -> bool:
        """Whether to keep so many bytes out of memory is worth reading a factor again."""
        smallest = min(map(product.bytes, product.reads))
        return not _reuses(product) or between > max(2 * machine.l2_bytes, 3 * smallest)

    def admits(member: Member, user: Stage, operand: int) -> bool:
        stage = member.stage
        if any(loop in stage.granules for loop in member.loops.values()):
            return False
        if stage.op in inside or stage.is_trivial:
            return True
        size = stage.bytes(stage.outputs[0])
        if isinstance(stage.op, UnpackOp):
            stage = Stage.of(stage.op.source.owner) or stage
        return streams(stage, size) and (operand >= len(user.inputs) or streams(user, size))

    best: Blocking | None = None
    for length in range(len(root.parallel), 0, -1):
        *outer, last = loops = root.parallel[:length]
        members = dataflow.fused(root, loops, admits)
        added = [m.stage for m in members if m.stage.op not in inside and not m.stage.is_trivial]
        if not added or len(members) <= len(best.members if best else ()):
            continue
        if last in root.granules or max(s.bytes(s.outputs[0]) for s in added) <= machine.l1_bytes:
            if not any(stage.bytes(a) > machine.l1_bytes for stage in added for a in stage.reads):
                continue
        every = [Member(root, {loop: loop for loop in loops}), *members]
        row = max(
            stage.bytes(access, dict.fromkeys(own.values(), 1))
            for stage, own in every
            for access in stage.accesses
            if last in own and own[last] in access.loops
        )
        if any(loop in root.granules for loop in loops) or row > machine.l2_bytes:
            continue
        rows = machine.l1_bytes // 4 // row
        if any(_reuses(member.stage) for member in every):
            rows = max(machine.l2_bytes // 4 // row, _FEWEST_ROWS)
        sizes = dict.fromkeys(outer, 1) | {last: even_size(root, last, int(rows * scale))}
        between = sum(not stage.reductions for stage in added)
        reason = f"so that {between} intermediate results stay in the cache"
        best = Blocking(sizes, members, reason)
    return best


def _reuses(stage: Stage) -> bool:
    """Whether it is like a matrix product: no input is as large as the iteration domain."""
    loops = {*stage.parallel, *stage.reductions}
    is_product = bool(stage.reductions) and len(stage.reads) > 1
    return is_product and all(loops - set(access.loops) for access in stage.reads)


def kernel_blocks(kernel: Kernel, dataflow: Dataflow, scale: float = 1) -> Blocking | None:
    """Blocks of one kernel: enough for the threads, and each with a panel that a cache holds."""
    root, reduction, machine = kernel.root, kernel.reduction, kernel.machine
    tile, loops = kernel.tile(), list(root.parallel)
    sizes, least = {loop: root.extents[loop] for loop in loops}, dict(tile)
    reason = "to share them among the threads"

    def shrink(loops: Sequence[int], excess: Callable[[], float]) -> None:
        for loop in loops:
            if (factor := excess()) > 1 and sizes[loop] > least[loop]:
                wanted = max(int(sizes[loop] / factor), least[loop])
                sizes[loop] = even_size(root, loop, wanted, tile[loop])

    if reduction and (panel := reduction.panel):
        stage, own = reduction.stage, reduction.member.loops
        along = sorted(
            (n for n in loops if own[n] in panel.loops), key=lambda n: panel.loops.index(own[n])
        )
        for loop in along[-1:]:
            least[loop] *= -(-reduction.narrowest_block // least[loop])
        budget = machine.l2_bytes / 2 * scale
        if reduction.is_reused and stage.bytes(panel) > budget:
            shrink(along, lambda: stage.bytes(panel, kernel.reduced_tile(sizes)) / budget)
            reason = "so that each reads its part of the larger factor from the cache"
        rest = [loop for loop in loops if loop not in along]
        loops = along + rest if stage.bytes(panel) > budget else rest + along

    work = sum(
        max(s.points(), s.bytes(s.outputs[0]) // 4) * max(s.operations, 1) for s in kernel.stages
    )
    tasks = min(_TASKS_PER_CORE * max(machine.cores, 2), work // _SMALLEST_TASK)
    shrink(loops, lambda: tasks / prod(-(-root.extents[n] // size) for n, size in sizes.items()))
    if not (cut := {n: size for n, size in sizes.items() if size < root.extents[n]}):
        return None
    inside = {stage.op for stage in kernel.stages}

    def admits(member: Member, user: Stage, _: int) -> bool:
        is_panel = isinstance(member.stage.op, PackOp) and bool(user.reductions)
        return is_panel or member.stage.op in inside

    return Blocking(cut, dataflow.fused(root, cut, admits), reason)


def even_size(stage: Stage, loop: int, most: int, unit: int = 1) -> int:
    """A block size of whole units. It divides the loop, if one of more than half the size does."""
    extent, most = stage.extents[loop], max(most // unit, 1) * unit
    if loop in stage.dynamic:
        return most
    if extent <= most:
        return extent
    dividing = [size for size in range(most, most // 2, -1) if extent % size == 0]
    # A tall block can afford a short last tile, and then every shape in it is static.
    fitting = [size for size in dividing if size % unit == 0]
    return next(iter(fitting), most)

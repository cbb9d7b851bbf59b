"""Building the loop nests, from the last op to the first and from the outside in."""

from collections.abc import Sequence
from enum import IntEnum
from typing import TypeVar

from xdsl.dialects import scf
from xdsl.ir import Block

from xdsl_ext.autoschedule.linalg.blocks import even_size, kernel_blocks, row_blocks
from xdsl_ext.autoschedule.linalg.kernels import Kernel, Reduction, kernel_at, prologue_of
from xdsl_ext.autoschedule.linalg.producers import Dataflow, Member
from xdsl_ext.autoschedule.linalg.registers import Accumulators, PartialSums
from xdsl_ext.autoschedule.linalg.stages import Sizes, Stage
from xdsl_ext.autoschedule.machine import Machine
from xdsl_ext.dialects.interfaces import LoopLike, lookup
from xdsl_ext.dialects.linalg.relayout import PackOp
from xdsl_ext.dialects.scf import ForallOp
from xdsl_ext.schedule.eager import Handle, Schedule

_T = TypeVar("_T")
ALTERNATIVES = 5
"""How many of the cost model's best a tuner may try."""


class Level(IntEnum):
    """The outermost kind of loop that an op may still get."""

    THREADS = 0
    CACHE = 1
    REGISTERS = 2


class Nests:
    """Each step cuts the last op of a kernel, fuses its producers, and goes on in the new loop."""

    def __init__(self, schedule: Schedule, machine: Machine) -> None:
        self.schedule, self.machine = schedule, machine

    def build(self, block: Block, level: Level = Level.THREADS) -> None:
        dataflow = Dataflow(block)
        for op in dataflow.backwards():  # Later steps hide an op from its users.
            if Stage.of(op):
                self.schedule.handle_to(op)
        for op in dataflow.backwards():
            if root := Stage.of(op):
                self._nest(kernel_at(root, dataflow, self.machine), dataflow, level)
            elif any(Stage.of(inner) for inner in op.walk()):
                is_parallel = isinstance(op, ForallOp | scf.ParallelOp)
                for inner in (inner for region in op.regions for inner in region.blocks):
                    self.build(inner, max(level, Level(is_parallel)))

    def _nest(self, kernel: Kernel, dataflow: Dataflow, level: Level) -> None:
        """The first of these that applies and is not refused."""
        steps = self._in_threads, self._in_cache, self._in_registers
        for step in steps[level:]:
            with self.schedule.attempt() as attempt:
                if step(kernel, dataflow):
                    return
            if attempt.refusal:
                reason = attempt.refusal.diagnostic.message
                self.schedule.comment(f"A nest for {kernel.root} was refused: {reason}.")

    def _in_threads(self, kernel: Kernel, dataflow: Dataflow) -> bool:
        s, root = self.schedule, kernel.root
        for policy in (row_blocks, kernel_blocks):
            if blocking := policy(kernel, dataflow):
                scale = self._choose(root, "block", (1, 0.5, 2, 0.25, 4))
                blocking = blocking if scale == 1 else policy(kernel, dataflow, scale) or blocking
                break
        else:
            return False
        sizes, members, reason = blocking
        s.comment(f"Cut {root} into blocks of {_shape(root, sizes)}{_along(members)}, {reason}.")
        target, producers = s.handle_to(root.op), self._handle(members)
        _, loop = s.tile_using_forall(target, _listed(sizes))
        self._fuse(producers, loop.named("blocks"))
        if members:
            s.apply_cse(loop)  # A producer got a tile for each of its uses.
        self.build(_body(loop), Level.CACHE)
        return True

    def _in_cache(self, kernel: Kernel, dataflow: Dataflow) -> bool:
        root, reduction = kernel.root, kernel.reduction
        if reduction is None or reduction.tile is None or reduction.depth is None:
            return False
        loop = root.reduction_order(reduction.tile.column)[0]
        steps = root.points(dict.fromkeys([*root.parallel, loop], 1))
        sizes = {loop: even_size(root, loop, reduction.depth // steps)}

        def admits(member: Member, user: Stage, operand: int) -> bool:
            is_near = isinstance(member.stage.op, PackOp) or member.stage.op in kernel.ops
            return is_near and (user is not root or operand < len(root.inputs))

        members = dataflow.fused(root, sizes, admits)
        self.schedule.comment(
            f"Reduce {root} by {sizes[loop]} steps of loop {loop} at a time{_along(members)}, "
            "since the caches cannot serve them all."
        )
        (steps,) = self._tile(root, sizes, members)
        self.build(_body(steps), Level.REGISTERS)
        return True

    def _in_registers(self, kernel: Kernel, dataflow: Dataflow) -> bool:
        s, root = self.schedule, kernel.root
        kernel = kernel_at(root, dataflow, self.machine, with_init=False)
        reduction = kernel.reduction
        if isinstance(root.op, PackOp) or root.has_bits or (reduction and not reduction.options):
            return True
        members, chosen = kernel.members, None
        if reduction:
            chosen = self._choose(root, "accumulators", _alike(reduction))
            sizes, members = kernel.tile(chosen), [*members, *reduction.prologue]
        else:
            sizes = kernel.tile(vectors=self._choose(root, "vectors", (2, 4, 1)))
        if sizes := _cutting(root, {loop: sizes[loop] for loop in kernel.order()}):
            s.comment(
                f"Compute {root} in register tiles of {_shape(root, sizes)}{_along(members)}."
            )
        loops = self._tile(root, sizes, members)
        if reduction and chosen and not loops:
            self._accumulate(reduction.stage, chosen, dataflow)
        elif chosen:
            inner = Dataflow(_body(loops[-1]))
            for stage in filter(None, map(Stage.of, inner.backwards())):
                if stage.reductions:
                    self._accumulate(stage, chosen, inner)
        self._peel(root, sizes, loops)
        return True

    def _accumulate(self, stage: Stage, chosen: Accumulators, dataflow: Dataflow) -> None:
        """The reduction loops of one register tile."""
        s = self.schedule
        members = prologue_of(stage, dataflow)
        if not isinstance(chosen, PartialSums):
            steps = dict.fromkeys(stage.reduction_order(chosen.column), 1)
            s.comment(f"Keep {chosen.height}x{chosen.width} results of {stage} in registers.")
            others = (loop for loop in range(len(stage.extents)) if loop not in stage.reductions)
            sizes = _cutting(stage, dict.fromkeys(others, 1) | chosen.sizes, static=True) | steps
            self._peel(stage, sizes, self._tile(stage, sizes, members))
            return
        steps = _cutting(stage, dict.fromkeys(stage.reductions, 1) | {chosen.loop: chosen.width})
        if chosen.loop not in steps:
            self._tile(stage, steps, members)
            return
        s.comment(f"Reduce {stage} into {chosen}, and combine those at the end.")
        target, producers = s.handle_to(stage.op), self._handle(members)
        *_, outer = s.tile_reduction_using_for(
            target,
            _listed(steps),
            reduction_dims=[chosen.loop] if len(steps) > 1 else (),
            outputs=len(stage.outputs),
        )
        self._fuse(producers, outer)
        loops = [s.handle_to(op) for op in outer.op.walk() if lookup(op, LoopLike)]
        self._peel(stage, steps, loops)

    def _tile(self, root: Stage, sizes: Sizes, members: Sequence[Member]) -> Sequence[Handle]:
        """Loops in the order of `sizes`."""
        if not sizes:
            return []
        s, listed = self.schedule, _listed(sizes)
        order = [*sizes, *(loop for loop in range(len(listed)) if loop not in sizes)]
        target, producers = s.handle_to(root.op), self._handle(members)
        is_sorted = [*sizes] == sorted(sizes)
        _, *loops = s.tile_using_for(target, listed, interchange=() if is_sorted else order)
        self._fuse(producers, loops[0])
        return loops

    def _handle(self, members: Sequence[Member]) -> Handle | None:
        return self.schedule.handle_to(each.stage.op for each in members) if members else None

    def _fuse(self, producers: Handle | None, loop: Handle) -> None:
        if producers is not None:
            self.schedule.fuse_into_containing_op(producers, loop)

    def _peel(self, stage: Stage, sizes: Sizes, loops: Sequence[Handle]) -> None:
        """Give the last, short tiles loops of their own, so that the others have static shapes."""
        for (loop, size), handle in reversed(list(zip(sizes.items(), loops, strict=True))):
            if size > 1 and (loop in stage.dynamic or stage.extents[loop] % size):
                with self.schedule.attempt():
                    self.schedule.peel(handle)

    def _choose(self, stage: Stage, what: str, options: Sequence[_T]) -> _T:
        return self.schedule.choose(f"{what} of {stage}", options)


def _alike(reduction: Reduction) -> list[Accumulators]:
    """The best options for which the blocks around the kernel are also right."""
    best = reduction.options[0]
    if isinstance(best, PartialSums):
        same = (each for each in reduction.options if isinstance(each, PartialSums))
    else:
        tiles = (each for each in reduction.options if not isinstance(each, PartialSums))
        same = (each for each in tiles if each.column == best.column)
    return list(same)[:ALTERNATIVES]


def _cutting(stage: Stage, sizes: Sizes, static: bool = False) -> dict[int, int]:
    """Those of the sizes that make a loop."""
    return {
        loop: size
        for loop, size in sizes.items()
        if size < stage.extents[loop] or (loop in stage.dynamic and (size == 1 or not static))
    }


def _listed(sizes: Sizes) -> list[int]:
    return [sizes.get(loop, 0) for loop in range(max(sizes) + 1)]


def _shape(stage: Stage, sizes: Sizes) -> str:
    whole = ("?" if n in stage.dynamic else extent for n, extent in enumerate(stage.extents))
    shape = (sizes.get(n, extent) for n, extent in enumerate(whole) if n not in stage.reductions)
    return "x".join(map(str, shape))


def _along(members: Sequence[Member]) -> str:
    if len(members) == 1:
        return f", with {members[0].stage}"
    return f", with {len(members)} producers" if members else ""


def _body(loop: Handle) -> Block:
    return loop.op.regions[0].block

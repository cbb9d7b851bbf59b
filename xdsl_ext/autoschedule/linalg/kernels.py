"""A kernel: the ops that share one innermost loop nest, and pass their values in registers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import lcm

from xdsl.ir import Operation

from xdsl_ext.autoschedule.linalg.producers import Dataflow, Member
from xdsl_ext.autoschedule.linalg.registers import (
    Accumulators,
    RegisterTile,
    accumulators,
    lanes_of,
)
from xdsl_ext.autoschedule.linalg.stages import Access, Sizes, Stage
from xdsl_ext.autoschedule.machine import Machine
from xdsl_ext.dialects.linalg.relayout import PackOp

_FEWEST_VECTORS = 4
"""In a row of a cache block. With fewer, the other factor comes from memory too often."""
_VECTORS_IF_CUT = 16
"""The same, where the reduction is cut anyway."""
_VECTORS_IN_A_STREAM = 128
_STREAMS = 8
"""How many rows that lie far apart a prefetcher follows at once."""


@dataclass(frozen=True)
class Reduction:
    """The one stage of a kernel that has reduction loops."""

    member: Member
    options: Sequence[Accumulators]
    prologue: Sequence[Member]
    """The producers of its inputs that are computed inside the reduction loops."""
    machine: Machine

    @property
    def stage(self) -> Stage:
        return self.member.stage

    @property
    def tile(self) -> RegisterTile | None:
        """The best option, if it is a register tile."""
        return next((each for each in self.options[:1] if isinstance(each, RegisterTile)), None)

    @cached_property
    def panel(self) -> Access | None:
        """The largest input from which a register tile loads whole vectors."""
        if (tile := self.tile) is None:
            return None
        along = (access for access in self.stage.reads if tile.column in access.loops)
        return max(along, key=self.stage.bytes, default=None)

    @property
    def is_reused(self) -> bool:
        """Whether more than one register tile reads each element of the panel."""
        stage, panel, tile = self.stage, self.panel, self.tile
        if panel is None or tile is None:
            return False
        others = (loop for loop in stage.parallel if loop not in panel.loops)
        return any(stage.extents[loop] > tile.sizes.get(loop, 1) for loop in others)

    @cached_property
    def depth(self) -> int | None:
        """How many steps to take at a time, if the caches cannot serve all of them."""
        stage, panel, cache = self.stage, self.panel, self.machine.l2_bytes
        if panel is None or (tile := self.tile) is None:
            return None
        one = dict.fromkeys(stage.parallel, 1)
        steps, extent = stage.points(one), stage.extents[tile.column]
        if not self.is_reused:
            is_strided = tile.width < extent and steps > 2 * _STREAMS
            is_large = stage.bytes(panel, one | {tile.column: extent}) > cache
            return _STREAMS if is_strided and is_large else None
        column = stage.bytes(panel, one)
        if column * max(_FEWEST_VECTORS * self._lanes, tile.width) <= cache * 2 // 3:
            return None
        return max(steps * (cache // 2) // (column * _VECTORS_IF_CUT * self._lanes), 1)

    @property
    def narrowest_block(self) -> int:
        """In elements along the panel's rows."""
        if self.depth is None:
            return _FEWEST_VECTORS * self._lanes
        return (_VECTORS_IF_CUT if self.is_reused else _VECTORS_IN_A_STREAM) * self._lanes

    @property
    def _lanes(self) -> int:
        return lanes_of(self.stage, self.machine)


@dataclass(frozen=True)
class Kernel:
    root: Stage
    members: Sequence[Member]
    """The producers that are computed for each tile of the root, but for the prologue."""
    reduction: Reduction | None
    machine: Machine

    @property
    def stages(self) -> list[Stage]:
        prologue = self.reduction.prologue if self.reduction else ()
        return [self.root, *(member.stage for member in (*self.members, *prologue))]

    @cached_property
    def ops(self) -> set[Operation]:
        return {stage.op for stage in self.stages}

    @property
    def _all_members(self) -> list[Member]:
        return [Member.whole(self.root, self.root.parallel), *self.members]

    @cached_property
    def granules(self) -> dict[int, int]:
        """What each size of a tile must be a multiple of, to take whole panels."""
        granules = dict.fromkeys(self.root.parallel, 1)
        for stage, loops in self._all_members:
            for loop, own in loops.items():
                granules[loop] = lcm(granules[loop], stage.granules.get(own, 1))
        return granules

    def reduced_tile(self, sizes: Sizes) -> dict[int, int]:
        """A tile of the root, in the loops of the reduction."""
        assert self.reduction is not None
        panels = {loop: -(-size // self.granules[loop]) for loop, size in sizes.items()}
        return self.reduction.member.own(panels)

    def tile(self, chosen: Accumulators | None = None, vectors: int = 2) -> dict[int, int]:
        """What is in registers at once: the `chosen` accumulators, or else some vectors."""
        root, sizes = self.root, dict(self.granules)
        if self.reduction:
            chosen = chosen or self.reduction.tile
            own = chosen.sizes if isinstance(chosen, RegisterTile) else {}
            for loop, its in self.reduction.member.loops.items():
                sizes[loop] *= own.get(its, 1)
        elif sizes:
            lanes, last = lanes_of(root, self.machine), root.parallel[-1]
            wanted = {last: vectors * lanes}
            if root.extents[last] < 2 * wanted[last] and last not in root.dynamic:
                wanted[last] = root.extents[last]
            if (across := self._transposed_along()) is not None:
                wanted[across] = lanes
            for loop, size in wanted.items():
                sizes[loop] *= -(-size // sizes[loop])
        return sizes

    def order(self) -> list[int]:
        """The parallel loops, such that the innermost sweeps the smaller factor of a product."""
        loops, reduction = self.root.parallel, self.reduction
        if reduction is None or (panel := reduction.panel) is None:
            return loops
        stage, own = reduction.stage, reduction.member.loops
        batch = stage.batch
        swept = min(stage.reads, key=lambda access: stage.bytes(access, dict.fromkeys(batch, 1)))
        swept = swept if reduction.is_reused else panel
        return sorted(loops, key=lambda loop: (own[loop] not in batch, own[loop] in swept.loops))

    def _transposed_along(self) -> int | None:
        """A loop along which an input is contiguous, where it is not along the root's last."""
        last = self.root.parallel[-1]
        for stage, loops in self._all_members:
            for access in (access for access in stage.reads if loops.get(last) in access.loops):
                for loop, own in loops.items():
                    if own in access.contiguous and loops[last] not in access.contiguous:
                        return loop
        return None


def kernel_at(root: Stage, dataflow: Dataflow, machine: Machine, with_init: bool = True) -> Kernel:
    """The root, the elementwise ops that lead to it, and at most one reduction before those.

    MLIR fuses what gives the root's init into an `scf.forall`, but not into an `scf.for`.
    """

    def reduction_at(member: Member) -> Reduction:
        prologue = prologue_of(member.stage, dataflow)
        return Reduction(member, accumulators(member.stage, machine), prologue, machine)

    reduction = reduction_at(Member.whole(root, root.parallel)) if root.reductions else None

    def admits(member: Member, user: Stage, operand: int) -> bool:
        nonlocal reduction
        is_apart = isinstance(root.op, PackOp) or root.has_bits or member.stage.has_bits
        is_input = operand < len(user.inputs)
        if is_apart or (user.reductions if is_input else user is root and not with_init):
            return False
        if member.stage.reductions and reduction is None:
            candidate = reduction_at(member)
            reduction = candidate if candidate.panel and candidate.depth is None else None
        is_the_one = reduction is not None and reduction.stage.op is member.stage.op
        return is_the_one or not member.stage.reductions

    members = dataflow.fused(root, root.parallel, admits)
    if reduction and reduction.stage.op not in [root.op, *(each.stage.op for each in members)]:
        reduction = None  # It has other users.
    return Kernel(root, members, reduction, machine)


def prologue_of(reduction: Stage, dataflow: Dataflow) -> list[Member]:
    """The elementwise producers of whose results each step of a reduction takes its own part."""

    def admits(member: Member, user: Stage, operand: int) -> bool:
        stage = member.stage
        is_elementwise = stage.model is not None and not stage.reductions and not stage.has_bits
        return is_elementwise and (user is not reduction or operand < len(user.inputs))

    return dataflow.fused(reduction, [*reduction.parallel, *reduction.reductions], admits)

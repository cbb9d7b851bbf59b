"""Whether a write would destroy elements that a later op reads."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from heapq import heappop, heappush
from itertools import count

from xdsl.ir import Operation

from xdsl_ext.rewrites.bufferization.buffers import Buffer, View
from xdsl_ext.rewrites.bufferization.liveness import Holder, Liveness, Read
from xdsl_ext.rewrites.bufferization.subsets import Subset

READS = 64
"""How many later reads of a tensor are examined, so that planning takes linear time."""


class Residents:
    """Where each tensor is, and which tensors are live in each buffer, as planning moves on."""

    def __init__(self, liveness: Liveness):
        self._liveness = liveness
        self.views: dict[Holder, View] = {}
        self.undefined: set[Holder] = set()
        """The tensors that have no contents."""
        self.served: set[Read | None] = set()
        """The reads that a copy has already done."""
        self._heaps = defaultdict[Buffer, list[tuple[int, int, Holder]]](list)
        self._serial = count()

    def bind(self, holder: Holder, view: View) -> None:
        self.views[holder] = view
        entry = self._liveness.last_use(holder), next(self._serial), holder
        for buffer in view.buffer.memory:
            heappush(self._heaps[buffer], entry)

    def count(self, buffer: Buffer, op: Operation) -> int:
        """At least the number of the live tensors in a buffer."""
        heap, position = self._heaps[buffer], self._liveness.start[op]
        while heap and heap[0][0] < position:
            heappop(heap)
        return len(heap)

    def live(self, buffer: Buffer, op: Operation) -> list[Holder]:
        """The tensors in a buffer that `op` or an op after it uses."""
        holders = dict.fromkeys(
            entry[-1] for entry in self._heaps[buffer][: self.count(buffer, op)]
        )
        return [holder for holder in holders if buffer in self.views[holder].buffer.memory]

    def conflicts(
        self, op: Operation, buffer: Buffer, written: Subset, ignored: Container[Read | None]
    ) -> Iterator[Holder]:
        """The tensors of which `op` or a later op may read what is in `written` now."""
        for holder in self.live(buffer, op):
            if holder not in self.undefined:
                ahead = self._liveness.reads_from(op, holder)
                reads = (r for r in ahead if r not in ignored and r not in self.served)
                view = self.views[holder]
                if self._needs(reads, view.subset if view.buffer is buffer else None, written):
                    yield holder

    def _needs(self, reads: Iterable[Read], held: Subset | None, written: Subset) -> bool:
        """Follows elements that only pass through a write into the reads of its result."""
        pending, budget = [reads], READS
        while pending:
            for read in pending.pop():
                if held is None:
                    return True
                if budget == READS and held.is_disjoint(written):
                    return False
                if (budget := budget - 1) < 0:
                    return True
                if (update := read.update) is None:
                    if not held.sliced(read.box).is_disjoint(written):
                        return True
                elif update.covered is None or not held.sliced(update.covered).contains(written):
                    pending.append(self._liveness.reads[update.result] if update.result else ())
        return False
